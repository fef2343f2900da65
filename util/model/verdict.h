/* SPDX-License-Identifier: GPL-2.0 */
/* A diagnosis filtered, ranked and summed: what an output prints of it. */
#ifndef PERF_LOCKS_MODEL_VERDICT_H
#define PERF_LOCKS_MODEL_VERDICT_H

#include "model/filter.h"
#include "model/finding.h"

struct verdict_view {
	const struct diagnosis *diagnosis; /* NULL if the run has none */
	VEC(const struct finding *) ranked;
	u64 waited_ns, explained_ns, longest_ns;
};

/* The key of a row for the waits at that link. */
struct row_key link__row_key(const struct link *link);
struct link link__of_key(const struct row_key *key);

void verdict__build(struct verdict_view *verdict, const struct diagnosis *diagnosis,
		    const struct filter *filter);
/* Whether the waits are too small a part of the threads' work to be worth a look. */
bool verdict__is_little(const struct verdict_view *verdict);
void verdict__release(struct verdict_view *verdict);

#endif
