// SPDX-License-Identifier: GPL-2.0
#include "base/pacer.h"
#include "base/units.h"

#define LEAST_GROWTH_NS (250 * NSEC_PER_USEC)

void pacer__charge(struct pacer *pacer, const struct pace *pace, u64 start, u64 cost)
{
	/* A turn that reads a program's symbols says nothing of what the next will cost. */
	u64 charge = MIN(cost, 4 * pacer->last_cost + LEAST_GROWTH_NS);

	pacer->last_cost = charge;
	pacer->paid_until = MAX(pacer->paid_until, start) + charge * pace->period_to_cost;
	if (pace->longest_period)
		pacer->paid_until =
			MIN(pacer->paid_until, start + pace->longest_period + pace->savings);
	pacer->next = MAX(start + pace->period + pace->savings, pacer->paid_until) - pace->savings;
}
