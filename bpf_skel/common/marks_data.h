/* SPDX-License-Identifier: GPL-2.0 */
/* What marks.bpf.h shares with user space. */
#ifndef PERF_LOCKS_BPF_SKEL_MARKS_DATA_H
#define PERF_LOCKS_BPF_SKEL_MARKS_DATA_H

#include "bpf_skel/common/lock_data.h"

enum mark {
	/* The scheduler's probes ignore it. That is not the default, so a new thread is noticed. */
	MARK_SKIPPED,
	MARK_IN_KERNEL_WAIT, /* the source of kernel locks needs its switches */
	MARK_CHANGED,	     /* the next look is to visit it */
	MARK_IN_WAIT,	     /* set by the reader: its sleep is a wait for a lock */
	NR_MARKS,
};

/* Bits of 64 threads in a row, by the kernel's ids. */
struct thread_marks {
	__u64 bits[NR_MARKS];
};

#define NR_MARK_GROUPS (MAX_PIDS / 64)
#define CHAIN_SLOTS 5

#endif
