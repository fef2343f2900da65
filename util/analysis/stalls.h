/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the stalls in a trace that goes on for good, and says when each is to be logged. */
#ifndef PERF_LOCKS_ANALYSIS_STALLS_H
#define PERF_LOCKS_ANALYSIS_STALLS_H

#include "analysis/repeats.h"
#include "analysis/stall.h"

/* Set the first part; the rest is all zeros at first. */
struct stalls {
	u64 threshold;
	u64 attention; /* from this age on, an open wait keeps the source of cycles awake */
	const struct filter *filter;	      /* may be NULL */
	struct profile blank;		      /* with the sources and dimensions of a stall's run */
	u64 epoch;			      /* see wall_clock_epoch() */
	const char *(*name_process)(u32 pid); /* optional */
	struct repeats repeats;		      /* its log gets all entries */

	VEC(struct stall *) active;
	struct map open;       /* the waits that have had attention, by thread */
	struct history recent; /* of struct past_wait: for the seconds around a stall */
	bool is_last;
	u64 nr_stalls;
	u64 nr_missed; /* long waits that are in no stall */
};

/*
 * In place of chains__settle(). The window's records are all in up to @now, and with @is_last
 * no more will come.
 */
void stalls__settle(struct stalls *all, struct window *window, u64 now, bool is_last);
void stalls__release(struct stalls *all);

#endif
