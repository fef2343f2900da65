/* SPDX-License-Identifier: GPL-2.0 */
/* What threads did, whether or not they held a lock. */
#ifndef PERF_LOCKS_TRACE_CYCLE_H
#define PERF_LOCKS_TRACE_CYCLE_H

#include "trace/interval.h"

/*
 * A thread runs, leaves its CPU, may sleep, and waits for a CPU again. Its cycles follow each other
 * with no gap.
 *
 *   since          left           woken          stamp.time
 *     ├── running ──┼─── asleep ───┼── runnable ──┤
 *
 * The stamp's kind is the enum cause_kind of the sleep.
 */
struct cycle {
	struct stamp stamp;
	u64 since, left, woken;
	u64 summed;	    /* of the running part, the time off the CPU that was not told apart */
	u64 throttled;	    /* of the runnable part, from its start */
	struct place place; /* where it left */
	const char *object, *cgroup;
	const char *comm;
	struct thread waker, rival;
	bool takes_read_lock; /* it left on its way into one */
};

/* Where a thread ran at one moment. The stamp's kind is CAUSE_RUNNING or CAUSE_MEMORY. */
struct cpu_sample {
	struct stamp stamp;
	struct place place;
	bool takes_read_lock;
};

/* What a thread is in the middle of, which no record has told yet. */
struct present {
	struct cycle cycle; /* none if its time is 0 */
	struct wait wait;   /* none if its end is 0 */
	u32 kernel_id;	    /* the thread's id in the initial pid namespace */
};

#endif
