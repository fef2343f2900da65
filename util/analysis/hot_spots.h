/* SPDX-License-Identifier: GPL-2.0 */
/* Which functions a holder's running time went to, by samples. */
#ifndef PERF_LOCKS_ANALYSIS_HOT_SPOTS_H
#define PERF_LOCKS_ANALYSIS_HOT_SPOTS_H

#include "base/vec.h"
#include "model/finding.h"

struct spot {
	struct place place;
	u64 kind;   /* such as an enum cause_kind; spots of two kinds are never joined */
	u64 weight; /* the members before this one tell spots apart */
};

typedef VEC(struct spot) spot_vec;

/* Replaces @spots by one for each function that stands out. Returns the sum of their weights. */
u64 hot_spots__find(spot_vec *spots);

#endif
