/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two runs side by side, joined by name and scaled by duration, so that boots and builds may
 * differ.
 */
#ifndef PERF_LOCKS_MODEL_DIFF_H
#define PERF_LOCKS_MODEL_DIFF_H

#include "model/filter.h"

struct change {
	struct row row; /* its key and comm */
	/* Of the old run and of the new. */
	double waits[2];   /* a second */
	double wait_ns[2]; /* a second */
};

struct diff {
	u32 dims, sources;
	struct map by_key;
	VEC(const struct change *) changes; /* the largest first */
	struct change total;
};

void diff__build(struct diff *diff, const struct profile runs[2], const struct filter *filter);
void diff__release(struct diff *diff);
/* In percent; infinite for a row that is new. */
double change__growth(const struct change *change);
/*
 * The total or else the first row that grew by more than @percent, or NULL. Rows too small to
 * matter pass.
 */
const struct change *diff__worse_than(const struct diff *diff, double percent);

#endif
