/* SPDX-License-Identifier: GPL-2.0 */
/* The threads of any virtual machine. The probes and the reader both use it. */
#ifndef PERF_LOCKS_BPF_SKEL_VM_THREADS_H
#define PERF_LOCKS_BPF_SKEL_VM_THREADS_H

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

/*
 * For a thread that sleeps on @futex. CPython knows it by its @id, and HotSpot by its structure.
 * @wait is all zeros.
 */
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
