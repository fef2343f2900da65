/* SPDX-License-Identifier: GPL-2.0 */
/* A diagnosis filtered, ranked, summed and judged: what an output prints of it. */
#ifndef PERF_LOCKS_MODEL_VERDICT_H
#define PERF_LOCKS_MODEL_VERDICT_H

#include "model/bottleneck.h"
#include "model/filter.h"
#include "model/time_group.h"

enum verdict_kind {
	VERDICT_LOCKS,
	VERDICT_NOT_LOCKS,
	VERDICT_CANNOT_TELL,
	NR_VERDICTS,
};

extern const char *const verdict_names[NR_VERDICTS];

struct verdict_view {
	const struct diagnosis *diagnosis; /* NULL if the run has none */
	finding_list ranked;
	bottleneck_vec bottlenecks;
	u64 waited_ns, explained_ns, longest_ns;
	u64 profiler_ns; /* of waited_ns, what the profiler itself caused */
	u64 filtered_ns; /* of the findings that did not pass the filter */

	/* The rest is set by verdict__judge(). */
	enum verdict_kind kind;
	group_list groups;
	u64 working_ns;	   /* of the threads: running, runnable or blocked */
	u64 doubtful_ns;   /* of the groups that are not understood, and of unrecorded_ns */
	u64 unrecorded_ns; /* asleep, in no group and no wait */
	u64 negligible_ns; /* see verdict__is_negligible() */
	bool has_doubt;	   /* doubtful_ns would matter, if it were waiting for locks */
	bool has_lost_waits;
};

/* The key of a row for the waits at that link. */
struct row_key link__row_key(const struct link *link);
struct link link__of_key(const struct row_key *key);

void verdict__build(struct verdict_view *verdict, const struct diagnosis *diagnosis,
		    const struct filter *filter);
/* After that. @run has the totals of the run, and @nr_waits is of all its rows. */
void verdict__judge(struct verdict_view *verdict, const struct profile *run, u64 nr_waits);
/* Whether it is too small a part of the threads' time to give advice on. */
bool verdict__is_negligible(const struct verdict_view *verdict,
			    const struct bottleneck *bottleneck);
/* Whether the CPUs were full, and much of the waiting was in the end for one of them. */
bool verdict__lacks_cpus(const struct verdict_view *verdict);
/* That part of the waiting. */
u64 verdict__time_for_cpus(const struct verdict_view *verdict);
void verdict__release(struct verdict_view *verdict);

#endif
