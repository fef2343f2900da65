/* SPDX-License-Identifier: GPL-2.0 */
/* Which of the kernel's locks a thread sleeps on, when nobody saw it go to sleep. */
#ifndef PERF_LOCKS_BPF_SKEL_KERNEL_WAIT_BPF_H
#define PERF_LOCKS_BPF_SKEL_KERNEL_WAIT_BPF_H

#include "bpf_skel/blocked/blocked_data.h"
#include "bpf_skel/kernel/kernel_locks.bpf.h"

/* Set in what is no mutex: the kernel's tags for semaphores, and its mark of a woken waiter. */
#define NO_MUTEX 3

const volatile __u32 blocker_offset; /* in a task; 0 if the kernel does not keep it */

static __always_inline void find_kernel_wait(struct kernel_wait *wait, struct task_struct *task)
{
	struct task_struct *owner;
	__u64 blocker = 0;

	if (blocker_offset)
		bpf_probe_read_kernel(&blocker, sizeof(blocker), (void *)task + blocker_offset);
	if (!blocker || (blocker & NO_MUTEX))
		return;
	wait->lock = blocker;
	wait->flags = LCB_F_MUTEX;
	owner = (void *)owner_of(blocker, LCB_F_MUTEX);
	wait->owner = owner ? tid_at(owner) : 0;
}

#endif
