// SPDX-License-Identifier: GPL-2.0
#include "analysis/slices.h"

#define FEW_FRAMES 3

static struct place top_of(struct place place)
{
	if (place.stack)
		return (struct place){ stack__top(place.stack, FEW_FRAMES), NULL, place.call };
	return (struct place){ NULL, stack__top(place.kernel_stack, FEW_FRAMES), place.call };
}

static struct slice slice_of(struct thread thread, u64 begin, u64 end)
{
	return (struct slice){ begin, end, thread.id, .thread = thread__party(thread) };
}

static struct link lock_of(const struct link *link)
{
	struct link lock = *link;

	lock.has_holder = false;
	lock.holder = (struct party){};
	lock.release = NULL;
	return lock;
}

void slices__add_wait(struct timeline *timeline, const struct wait *wait, const struct link *link,
		      const piece_vec *pieces)
{
	const struct piece *last = &pieces->at[pieces->nr - 1];
	struct slice slice, wakeup;

	if (!timeline || wait->stands_for_ns)
		return;
	slice = slice_of(wait->waiter, wait->begin, wait->end);
	slice.thread.place = top_of(row_key__place(&wait->key));
	slice.link = lock_of(link);
	slice.is_unfinished = wait->outcome == OUTCOME_UNFINISHED;
	if (last->blame == BLAME_SCHEDULER && last->thread.id == wait->waiter.id &&
	    !(wait->traits & IS_POLLED)) {
		wakeup = slice_of(wait->waiter, last->begin, last->end);
		wakeup.cause = CAUSE_WAKEUP;
		timeline__add(timeline, SLICE_ACTIVITY, &wakeup);
	}
	while (last != pieces->at && last->blame == BLAME_SCHEDULER)
		last--;
	if (last->blame == BLAME_HOLDER && wait->outcome == OUTCOME_ACQUIRED) {
		slice.link.has_holder = true;
		slice.link.holder = thread__party(last->thread);
		slice.holder_track = last->thread.id;
		slice.released = last->end;
	}
	timeline__add(timeline, SLICE_WAIT, &slice);
}

void slices__add_hold(struct timeline *timeline, u32 id, const struct link *link, u64 from,
		      u64 until)
{
	struct slice slice;

	if (!timeline)
		return;
	slice = slice_of((struct thread){ link->holder.comm, link->holder.pid, id }, from, until);
	slice.link = lock_of(link);
	timeline__add(timeline, SLICE_HOLD, &slice);
}

/* Where most of the samples fell, if any function has most. */
static struct place typical_place(struct sample_range samples)
{
	const struct cpu_sample *leader = NULL;
	size_t lead = 0, votes = 0;

	for (const struct cpu_sample *at = samples.at; at != samples.end; at++) {
		leader = lead ? leader : at;
		lead += place__function(&at->place) == place__function(&leader->place) ? 1 : -1;
	}
	for (const struct cpu_sample *at = samples.at; at != samples.end; at++)
		votes += place__function(&at->place) == place__function(&leader->place);
	return votes * 2 > (size_t)(samples.end - samples.at) ? leader->place : (struct place){};
}

void slices__add_cycle(struct timeline *timeline, struct window *window, struct thread thread,
		       const struct cycle *cycle, u64 from, u64 until)
{
	u64 released = MIN(cycle->woken + cycle->throttled, cycle->stamp.time);
	const struct {
		u64 begin, end;
		enum cause_kind cause;
		const char *object;
	} parts[] = { { cycle->arrived, cycle->left, CAUSE_RUNNING, NULL },
		      { cycle->left, cycle->woken, cycle->stamp.kind, cycle->object },
		      { cycle->woken, released, CAUSE_THROTTLED, cycle->cgroup },
		      { released, cycle->stamp.time, CAUSE_RUNQUEUE, NULL } };

	for (size_t i = 0; timeline && i < ARRAY_SIZE(parts); i++) {
		struct slice slice =
			slice_of(thread, MAX(parts[i].begin, from), MIN(parts[i].end, until));

		if (slice.begin >= slice.end || parts[i].cause == CAUSE_UNKNOWN)
			continue;
		slice.cause = parts[i].cause;
		slice.object = parts[i].object;
		slice.thread.place =
			top_of(i ? cycle->place :
				   typical_place(window__samples(window, thread.id, slice.begin,
								 slice.end)));
		timeline__add(timeline, SLICE_ACTIVITY, &slice);
	}
}
