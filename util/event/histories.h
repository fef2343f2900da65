/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A history for each of many subjects, within a limit on memory.
 *
 * One busy subject must not push out what is known of the quiet ones, whose waits are the long
 * ones. So the longest histories are cut first, and only then are whole subjects forgotten, those
 * with no news first. Each subject knows from when on it is whole.
 */
#ifndef PERF_LOCKS_EVENT_HISTORIES_H
#define PERF_LOCKS_EVENT_HISTORIES_H

#include "base/map.h"
#include "event/history.h"

struct subject {
	struct history history;
	u64 cut_at;  /* items up to this time may have been given up for room */
	u64 lost_at; /* the latest loss that has been entered in it */
};

/* All zeros but item_size and max_bytes is an empty one. */
struct histories {
	struct map subjects; /* by id, in the order of their latest items */
	size_t item_size;
	size_t bytes, max_bytes;
	u64 forgotten_at; /* the latest item of any subject that was forgotten */
};

struct subject *histories__find(const struct histories *all, u64 id);
/* Finds the subject or makes it, as the one with the latest news. */
struct subject *histories__get(struct histories *all, u64 id);
void histories__add(struct histories *all, struct subject *subject, const void *item);
/* Gets back under the limit. It voids all pointers to subjects and items. */
void histories__trim(struct histories *all);
/* Gives up the items before that time, and voids those pointers too. */
void histories__expire(struct histories *all, u64 time);
void histories__release(struct histories *all);

#endif
