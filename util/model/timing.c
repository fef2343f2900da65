// SPDX-License-Identifier: GPL-2.0
#include "model/timing.h"
#include "base/alloc.h"

#include <string.h>

u64 timing__bucket(const struct timing *timing, u32 bucket)
{
	u32 i = bucket - timing->first_bucket;

	return i < timing->nr_buckets ? timing->buckets[i] : 0;
}

void timing__count_in_bucket(struct timing *timing, u32 bucket, u64 count)
{
	u32 old_first = timing->buckets ? timing->first_bucket : bucket;
	u32 first = MIN(old_first, bucket), end = MAX(old_first + timing->nr_buckets, bucket + 1);

	if (!count)
		return;
	if (!timing->buckets || end - first > timing->nr_buckets) {
		u64 *wider = xzalloc(end - first, sizeof(*wider));

		if (timing->buckets)
			memcpy(wider + (old_first - first), timing->buckets,
			       timing->nr_buckets * sizeof(*wider));
		free(timing->buckets);
		timing->buckets = wider;
		timing->first_bucket = first;
		timing->nr_buckets = end - first;
	}
	timing->buckets[bucket - first] += count;
}

static void add_sums(struct timing *timing, u64 count, u64 total, u64 min, u64 max)
{
	if (!count)
		return;
	timing->min = timing->count ? MIN(timing->min, min) : min;
	timing->max = MAX(timing->max, max);
	timing->count += count;
	timing->total += total;
}

void timing__add_bucket(struct timing *timing, u64 count, u64 total, u64 min, u64 max)
{
	add_sums(timing, count, total, min, max);
	timing__count_in_bucket(timing, bucket_of(min), count);
}

void timing__add(struct timing *timing, u64 ns)
{
	timing__add_bucket(timing, 1, ns, ns, ns);
}

void timing__merge(struct timing *into, const struct timing *from)
{
	add_sums(into, from->count, from->total, from->min, from->max);
	into->failed += from->failed;
	into->unfinished += from->unfinished;
	into->older += from->older;
	into->oldest = MAX(into->oldest, from->oldest);
	if (!from->nr_buckets)
		return;
	/* The top bucket first, so that the span is widened twice at most. */
	timing__count_in_bucket(into, from->first_bucket + from->nr_buckets - 1,
				from->buckets[from->nr_buckets - 1]);
	for (u32 i = 0; i + 1 < from->nr_buckets; i++)
		timing__count_in_bucket(into, from->first_bucket + i, from->buckets[i]);
}

void timing__release(struct timing *timing)
{
	free(timing->buckets);
	memset(timing, 0, sizeof(*timing));
}

u64 timing__avg(const struct timing *timing)
{
	return timing->count ? timing->total / timing->count : 0;
}

u64 timing__percentile(const struct timing *timing, unsigned int per_mille)
{
	u64 rank =
		timing->count / 1000 * per_mille + (timing->count % 1000 * per_mille + 999) / 1000;
	u64 seen = 0;

	if (rank <= 1)
		return timing->min;
	for (u32 i = 0; i < timing->nr_buckets && rank < timing->count; i++) {
		u64 low = MAX(bucket_low(timing->first_bucket + i), timing->min);
		u64 high = MIN(bucket_high(timing->first_bucket + i), timing->max);

		seen += timing->buckets[i];
		if (seen >= rank)
			return low + (high - low) / 2;
	}
	return timing->max;
}
