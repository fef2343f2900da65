/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The table of virtual machines, which the probes and the reader share. BPF has no pointers to
 * functions, so each entry is a function that asks for the machine's kind.
 */
#ifndef PERF_LOCKS_BPF_SKEL_VM_MACHINES_H
#define PERF_LOCKS_BPF_SKEL_VM_MACHINES_H

#include "bpf_skel/pthread/pthread_data.h"
#include "bpf_skel/vm/cpython.h"
#include "bpf_skel/vm/cruby.h"
#include "bpf_skel/vm/hotspot.h"

/* A run queue may be locked, so a search is short. The reader adds the older threads. */
#define NEWEST_THREADS 1024

/* The address of the machine's own structure for the next thread; 0 at the end. */
VM_READER __u64 vm_next_thread(const struct vm_layout *vm, struct vm_cursor *at)
{
	switch (vm->kind) {
	case VM_CPYTHON:
		return cpython_next_thread(vm, at);
	case VM_CRUBY:
		return cruby_next_thread(vm, at);
	default:
		return hotspot_next_thread(vm, at);
	}
}

/* In its own pid namespace. */
VM_READER __u32 vm_thread_id(const struct vm_layout *vm, __u64 thread)
{
	switch (vm->kind) {
	case VM_CPYTHON:
		return cpython_thread_id(vm, thread);
	case VM_CRUBY:
		return cruby_thread_id(vm, thread);
	default:
		return hotspot_thread_id(vm, thread);
	}
}

/* Whether its program's frames are in a list of their own, and not on the native stack. */
VM_READER int vm_lists_frames(const struct vm_layout *vm)
{
	return vm->kind == VM_CPYTHON || vm->kind == VM_CRUBY;
}

/* The cursor's inner part is the next frame, and 0 at the end. */
VM_READER void vm_list_frames(const struct vm_layout *vm, __u64 thread, struct vm_cursor *at)
{
	if (vm->kind == VM_CRUBY)
		cruby_list_frames(vm, thread, at);
	else
		at->inner = cpython_top_frame(vm, thread);
}

VM_READER void vm_read_frame(const struct vm_layout *vm, struct vm_cursor *at,
			     struct vm_frame *frame)
{
	if (vm->kind == VM_CRUBY)
		cruby_read_frame(vm, at, frame);
	else
		at->inner = cpython_read_frame(vm, at->inner, frame);
}

/* Whether the machine has made the code at that address. */
VM_READER int vm_has_generated(const struct vm_layout *vm, __u64 ip)
{
	return vm->kind && ip >= vm->code_start && ip < vm->code_end;
}

/* Of such code: where in its frame the method is that it interprets; 0 if it is compiled. */
VM_READER int vm_method_offset(const struct vm_layout *vm, __u64 ip)
{
	return ip >= vm->hotspot.interpreter_start && ip < vm->hotspot.interpreter_end ?
		       FRAME_METHOD :
		       0;
}

VM_READER void vm_read_method(const struct vm_layout *vm, __u64 method, struct vm_frame *frame)
{
	frame->addr = method;
	frame->check = hotspot_method_check(vm, method);
	frame->position = IN_METHOD;
}

/* For a lock of which parked_has_class() is true. */
VM_READER void vm_read_class(const struct vm_layout *vm, __u64 lock, struct vm_frame *class)
{
	if (vm->kind == VM_CPYTHON)
		cpython_read_class(vm, lock, class);
	else
		hotspot_read_class(vm, lock, class);
}

/* Whether a thread's wait is told by its structure. Else its id is enough. */
VM_READER int vm_notes_waits_in_thread(const struct vm_layout *vm)
{
	return vm->kind != VM_CPYTHON;
}

/* Whether a thread may sleep in ppoll() where others sleep on a futex, to see signals too. */
VM_READER int vm_parks_in_poll(const struct vm_layout *vm)
{
	return vm->kind == VM_CRUBY && !vm->cruby.wakes_for_gvl;
}

/* @wait is all zeros. */
VM_READER void vm_read_wait(const struct vm_layout *vm, const struct vm_sleep *sleep,
			    struct vm_wait *wait)
{
	if (vm->kind == VM_CPYTHON)
		cpython_read_wait(vm, sleep, wait);
	else if (sleep->thread && vm->kind == VM_CRUBY)
		cruby_read_wait(vm, sleep, wait);
	else if (sleep->thread)
		hotspot_read_wait(vm, sleep, wait);
}

#endif
