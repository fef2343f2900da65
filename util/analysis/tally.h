/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The heaviest of any number of values, in a fixed space (Metwally's Space-Saving).
 *
 * A value that has no slot takes over the lightest one, weight and all. So one that has more than
 * 1 / TALLY_SLOTS of all the weight is never lost, and the winner is always a value that was seen.
 */
#ifndef PERF_LOCKS_ANALYSIS_TALLY_H
#define PERF_LOCKS_ANALYSIS_TALLY_H

#include "base/types.h"

#define TALLY_SLOTS 4

/* All zeros is an empty one. Every call on it passes the same size. */
struct tally {
	u64 weights[TALLY_SLOTS];
	char *values;
};

void tally__add(struct tally *tally, const void *value, size_t size, u64 weight);
/* Leaves @value alone if the tally is empty. */
void tally__winner(const struct tally *tally, void *value, size_t size);
void tally__release(struct tally *tally);

#endif
