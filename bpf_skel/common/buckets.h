/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Histogram buckets, for BPF and user space alike: four to each power of two. A bucket is at most
 * a quarter as wide as its lower bound, so its middle is within 12.5% of any time in it.
 */
#ifndef PERF_LOCKS_BPF_SKEL_BUCKETS_H
#define PERF_LOCKS_BPF_SKEL_BUCKETS_H

#include <linux/types.h>

#define NR_BUCKETS 252

static inline __u32 bucket_of(__u64 ns)
{
	__u32 shift = 0;

	/* BPF cannot count leading zeros. With no branches, the verifier has one path to follow. */
#define NARROW(bits)                               \
	do {                                       \
		__u64 over = ns >> ((bits) + 2);   \
		__asm__ volatile("" : "+r"(over)); \
		over = -over;                      \
		__asm__ volatile("" : "+r"(over)); \
		over = (over >> 63) * (bits);      \
		ns >>= over;                       \
		shift += over;                     \
	} while (0)
	NARROW(32);
	NARROW(16);
	NARROW(8);
	NARROW(4);
	NARROW(2);
	NARROW(1);
#undef NARROW
	return shift * 4 + ns;
}

static inline __u64 bucket_low(__u32 bucket)
{
	return bucket < 8 ? bucket : (4ULL + bucket % 4) << (bucket / 4 - 1);
}

static inline __u64 bucket_high(__u32 bucket)
{
	return bucket + 1 < NR_BUCKETS ? bucket_low(bucket + 1) - 1 : ~0ULL;
}

#endif
