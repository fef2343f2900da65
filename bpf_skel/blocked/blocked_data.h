/* SPDX-License-Identifier: GPL-2.0 */
/* What blocked.bpf.c shares with user space. */
#ifndef PERF_LOCKS_BPF_SKEL_BLOCKED_DATA_H
#define PERF_LOCKS_BPF_SKEL_BLOCKED_DATA_H

#include "bpf_skel/kernel/kernel_data.h"
#include "bpf_skel/user/user_data.h"

#define CALL_ARGS 4

enum task_flag {
	TASK_IS_ON_CPU = 1 << 0,
	TASK_IS_IN_CGROUPS = 1 << 1, /* of the target, or there are none */
	TASK_AWAITS_IO = 1 << 2,
	/* To read its memory or its mappings may block for as long as a writer does. */
	TASK_HAS_LOCKED_MEMORY = 1 << 3,
};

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

/* One thread at one moment. */
struct task_record {
	struct task_name name;
	__u32 own_id; /* in its own pid namespace */
	__u32 kernel_id;
	__u32 parent; /* its process */
	__u64 started, switches;
	__u64 exit_futex; /* the word that the kernel wakes when it ends, on which a join sleeps */
	__u64 since;	  /* when it last ran, or a little later; 0 if that is not known */
	struct user_registers regs; /* in its program; zeros if it has none */
	__u64 saved[MAX_SAVED_REGS];
	__u64 args[CALL_ARGS];
	__s32 call; /* the number of its system call, or -1 */
	__u16 flags;
	char state; /* as in ps */
	struct kernel_wait kernel;
};

/* How a sleep from before the trace has ended. */
struct wake_record {
	__u64 woken, resumed;
	struct task_name waker; /* none for an interrupt */
	__u16 has_signal;
	__u16 is_told_to_end; /* by a signal, at this wake-up or at a later one */
};

SAME_LAYOUT(struct task_record, 280);
SAME_LAYOUT(struct wake_record, 48);

#endif
