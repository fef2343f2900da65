/* SPDX-License-Identifier: GPL-2.0 */
/* What /proc does not tell of a sleeping thread. */
#ifndef PERF_LOCKS_BPF_SKEL_BLOCKED_DATA_H
#define PERF_LOCKS_BPF_SKEL_BLOCKED_DATA_H

#include <linux/types.h>

struct sleeper {
	__u64 bp;
	__u64 mutex; /* the kernel mutex that it waits for, where the kernel records that */
	__u32 tid, owner;
};

#endif
