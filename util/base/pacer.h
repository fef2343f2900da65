/* SPDX-License-Identifier: GPL-2.0 */
/* Spaces out periodic work, so that it takes a bounded share of our CPU time. */
#ifndef PERF_LOCKS_BASE_PACER_H
#define PERF_LOCKS_BASE_PACER_H

#include "base/types.h"

struct pace {
	u64 period;	    /* while the work is cheap */
	u64 longest_period; /* however dear it is; 0 for no limit */
	u32 period_to_cost; /* it takes at most one part in so many of the time */
	u64 savings;	    /* what it has not spent for so long, it may spend at once */
};

/* All zeros is one whose work is due. */
struct pacer {
	u64 next; /* when the work is due */
	u64 paid_until, last_cost;
};

/* After work that began at @start, and took @cost of CPU time. */
void pacer__charge(struct pacer *pacer, const struct pace *pace, u64 start, u64 cost);

#endif
