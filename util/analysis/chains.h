/* SPDX-License-Identifier: GPL-2.0 */
/* From a wait to the reasons why its lock's holders were slow. */
#ifndef PERF_LOCKS_ANALYSIS_CHAINS_H
#define PERF_LOCKS_ANALYSIS_CHAINS_H

#include "analysis/findings.h"
#include "analysis/readers.h"
#include "model/filter.h"

/* All zeros is an empty one. */
struct chains {
	const struct filter *filter; /* for the waits to explain; may be NULL */
	struct findings findings;
	struct readers readers;
};

/*
 * Takes the waits that ended by @until out of the window, whose records are all in up to then.
 * They go to the findings, and to the rows of @into.
 */
void chains__settle(struct chains *chains, struct window *window, u64 until, struct profile *into);
void chains__release(struct chains *chains);

#endif
