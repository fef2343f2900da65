/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The open waits that no probe sees begin or end. Each lasts from the first look that has met it to
 * the first that has not, which is right on average.
 */
#ifndef PERF_LOCKS_CAPTURE_SEEN_WAITS_H
#define PERF_LOCKS_CAPTURE_SEEN_WAITS_H

#include "event/window.h"

/* Set the first two; the rest is all zeros at first. */
struct seen_waits {
	struct window *window;
	bool lists_blocked;
	struct map open; /* of struct wait, by the waiter's id */
};

/* It may be changed until it ends. */
struct wait *seen_waits__begin(struct seen_waits *all, const struct wait *wait);
/* NULL if that one is in none. */
struct wait *seen_waits__find(const struct seen_waits *all, u32 id);
/* Does nothing if that one is in none. */
void seen_waits__end(struct seen_waits *all, u32 id, u64 time, enum outcome outcome);
/* For a request: sets @wait to the present one of @id, if there is one. */
void seen_waits__look_at(const struct seen_waits *all, u32 id, struct wait *wait);
/* At the end of a trace. */
void seen_waits__cut(struct seen_waits *all, u64 time);

#endif
