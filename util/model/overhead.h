/* SPDX-License-Identifier: GPL-2.0 */
/* What a trace with a budget has cost, and what it gave up to stay within that. */
#ifndef PERF_LOCKS_MODEL_OVERHEAD_H
#define PERF_LOCKS_MODEL_OVERHEAD_H

#include "base/types.h"
#include "bpf_skel/common/lock_data.h"

/* The times are of one CPU: the one that paid most. */
struct overhead {
	u64 allowed_ns; /* 0 if there was no budget */
	u64 spent_ns;
	u64 shed_ns[NR_SHEDDINGS]; /* for how long each thing was given up; the first is unused */
};

/* As outputs and saved runs spell them. */
extern const char *const shedding_names[NR_SHEDDINGS];
/* In words, for a report. */
extern const char *const shedding_effects[NR_SHEDDINGS];

void overhead__add(struct overhead *into, const struct overhead *from);
/* A sentence that the caller frees; NULL if nothing was shed, and the budget was kept. */
char *overhead__describe(const struct overhead *overhead, u64 duration);

#endif
