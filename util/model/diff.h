/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two runs side by side, joined by name and scaled by duration, so that boots and builds may
 * differ.
 */
#ifndef PERF_LOCKS_MODEL_DIFF_H
#define PERF_LOCKS_MODEL_DIFF_H

#include "model/verdict.h"

enum trend {
	TREND_UNCHANGED, /* within the noise */
	TREND_BETTER,
	TREND_WORSE,
	TREND_MIXED, /* there is more waiting, in shorter waits */
	NR_TRENDS,
};

extern const char *const trend_names[NR_TRENDS];

/* Sums over one run. */
struct side {
	double seconds, thread_ns; /* of the whole run; the second is 0 if it is not known */
	double waits, wait_ns;
	double delay_ns; /* of wait_ns, what the scheduler is to blame for and no holder */
	double squares;	 /* of the lengths of the other waits */
};

struct change {
	struct row row;			     /* its key and comm */
	const struct finding *finding;	     /* in place of that; the new run's, if it has one */
	const struct bottleneck *bottleneck; /* or this: the larger of the two runs' */
	u64 duration;			     /* of that run */
	struct side old, new;
	bool knows_delay;
	enum trend trend;
};

struct changes {
	struct map by_key;
	VEC(struct change *) ranked; /* the largest first */
};

struct diff {
	u32 dims, sources;
	struct changes rows, findings, bottlenecks;
	struct verdict_view verdicts[2];
	struct change total;
	bool has_findings;
	struct map stripped; /* the names of the files whose callers are offsets */
};

/* Without @keeps_offsets, all callers in one stripped file are one. The runs must outlast it. */
void diff__build(struct diff *diff, const struct profile runs[2], const struct filter *filter,
		 bool keeps_offsets);
void diff__release(struct diff *diff);
/* Of the wait time a second, in percent; infinite for a row that is new. */
double change__growth(const struct change *change);
/* The same, less the delay. */
double change__held_growth(const struct change *change);
/*
 * The total or else the first row that grew by more than @percent, or NULL. Rows too small to
 * matter pass.
 */
const struct change *diff__worse_than(const struct diff *diff, double percent);

/* trend.c. @scale is the larger total, a second, beside which small changes do not count. */
enum trend change__judge(const struct change *change, double scale);
/* An estimate of a side's squares, where there is no histogram. */
double squares_of(double count, double total, double max);

static inline double side__rate(const struct side *side)
{
	return side->wait_ns / side->seconds;
}

static inline double side__held_rate(const struct side *side)
{
	return (side->wait_ns - side->delay_ns) / side->seconds;
}

#endif
