/* SPDX-License-Identifier: GPL-2.0 */
/* Hold times of kernel mutexes and rwsems: the part of the kernel source that --hold adds. */
#ifndef PERF_LOCKS_LOCKS_KERNEL_HOLDS_H
#define PERF_LOCKS_LOCKS_KERNEL_HOLDS_H

#include "locks/kernel/describe.h"

struct kernel_holds {
	struct kernel_counter kc;
	struct lock_hold_bpf *skel;
	const char *gap; /* a sentence on functions that could not be probed */
};

/* Fails, saying why, if this kernel allows no way to time holds. */
int kernel_holds__check(void);
/* @filter has the ranges of -L. */
int kernel_holds__prepare(struct kernel_holds *holds, struct kernel_names *names,
			  const struct trace_config *filter, const struct evlist *evlist);
int kernel_holds__read(struct kernel_holds *holds, struct profile *into);
void kernel_holds__release(struct kernel_holds *holds);

#endif
