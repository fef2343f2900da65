// SPDX-License-Identifier: GPL-2.0
#include "analysis/older_waits.h"

#include <string.h>

/* If the thread was in an older wait for that lock at @time: when that ended. Else 0. */
static u64 queued_until(struct window *window, const struct wait *wait, u32 id, u64 time)
{
	wait_vec waits = {};
	u64 end = 0;

	window__waits_of(window, id, time, time + 1, false, &waits);
	vec__for_each(other, &waits) {
		if (other->before_ns && other->key.source == wait->key.source &&
		    other->key.addr == wait->key.addr && other->waiter.pid == wait->waiter.pid)
			end = other->end;
	}
	vec__free(&waits);
	return end;
}

void older_waits__refine(struct window *window, const struct wait *wait, piece_vec *pieces)
{
	const struct piece *next;
	struct piece *first = pieces->at, rest = *first;
	u64 until;

	if (wait->before_ns || !wait->key.addr || first->blame != BLAME_UNKNOWN)
		return;
	for (next = first; next->blame != BLAME_HOLDER; next++) {
		if (next == &pieces->at[pieces->nr - 1])
			return;
	}
	until = queued_until(window, wait, next->thread.id, first->begin);
	if (until <= first->begin)
		return;
	*first = (struct piece){ first->begin, MIN(until, first->end), .blame = BLAME_HOLDER,
				 .thread = next->thread };
	rest.begin = first->end;
	if (rest.begin == rest.end)
		return;
	vec__push(pieces, rest);
	memmove(pieces->at + 2, pieces->at + 1, (pieces->nr - 2) * sizeof(rest));
	pieces->at[1] = rest;
}
