/* SPDX-License-Identifier: GPL-2.0 */
/* Reads CPython's threads, frames and locks. The probes and the reader both use it. */
#ifndef PERF_LOCKS_BPF_SKEL_CPYTHON_H
#define PERF_LOCKS_BPF_SKEL_CPYTHON_H

#include "bpf_skel/vm/vm_data.h"

/* In struct _gil_runtime_state. */
#define GIL_LAST_HOLDER 8
#define GIL_LOCKED 16
#define GIL_SWITCH_NUMBER 24
#define GIL_COND 32
#define GIL_COND_BYTES 48
#define GIL_BYTES 208

#define OBJECT_LENGTH 16
#define STRING_HASH 24
#define OLD_ASCII_DATA 48 /* in 3.11, where a string's state and a null pointer come before */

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

/* A state that has been freed, or that runs nothing, is nobody's. */
VM_READER __u32 cpython_thread_id(const struct vm_layout *vm, __u64 thread)
{
	return cpython_top_frame(vm, thread) ? vm_u32(vm, thread + vm->cpython.thread_id) : 0;
}

/*
 * From 3.12 on, code objects are numbered. Before, one that takes another's place may well have all
 * its strings in the old places too. So the hash of its name counts, and the end of its file's.
 */
VM_READER __u32 cpython_code_check(const struct vm_layout *vm, __u64 code)
{
	const struct cpython_layout *py = &vm->cpython;
	__u64 members[4], tail[2], check;

	if (py->code_version)
		return vm_u32(vm, code + py->code_version);
	/* Its file's name, its own two names, and its table of lines. */
	vm_read(vm, code + py->file_name, members, sizeof(members));
	check = route_key_step(members[3], vm_u64(vm, members[1] + STRING_HASH));
	vm_read(vm,
		members[0] + OLD_ASCII_DATA + vm_u64(vm, members[0] + OBJECT_LENGTH) - sizeof(tail),
		tail, sizeof(tail));
	return route_key_step(route_key_step(route_key_step(check, members[2]), tail[0]), tail[1]);
}

/* Describes the frame at @addr, and returns the one before. */
VM_READER __u64 cpython_read_frame(const struct vm_layout *vm, __u64 addr, struct vm_frame *frame)
{
	const struct cpython_layout *py = &vm->cpython;
	__u64 previous = vm_u64(vm, addr + py->previous);

	frame->addr = frame->check = 0;
	frame->position = ENDS_SEGMENT;
	if (!py->is_entry && vm_u8(vm, addr + py->owner) >= FRAME_OWNED_BY_C)
		return previous;
	frame->addr = vm_u64(vm, addr + py->code) & ~REFERENCE_TAGS;
	frame->check = cpython_code_check(vm, frame->addr);
	frame->position =
		(vm_u64(vm, addr + py->instruction) - frame->addr - py->bytecode) & ~ENDS_SEGMENT;
	if (!previous || !frame->addr || (py->is_entry && vm_u8(vm, addr + py->is_entry)))
		frame->position |= ENDS_SEGMENT;
	return previous;
}

/* For the thread @id, which sleeps on @futex with its stack at @sp. @wait is all zeros. */
VM_READER void cpython_read_wait(const struct vm_layout *vm, __u32 id, __u64 futex, __u64 sp,
				 struct vm_wait *wait)
{
	const struct cpython_layout *py = &vm->cpython;

	if (futex - py->gil < GIL_BYTES) {
		__u32 owner = 0;

		if (vm_u32(vm, py->gil + GIL_LOCKED))
			owner = vm_u32(vm, vm_u64(vm, py->gil + GIL_LAST_HOLDER) + py->thread_id);
		/* It takes the mutex inside to let go. */
		if (owner != id)
			*wait = (struct vm_wait){ py->gil, owner, PARKED_FOR_GIL,
						  futex - py->gil - GIL_COND >= GIL_COND_BYTES };
	} else if (py->has_parking_lot && futex - sp < PARKED_NEAR_BYTES) {
		wait->lock = address_or_zero(vm_u64(vm, futex + PARKED_ADDRESS));
		wait->as = wait->lock ? PARKED_AS_FRAMES : NOT_PARKED;
	}
}

#endif
