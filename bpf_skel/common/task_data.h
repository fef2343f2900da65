/* SPDX-License-Identifier: GPL-2.0 */
/* One thread at one moment, as a snapshot and a look both read it: see task.bpf.h. */
#ifndef PERF_LOCKS_BPF_SKEL_TASK_DATA_H
#define PERF_LOCKS_BPF_SKEL_TASK_DATA_H

#include "bpf_skel/user/user_data.h"

#define CALL_ARGS 4

enum task_flag {
	TASK_IS_ON_CPU = 1 << 0,
	TASK_IS_IN_CGROUPS = 1 << 1, /* of the target, or there are none */
	TASK_AWAITS_IO = 1 << 2,
	/* To read its memory or its mappings may block for as long as a writer does. */
	TASK_HAS_LOCKED_MEMORY = 1 << 3,
	TASK_HAS_ERA = 1 << 4, /* in its space: the one in which it was read */
};

struct task_record {
	struct task_name name;
	__u32 own_id; /* in its own pid namespace */
	__u32 kernel_id;
	__u32 parent;  /* its process */
	__u64 address; /* of its task; 0 if it was read from /proc */
	__u64 started, switches;
	__u64 space;	  /* its first: see user_data.h. 0 if that is not known */
	__u64 exit_futex; /* the word that the kernel wakes when it ends, on which a join sleeps */
	__u64 since;	  /* when it last ran, or a little later; 0 if that is not known */
	struct user_registers regs; /* in its program; zeros if it has none, or is on a CPU */
	__u64 saved[MAX_SAVED_REGS];
	__u64 args[CALL_ARGS];
	__s32 call; /* the number of its system call, or -1 */
	__u16 flags;
	char state; /* as in ps */
};

SAME_LAYOUT(struct task_record, 240);

#endif
