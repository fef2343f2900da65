/* SPDX-License-Identifier: GPL-2.0 */
/* Counts the stalls that keep coming back, so that a log says each thing once. */
#ifndef PERF_LOCKS_ANALYSIS_REPEATS_H
#define PERF_LOCKS_ANALYSIS_REPEATS_H

#include "model/stall_entry.h"

/* Set its log; the rest is all zeros at first. */
struct repeats {
	void (*log)(const struct stall_entry *entry, void *context);
	void *context;
	struct map kinds; /* by their root causes, the least recent first */
};

/* How long a stall with these findings must be to have an entry of its own. */
u64 repeats__news_from(const struct repeats *all, const struct diagnosis *diagnosis);
/* For a stall that has had its entry, and for one that gets none. */
void repeats__remember(struct repeats *all, u64 id, const struct diagnosis *diagnosis, u64 now);
void repeats__count(struct repeats *all, const struct diagnosis *diagnosis, u64 now);
/* Logs the counts that are due. */
void repeats__settle(struct repeats *all, u64 now);
void repeats__release(struct repeats *all);

#endif
