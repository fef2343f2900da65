/* SPDX-License-Identifier: GPL-2.0 */
/* What blocked.bpf.c shares with user space. */
#ifndef PERF_LOCKS_BPF_SKEL_BLOCKED_DATA_H
#define PERF_LOCKS_BPF_SKEL_BLOCKED_DATA_H

#include "bpf_skel/common/task_data.h"
#include "bpf_skel/kernel/kernel_data.h"

/* The kernel's lock that a thread sleeps on. */
struct kernel_wait {
	__u64 lock; /* 0 if there is none */
	struct lock_place place;
	__u64 object;
	__u64 stack;	  /* of any sleep that cannot be interrupted, too */
	__u64 fault_lock; /* the lock of the mapping that it took for its page fault */
	__u32 owner;
	__u16 flags;   /* as contention_begin gives them */
	__u16 readers; /* that hold the lock, where it counts them */
};

struct listed_thread {
	struct task_record task;
	struct kernel_wait kernel;
};

/* How a sleep from before the trace has ended. */
struct wake_record {
	__u64 woken, resumed;
	struct task_name waker; /* none for an interrupt */
	__u16 has_signal;
	__u16 is_told_to_end; /* by a signal, at this wake-up or at a later one */
};

SAME_LAYOUT(struct listed_thread, 296);
SAME_LAYOUT(struct wake_record, 48);

#endif
