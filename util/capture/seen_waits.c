// SPDX-License-Identifier: GPL-2.0
#include "capture/seen_waits.h"
#include "base/units.h"

struct wait *seen_waits__begin(struct seen_waits *all, const struct wait *wait)
{
	struct wait *open = map__get(&all->open, &wait->waiter.id, sizeof(u32), sizeof(*open));

	*open = *wait;
	if (all->lists_blocked && wait->is_counted)
		window__add_blocked(all->window, wait->waiter.id, wait->begin);
	return open;
}

struct wait *seen_waits__find(const struct seen_waits *all, u32 id)
{
	return map__find(&all->open, &id, sizeof(id));
}

void seen_waits__end(struct seen_waits *all, u32 id, u64 time, enum outcome outcome)
{
	struct wait *wait = seen_waits__find(all, id);

	if (!wait)
		return;
	wait->end = MAX(time, wait->begin + 1);
	wait->outcome = outcome;
	window__add_past_wait(all->window, wait);
	if (all->lists_blocked && wait->is_counted)
		window__add_unblocked(all->window, id, wait->end);
	if (wait->is_counted)
		window__add_wait(all->window, wait);
	map__remove(&all->open, wait);
}

void seen_waits__look_at(const struct seen_waits *all, u32 id, struct wait *wait)
{
	const struct wait *open = seen_waits__find(all, id);

	if (!open)
		return;
	*wait = *open;
	wait->end = now_ns();
	wait->outcome = OUTCOME_UNFINISHED;
}

void seen_waits__cut(struct seen_waits *all, u64 time)
{
	const struct wait *wait;

	while ((wait = map__next(&all->open, NULL)))
		seen_waits__end(all, wait->waiter.id, time, OUTCOME_UNFINISHED);
}
