/* SPDX-License-Identifier: GPL-2.0 */
/* Statistics of a set of waits or holds. */
#ifndef PERF_LOCKS_MODEL_TIMING_H
#define PERF_LOCKS_MODEL_TIMING_H

#include "base/types.h"
#include "bpf_skel/common/buckets.h"

/* All zeros is an empty one. */
struct timing {
	u64 count; /* with the failed and the unfinished */
	u64 total, min, max;
	u64 failed, unfinished;
	u64 older, oldest; /* how many began before the trace, and by how much the first did */
	/* The histogram keeps only the span of buckets in use: most rows have few. */
	u64 *buckets;
	u32 first_bucket, nr_buckets;
};

/* Adds @count times that all lie in the bucket of @min. */
void timing__add_bucket(struct timing *timing, u64 count, u64 total, u64 min, u64 max);
void timing__add(struct timing *timing, u64 ns);
void timing__merge(struct timing *into, const struct timing *from);
void timing__release(struct timing *timing);

u64 timing__bucket(const struct timing *timing, u32 bucket);
/* Changes the histogram alone. */
void timing__count_in_bucket(struct timing *timing, u32 bucket, u64 count);
u64 timing__avg(const struct timing *timing);
/* By nearest rank, within 12.5%. */
u64 timing__percentile(const struct timing *timing, unsigned int per_mille);

#endif
