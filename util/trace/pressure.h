/* SPDX-License-Identifier: GPL-2.0 */
/* Whether there is enough waiting just now to be worth a close look at what threads do. */
#ifndef PERF_LOCKS_TRACE_PRESSURE_H
#define PERF_LOCKS_TRACE_PRESSURE_H

#include "base/map.h"

/* All zeros is one at the start of a trace. */
struct pressure {
	struct map threads;	/* when each last blocked, and last ended a wait */
	u64 waited_ns;		/* add to it for each wait that has ended */
	bool has_standing_wait; /* set it before each look, while there is one */
	u64 period_start, high_until;
};

/* These two may come in any order. */
void pressure__block(struct pressure *pressure, u32 id, u64 time);
void pressure__end_wait(struct pressure *pressure, u32 id, u64 time);
bool pressure__is_low(struct pressure *pressure, u64 now, int nr_cpus);
void pressure__release(struct pressure *pressure);

#endif
