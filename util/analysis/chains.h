/* SPDX-License-Identifier: GPL-2.0 */
/* From a wait to the reasons why its lock's holders were slow. */
#ifndef PERF_LOCKS_ANALYSIS_CHAINS_H
#define PERF_LOCKS_ANALYSIS_CHAINS_H

#include "analysis/findings.h"
#include "analysis/readers.h"
#include "analysis/thread_times.h"
#include "model/filter.h"

/* All zeros is an empty one. */
struct chains {
	const struct filter *filter; /* for the waits to explain; may be NULL */
	bool by_caller;
	struct findings findings;
	struct readers readers, dry_readers;
	struct thread_times *times; /* optional: the waits that are settled are taken out of it */
	struct timeline *timeline;  /* its own, if one is asked for */
};

/*
 * Takes the waits that ended by @until out of the window, whose records are all in up to then.
 * They go to the findings, and to the rows of @into.
 */
void chains__settle(struct chains *chains, struct window *window, u64 until, struct profile *into);
/* The dry run for those of @waits that ended by @until: see event/requests.c. */
void chains__request(struct chains *chains, struct window *window, wait_vec *waits, u64 until);
/* Adds these to the findings alone. They may be unfinished. */
void chains__explain(struct chains *chains, struct window *window, const wait_vec *waits);
/* Whether the timeline has room for a wait of that length. */
bool chains__draws(const struct chains *chains, const struct wait *wait);
/* Moves the findings, and the timeline, into @diagnosis. */
void chains__take(struct chains *chains, struct diagnosis *diagnosis);
void chains__release(struct chains *chains);

#endif
