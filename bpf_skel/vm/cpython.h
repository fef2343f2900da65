/* SPDX-License-Identifier: GPL-2.0 */
/* Reads CPython's threads, frames and locks. The probes and the reader both use it. */
#ifndef PERF_LOCKS_BPF_SKEL_CPYTHON_H
#define PERF_LOCKS_BPF_SKEL_CPYTHON_H

#include "bpf_skel/vm/vm_data.h"

/* In struct _gil_runtime_state, from its interval on. */
#define GIL_LAST_HOLDER 8
#define GIL_LOCKED 16
#define GIL_SWITCH_NUMBER 24
#define GIL_COND 32
#define GIL_COND_BYTES 48
#define GIL_BYTES 208
#define MUSL_SWITCH_COND 120

/* musl's waiter sleeps on a word of its own entry. Each entry leads to the next newer one. */
#define MUSL_ENTRY_WORD 20
#define MUSL_NEWEST_ENTRY 8
#ifdef __bpf__
#define MAX_NEWER_ENTRIES 3 /* it has only just queued */
#else
#define MAX_NEWER_ENTRIES 4096
#endif

/* Of a string, up to 3.11. */
#define OLD_STRING_LENGTH 16
#define OLD_STRING_HASH 24
#define OLD_ASCII_DATA 48

/* A position that is none in the bytecode: the address is that of an object's type. */
#define OF_TYPE (1U << 30)

/* A frame's owner is this or more if it stands for C code. */
#define FRAME_OWNED_BY_C 3
#define REFERENCE_TAGS 7ULL

/* A PyMutex's waiter sleeps on a semaphore on its own stack, just past the mutex's address. */
#define PARKED_NEAR_BYTES 2048
#define PARKED_ADDRESS (-8)

VM_READER __u64 cpython_top_frame(const struct vm_layout *vm, __u64 thread)
{
	const struct cpython_layout *py = &vm->cpython;

	return vm_u64(vm,
		      (py->c_frame ? vm_u64(vm, thread + py->c_frame) : thread) + py->top_frame);
}

/* 0 at the end; and 1, which is no thread, for an interpreter that has none. */
VM_READER __u64 cpython_next_thread(const struct vm_layout *vm, struct vm_cursor *at)
{
	const struct cpython_layout *py = &vm->cpython;

	if (at->inner)
		at->inner = vm_u64(vm, at->inner + py->next_thread);
	if (at->inner)
		return at->inner;
	at->outer = vm_u64(vm, at->outer ? at->outer + py->next_interpreter : py->interpreters);
	at->inner = at->outer ? vm_u64(vm, at->outer + py->first_thread) : 0;
	return at->inner ?: !!at->outer;
}

VM_READER __u32 cpython_id_of(const struct vm_layout *vm, __u64 thread)
{
	const struct cpython_layout *py = &vm->cpython;
	__u64 at = thread + py->thread_id;

	return vm_u32(vm, py->id_in_pthread ? vm_u64(vm, at) + py->id_in_pthread : at);
}

/* A state that has been freed, or that runs nothing, is nobody's. */
VM_READER __u32 cpython_thread_id(const struct vm_layout *vm, __u64 thread)
{
	return cpython_top_frame(vm, thread) ? cpython_id_of(vm, thread) : 0;
}

/*
 * From 3.12 on, code objects are numbered. Before, one that takes another's place may well have all
 * its strings in the old places too. So the hash of its name counts, and the end of its file's.
 */
VM_READER __u32 cpython_code_check(const struct vm_layout *vm, __u64 code)
{
	const struct cpython_layout *py = &vm->cpython;
	__u64 members[3], tail[2], check;

	if (py->code_version)
		return vm_u32(vm, code + py->code_version);
	/* Its file's name, its own, and one more object. */
	vm_read(vm, code + py->file_name, members, sizeof(members));
	check = route_key_step(vm_u64(vm, code + py->lines),
			       vm_u64(vm, members[1] + OLD_STRING_HASH));
	vm_read(vm,
		members[0] + OLD_ASCII_DATA + vm_u64(vm, members[0] + OLD_STRING_LENGTH) -
			sizeof(tail),
		tail, sizeof(tail));
	return route_key_step(route_key_step(route_key_step(check, members[2]), tail[0]), tail[1]);
}

/* In bytes, from the start of the bytecode. */
VM_READER __u32 cpython_position(const struct vm_layout *vm, __u64 frame, __u64 code)
{
	const struct cpython_layout *py = &vm->cpython;
	__u64 start = code + py->bytecode, copy;

	if (py->globals)
		return vm_u32(vm, frame + py->instruction) << (py->instruction_shift % 2);
	copy = py->copy_index ? vm_u32(vm, frame + py->copy_index) : 0;
	/* Their number comes before them. */
	if (copy)
		start = vm_u64(vm, vm_u64(vm, code + py->code_copies) + (1 + copy) * sizeof(__u64));
	return vm_u64(vm, frame + py->instruction) - start;
}

/* Describes the frame at @addr, and returns the one before. */
VM_READER __u64 cpython_read_frame(const struct vm_layout *vm, __u64 addr, struct vm_frame *frame)
{
	const struct cpython_layout *py = &vm->cpython;
	__u64 previous = vm_u64(vm, addr + py->previous);

	frame->addr = frame->check = frame->scope = 0;
	frame->position = ENDS_SEGMENT;
	if (py->globals)
		frame->scope = vm_u64(vm, addr + py->globals);
	else if (!py->is_entry && vm_u8(vm, addr + py->owner) >= FRAME_OWNED_BY_C)
		return previous;
	frame->addr = vm_u64(vm, addr + py->code) & ~REFERENCE_TAGS;
	frame->check = cpython_code_check(vm, frame->addr);
	frame->position = cpython_position(vm, addr, frame->addr) & ~ENDS_SEGMENT;
	if (!previous || !frame->addr || py->globals ||
	    (py->is_entry && vm_u8(vm, addr + py->is_entry)))
		frame->position |= ENDS_SEGMENT;
	return previous;
}

VM_READER void cpython_read_class(const struct vm_layout *vm, __u64 mutex, struct vm_frame *class)
{
	const struct cpython_layout *py = &vm->cpython;

	class->addr = vm_u64(vm, mutex - py->object_mutex + py->object_type);
	class->check = vm_u32(vm, class->addr + py->type_name);
	class->position = OF_TYPE;
}

/* The word in the GIL that stands for one on the waiter's stack, if it is musl's for the GIL. */
VM_READER __u64 cpython_gil_word(const struct vm_layout *vm, __u64 futex)
{
	__u64 gil = vm->cpython.gil, entry = futex - MUSL_ENTRY_WORD;
	__u64 newest = vm_u64(vm, gil + GIL_COND + MUSL_NEWEST_ENTRY);

	if (entry == vm_u64(vm, gil + MUSL_SWITCH_COND + MUSL_NEWEST_ENTRY))
		return gil + MUSL_SWITCH_COND;
	for (int i = 0; i < MAX_NEWER_ENTRIES && entry && entry != newest; i++)
		entry = vm_u64(vm, entry);
	return entry && entry == newest ? gil + GIL_COND : futex;
}

/* A free-threaded build also parks on the mutex in an object, and on its own state. */
VM_READER __u32 cpython_parked_as(const struct vm_layout *vm, __u32 id, __u64 addr)
{
	const struct cpython_layout *py = &vm->cpython;
	__u64 type = addr - py->object_mutex;

	if (!py->object_mutex)
		return PARKED_AS_FRAMES;
	if (type % sizeof(__u64))
		return cpython_id_of(vm, addr - py->thread_state) == id ? PARKED_FOR_SAFEPOINT :
									  PARKED_AS_FRAMES;
	/* Its class, that one's metaclass, and the class of all metaclasses. */
	for (int i = 0; i < 3; i++)
		type = vm_u64(vm, type + py->object_type);
	return type == py->type_type ? PARKED_FOR_OBJECT : PARKED_AS_FRAMES;
}

VM_READER void cpython_read_wait(const struct vm_layout *vm, const struct vm_sleep *sleep,
				 struct vm_wait *wait)
{
	const struct cpython_layout *py = &vm->cpython;
	__u32 is_on_stack = sleep->futex - sleep->sp < PARKED_NEAR_BYTES, owner = 0;
	__u64 futex = is_on_stack ? cpython_gil_word(vm, sleep->futex) : sleep->futex;

	if (futex - py->gil < GIL_BYTES) {
		if (vm_u32(vm, py->gil + GIL_LOCKED))
			owner = cpython_id_of(vm, vm_u64(vm, py->gil + GIL_LAST_HOLDER));
		/* It takes the mutex inside to let go. */
		if (owner != sleep->id)
			*wait = (struct vm_wait){ py->gil, owner, PARKED_FOR_GIL,
						  futex - py->gil - GIL_COND >= GIL_COND_BYTES };
	} else if (py->has_parking_lot && is_on_stack && !sleep->is_at_mutex) {
		wait->lock = address_or_zero(vm_u64(vm, futex + PARKED_ADDRESS));
		wait->as = wait->lock ? cpython_parked_as(vm, sleep->id, wait->lock) : NOT_PARKED;
	}
}

#endif
