// SPDX-License-Identifier: GPL-2.0
#include "event/history.h"
#include "base/alloc.h"

#include <string.h>

static int compare_stamps(const void *left, const void *right)
{
	const struct stamp *a = left, *b = right;

	return CMP(a->time, b->time) ?: CMP(a->kind, b->kind);
}

static u64 time_at(const struct history *history, size_t index)
{
	return ((const struct stamp *)history__at(history, index))->time;
}

static void resize(struct history *history, size_t cap)
{
	history->items = xreallocarray(history->items, cap, history->item_size);
	history->cap = cap;
}

void history__add(struct history *history, const void *item)
{
	size_t nr = history->nr;

	/* Most are short, and a few are very long. */
	if (nr == history->cap)
		resize(history, nr + nr / 2 + 2);
	memcpy(history__at(history, nr), item, history->item_size);
	if (history->nr_sorted == nr &&
	    (!nr || compare_stamps(history__at(history, nr - 1), item) <= 0))
		history->nr_sorted++;
	history->nr++;
}

static size_t search_sorted(const struct history *history, u64 time)
{
	size_t low = 0, high = history->nr_sorted;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (time_at(history, middle) < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void sort(struct history *history)
{
	u64 earliest = ~0ULL;
	size_t from;

	if (history->nr_sorted == history->nr)
		return;
	for (size_t i = history->nr_sorted; i < history->nr; i++)
		earliest = MIN(earliest, time_at(history, i));
	from = search_sorted(history, earliest);
	qsort(history__at(history, from), history->nr - from, history->item_size, compare_stamps);
	history->nr_sorted = history->nr;
}

size_t history__find(struct history *history, u64 time)
{
	sort(history);
	return search_sorted(history, time);
}

u64 history__trim(struct history *history, size_t nr)
{
	u64 last_gone;

	if (history->nr <= nr)
		return 0;
	sort(history);
	last_gone = time_at(history, history->nr - nr - 1);
	memmove(history->items, history__at(history, history->nr - nr), nr * history->item_size);
	history->nr = history->nr_sorted = nr;
	resize(history, nr + 1);
	return last_gone;
}

void history__release(struct history *history)
{
	free(history->items);
	*history = (struct history){ .item_size = history->item_size };
}
