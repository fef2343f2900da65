// SPDX-License-Identifier: GPL-2.0
/*
 * Every waiter behind a holder tells of that holder again, for its own stretch of time. So slices
 * that are alike and touch are joined, before the short ones are given up.
 */
#include "model/timeline.h"
#include "base/units.h"

#include <string.h>

#define MAX_UNSETTLED (4 * MAX_SLICES)

const char *const slice_names[NR_SLICE_KINDS] = { "wait", "hold", "activity" };

static u64 length_of(const struct slice *slice)
{
	return slice->end - slice->begin;
}

/* Not by their addresses, which differ between a run and its replay. */
static int compare_names(const char *a, const char *b)
{
	return a == b ? 0 : strcmp(a ?: "", b ?: "");
}

static int compare_subjects(const struct slice *a, const struct slice *b)
{
	int order = CMP(a->track, b->track) ?: CMP(a->cause, b->cause);

	order = order ?: CMP(a->link.addr, b->link.addr);
	order = order ?: compare_names(a->link.lock, b->link.lock);
	order = order ?: compare_names(a->link.object, b->link.object);
	return order ?: compare_names(a->object, b->object);
}

static int by_time(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;
	int order = CMP(a->track, b->track) ?: CMP(a->begin, b->begin) ?: CMP(b->end, a->end);

	return order ?: compare_subjects(a, b);
}

static int by_subject(const void *left, const void *right)
{
	return compare_subjects(left, right) ?: by_time(left, right);
}

static int by_length(const void *left, const void *right)
{
	return CMP(length_of(right), length_of(left)) ?: by_time(left, right);
}

/* The longer of two gives the details. */
static void join(struct slice *into, const struct slice *next)
{
	u64 begin = into->begin, end = MAX(into->end, next->end);

	if (length_of(next) > length_of(into))
		*into = *next;
	into->begin = begin;
	into->end = end;
}

static void settle(struct slices *slices)
{
	struct slice *last = NULL;

	vec__sort(&slices->all, by_subject);
	vec__for_each(slice, &slices->all) {
		if (last && !compare_subjects(last, slice) && slice->begin <= last->end) {
			join(last, slice);
			continue;
		}
		last = last ? last + 1 : slice;
		*last = *slice;
	}
	slices->all.nr = last ? last + 1 - slices->all.at : 0;
	if (slices->all.nr > MAX_SLICES) {
		vec__sort(&slices->all, by_length);
		slices->cut_ns = MAX(slices->cut_ns, length_of(&slices->all.at[MAX_SLICES]));
		slices->all.nr = MAX_SLICES;
	}
	vec__sort(&slices->all, by_time);
}

void timeline__add(struct timeline *timeline, enum slice_kind kind, const struct slice *slice)
{
	struct slices *slices = &timeline->of[kind];

	if (slice->end <= slice->begin || length_of(slice) < slices->cut_ns)
		return;
	if (slices->all.nr == MAX_UNSETTLED)
		settle(slices);
	vec__push(&slices->all, *slice);
}

void timeline__settle(struct timeline *timeline)
{
	for (int kind = 0; kind < NR_SLICE_KINDS; kind++)
		settle(&timeline->of[kind]);
}

void timeline__merge(struct timeline **into, const struct timeline *from)
{
	struct timeline *sum = *into = *into ?: xzalloc(1, sizeof(*sum));
	u64 shift = from->epoch - sum->epoch;

	timeline__for_each(from, kind, slice) {
		struct slice shifted = *slice;

		shifted.begin += shift;
		shifted.end += shift;
		shifted.released += slice->released ? shift : 0;
		timeline__add(sum, kind, &shifted);
	}
	for (int kind = 0; kind < NR_SLICE_KINDS; kind++)
		sum->of[kind].cut_ns = MAX(sum->of[kind].cut_ns, from->of[kind].cut_ns);
	timeline__settle(sum);
}

char *timeline__note(const struct timeline *timeline)
{
	char length[TIME_TEXT_SIZE];
	u64 cut_ns = 0;

	for (int kind = 0; kind < NR_SLICE_KINDS; kind++)
		cut_ns = MAX(cut_ns, timeline->of[kind].cut_ns);
	if (!cut_ns)
		return NULL;
	return xformat("the timeline has the longest slices, and may lack those of up to %s",
		       format_time_bare(length, cut_ns));
}

void timeline__free(struct timeline *timeline)
{
	for (int kind = 0; timeline && kind < NR_SLICE_KINDS; kind++)
		vec__free(&timeline->of[kind].all);
	free(timeline);
}
