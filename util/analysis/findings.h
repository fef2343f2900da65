/* SPDX-License-Identifier: GPL-2.0 */
/* Adds the explained parts of waits up to findings, in bounded memory. */
#ifndef PERF_LOCKS_ANALYSIS_FINDINGS_H
#define PERF_LOCKS_ANALYSIS_FINDINGS_H

#include "event/window.h"

/* All zeros is an empty one. */
struct findings {
	struct map pools;   /* by struct finding_key */
	struct map members; /* pairs of a pool and a thread that waited in it, or a lock of its
			       links */
	struct map waiters;
	size_t nr_goroutines; /* among those */
	size_t nr_spots;
	u64 serial; /* of the wait that is being added */
};

/* Call it before the parts of each wait. */
void findings__begin_wait(struct findings *findings, u32 waiter);

/* What is known of a part beside its cause. */
struct basis {
	struct sample_range samples; /* where a holder that ran was */
	u32 weight;		     /* how many skipped parts like it it stands for */
	bool is_skipped;	     /* its cause is only what to say if nothing stands for it */
	u64 look;		     /* if not 0, its time is only what that look stands for */
	u64 lasted_ns;		     /* the state that is its cause, all told */
};

/* @part has its wait_ns, and a count and max_ns only if it is a sum of many waits. */
void findings__add(struct findings *findings, const struct finding *part, struct basis basis);
/* Moves everything into @diagnosis, which may be NULL, and leaves @findings empty. */
void findings__take(struct findings *findings, struct diagnosis *diagnosis);

#endif
