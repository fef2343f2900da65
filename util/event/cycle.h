/* SPDX-License-Identifier: GPL-2.0 */
/* What threads did, whether or not they held a lock. */
#ifndef PERF_LOCKS_EVENT_CYCLE_H
#define PERF_LOCKS_EVENT_CYCLE_H

#include "event/interval.h"
#include "model/time_group.h"

/* A sleep that is for an answer. */
struct call_of_thread {
	const char *kind;     /* one of CALL_ON_*, interned; NULL if it is none */
	struct thread callee; /* nobody, if it is not proved who works on it */
};

/*
 * A thread runs, leaves its CPU, may sleep, and waits for a CPU again. Where it does that very
 * often, some short cycles are skipped, and the rest stand for them. Unless records were lost, a
 * thread's cycles follow each other with no gap.
 *
 *   since         arrived         left           woken          stamp.time
 *     ├─ skipped ───┼── running ───┼─── asleep ───┼── runnable ──┤
 *
 * The stamp's kind is the enum cause_kind of the sleep.
 */
struct cycle {
	struct stamp stamp;
	u64 since, arrived, left, woken;
	/* How many skipped ones it stands for: up to its wake-up, and from there on. */
	u32 weight, runnable_weight;
	u64 throttled;	    /* of the runnable part, from its start */
	struct place place; /* where it left */
	const char *object, *cgroup;
	const char *comm;
	struct thread waker, rival;
	struct doing doing;   /* in its sleep */
	bool takes_read_lock; /* it left on its way into one */
	bool may_be_rest;     /* its sleep is not known to be in the middle of work */
	struct call_of_thread call;
};

/* Not a round number, so that it keeps no step with a program's own timers. */
#define SAMPLE_PERIOD_NS 2003000

/* Where a thread ran at one moment. The stamp's kind is CAUSE_RUNNING or CAUSE_MEMORY. */
struct cpu_sample {
	struct stamp stamp;
	struct place place;
	u32 weight; /* the ticks of the clock that it stands for */
	bool takes_read_lock;
};

#endif
