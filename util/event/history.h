/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An array in order of time, of items that come nearly in order.
 *
 * Each CPU's records arrive in a batch of their own, so an insertion in place would move whole
 * batches about. Items are appended instead, and the part that is out of order is sorted once,
 * when somebody looks.
 */
#ifndef PERF_LOCKS_EVENT_HISTORY_H
#define PERF_LOCKS_EVENT_HISTORY_H

#include "base/types.h"

/* Every item begins with this. */
struct stamp {
	u64 time;
	u32 kind; /* orders the items of one time */
};

/* All zeros but item_size is an empty one. */
struct history {
	void *items;
	size_t item_size;
	size_t nr, cap;
	size_t nr_sorted;
};

void history__add(struct history *history, const void *item);
/* The index of the first item at @time or later. It sorts, so earlier indices are void. */
size_t history__find(struct history *history, u64 time);
/* Keeps only the latest @nr items. Returns the time of the last one that went, or 0. */
u64 history__trim(struct history *history, size_t nr);
void history__release(struct history *history);

static inline void *history__at(const struct history *history, size_t index)
{
	return (char *)history->items + index * history->item_size;
}

static inline size_t history__bytes(const struct history *history)
{
	return history->cap * history->item_size;
}

#endif
