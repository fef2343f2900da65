/* SPDX-License-Identifier: GPL-2.0 */
/* Adds up where the target's threads ran and slept, apart from their waits for locks. */
#ifndef PERF_LOCKS_ANALYSIS_THREAD_TIMES_H
#define PERF_LOCKS_ANALYSIS_THREAD_TIMES_H

#include "event/window.h"
#include "model/blocked.h"

/* All zeros is an empty one. */
struct thread_times {
	struct map parts;	/* of struct time_group, each for one thread at one place */
	struct map last_cycles; /* that the end of the trace cut short, by thread */
	u32 own_pid;		/* the profiler's, whose sleeps are in no doubt; or 0 */
};

/* Adds the window's new sleeps and times, and takes back the sleeps within the @ended waits. */
void thread_times__settle(struct thread_times *times, struct window *window, const wait_vec *ended);
/* Makes the groups of a diagnosis that has all else, and leaves @times empty. */
void thread_times__take(struct thread_times *times, struct diagnosis *diagnosis);
void thread_times__release(struct thread_times *times);

/* The groups of the target's threads that are in no hang. Their ns is the age of their sleeps. */
void thread_times__of_snapshot(struct hangs *hangs);

#endif
