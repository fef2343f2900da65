/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the waiters that starve at a lock which is not fair.
 *
 * In a program, each sleep is reported as a wait. A thread that is woken at every release, and
 * always finds the lock taken again, has only short ones, though its call may last for seconds.
 * Its sleeps are one call if each begins at once after the one before, at the same place, and
 * nothing shows that the thread had the lock in between.
 */
#ifndef PERF_LOCKS_ANALYSIS_RETRIES_H
#define PERF_LOCKS_ANALYSIS_RETRIES_H

#include "analysis/stall.h"

/* The sleeps of one thread's latest call. */
struct retry {
	u64 lock, begin, end;
	const struct stack *stack;
	struct stall *stall; /* in which it counts as an open wait; or NULL */
};

/* All zeros is an empty one. */
struct retries {
	struct map by_thread; /* in the order of their ends */
};

/* Takes waits in the order of their ends. Returns the call, if this is not its first sleep. */
struct retry *retries__add(struct retries *all, struct window *window, const struct wait *wait);
/* The most that the wait's call may have lasted by the wait's end. */
u64 retries__length(const struct retries *all, const struct wait *wait);
/* Forgets the calls whose last sleep ended before @time. */
void retries__expire(struct retries *all, u64 time);

#endif
