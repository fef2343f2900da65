/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The heaviest of any number of values, in a fixed space (Metwally's Space-Saving).
 *
 * A value that has no slot takes over the lightest one, weight and all. So one that has more than
 * 1 / TALLY_SLOTS of all the weight is never lost, and the winner is always a value that was seen.
 *
 * A vote may come with an example, such as which thread of a pool it was. Examples split no votes.
 * A value keeps the one that has most of its weight, if there is one (Boyer and Moore's vote).
 */
#ifndef PERF_LOCKS_ANALYSIS_TALLY_H
#define PERF_LOCKS_ANALYSIS_TALLY_H

#include "base/types.h"

#define TALLY_SLOTS 4

/* The leader has had at least its lead of all the weight. All zeros is an empty one. */
struct majority {
	u64 leader, lead;
};

void majority__add(struct majority *majority, u64 value, u64 weight);

/* All zeros is an empty one. Every call on it passes the same size. */
struct tally {
	u64 weights[TALLY_SLOTS];
	struct majority examples[TALLY_SLOTS];
	char *values;
};

void tally__add(struct tally *tally, const void *value, size_t size, u64 example, u64 weight);
/* Returns its example. Leaves @value alone if the tally is empty. */
u64 tally__winner(const struct tally *tally, void *value, size_t size);
void tally__release(struct tally *tally);

#endif
