/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The table of virtual machines, which the probes and the reader share. BPF has no pointers to
 * functions, so each entry is a function that asks for the machine's kind.
 */
#ifndef PERF_LOCKS_BPF_SKEL_VM_MACHINES_H
#define PERF_LOCKS_BPF_SKEL_VM_MACHINES_H

#include "bpf_skel/pthread/pthread_data.h"
#include "bpf_skel/vm/cpython.h"
#include "bpf_skel/vm/hotspot.h"

/* A run queue may be locked, so a search is short. The reader adds the older threads. */
#define NEWEST_THREADS 1024

/* The address of the machine's own structure for the next thread; 0 at the end. */
VM_READER __u64 vm_next_thread(const struct vm_layout *vm, struct vm_cursor *at)
{
	return vm->kind == VM_CPYTHON ? cpython_next_thread(vm, at) : hotspot_next_thread(vm, at);
}

/* In its own pid namespace. */
VM_READER __u32 vm_thread_id(const struct vm_layout *vm, __u64 thread)
{
	return vm->kind == VM_CPYTHON ? cpython_thread_id(vm, thread) :
					hotspot_thread_id(vm, thread);
}

/* Whether its program's frames are in a list of their own, and not on the native stack. */
VM_READER int vm_lists_frames(const struct vm_layout *vm)
{
	return vm->kind == VM_CPYTHON;
}

VM_READER __u64 vm_top_frame(const struct vm_layout *vm, __u64 thread)
{
	return cpython_top_frame(vm, thread);
}

/* Returns the address of the next one in that list. */
VM_READER __u64 vm_read_frame(const struct vm_layout *vm, __u64 at, struct vm_frame *frame)
{
	return cpython_read_frame(vm, at, frame);
}

/* Whether the machine has made the code at that address. */
VM_READER int vm_has_generated(const struct vm_layout *vm, __u64 ip)
{
	return vm->kind == VM_HOTSPOT && ip >= vm->hotspot.code_start && ip < vm->hotspot.code_end;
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

VM_READER void vm_read_class(const struct vm_layout *vm, __u64 monitor, struct vm_frame *class)
{
	hotspot_read_class(vm, monitor, class);
}

/* Whether a thread's wait is told by its structure. Else its id is enough. */
VM_READER int vm_notes_waits_in_thread(const struct vm_layout *vm)
{
	return vm->kind == VM_HOTSPOT;
}

/* For a thread that sleeps on @futex. @wait is all zeros. */
VM_READER void vm_read_wait(const struct vm_layout *vm, __u32 id, __u64 thread, __u64 futex,
			    __u32 call_type, __u64 sp, struct vm_wait *wait)
{
	if (vm->kind == VM_CPYTHON) {
		cpython_read_wait(vm, id, futex, sp, wait);
	} else if (thread) {
		hotspot_read_wait(vm, thread, wait);
		/* That is the mutex beside the condition variable that it parks on. */
		wait->is_aside = call_type & CALL_LIKE_MUTEX;
	}
	if (wait->as == PARKED_AS_FRAMES && (call_type & CALL_LIKE_MUTEX))
		wait->lock = wait->owner = wait->as = 0;
}

#endif
