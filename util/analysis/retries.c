// SPDX-License-Identifier: GPL-2.0
#include "analysis/retries.h"
#include "base/units.h"

/* From a sleep's end to the next one's begin, with the probes' own time. */
#define LONGEST_TRY_NS (100 * NSEC_PER_USEC)

static bool has_held(struct window *window, const struct wait *wait, u64 since)
{
	struct fact_range facts = window__facts(window, wait->lock, since, wait->begin);

	for (; facts.at != facts.end; facts.at++) {
		enum fact_kind kind = facts.at->stamp.kind;

		if (kind == FACT_LOST || ((kind == FACT_RELEASED || kind == FACT_BLOCKED) &&
					  facts.at->other.id == wait->waiter.id))
			return true;
	}
	return false;
}

static void forget(struct retries *all, struct retry *retry)
{
	if (retry->stall)
		retry->stall->nr_open--;
	map__remove(&all->by_thread, retry);
}

struct retry *retries__add(struct retries *all, struct window *window, const struct wait *wait)
{
	struct retry *retry = map__find(&all->by_thread, &wait->waiter.id, sizeof(u32));

	if (retry && retry->lock == wait->lock && retry->stack == wait->key.stack &&
	    wait->begin - retry->end < LONGEST_TRY_NS && !has_held(window, wait, retry->end)) {
		retry->end = wait->end;
		map__move_to_end(&all->by_thread, retry);
		return retry;
	}
	if (retry)
		forget(all, retry);
	if ((wait->traits & PASSES_TO_WOKEN) && !(wait->traits & ENDS_ACQUIRED) &&
	    wait->outcome == OUTCOME_ACQUIRED)
		*(struct retry *)map__add(&all->by_thread, &wait->waiter.id, sizeof(u32),
					  sizeof(*retry)) =
			(struct retry){ wait->lock, wait->begin, wait->end, wait->key.stack, NULL };
	return NULL;
}

u64 retries__length(const struct retries *all, const struct wait *wait)
{
	const struct retry *retry = map__find(&all->by_thread, &wait->waiter.id, sizeof(u32));

	return retry && retry->lock == wait->lock && !retry->stall ?
		       wait->end - MIN(retry->begin, wait->end) :
		       0;
}

void retries__expire(struct retries *all, u64 time)
{
	struct retry *oldest;

	while ((oldest = map__next(&all->by_thread, NULL)) && oldest->end < time)
		forget(all, oldest);
}
