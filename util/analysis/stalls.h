/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the stalls in a trace that goes on for good, and says when each is to be logged. */
#ifndef PERF_LOCKS_ANALYSIS_STALLS_H
#define PERF_LOCKS_ANALYSIS_STALLS_H

#include "analysis/repeats.h"
#include "analysis/retries.h"

/* Set the first part; the rest is all zeros at first. */
struct stalls {
	u64 threshold;
	u64 attention; /* from this age on, an open wait keeps the source of cycles recording */
	const struct filter *filter; /* may be NULL */
	const struct profile *model; /* has the sources and dimensions of a stall's run */
	struct repeats repeats;	     /* its log gets all entries */
	bool draws_around; /* a stall's timeline is to have the other waits of its time too */

	VEC(struct stall *) active;
	struct map open; /* the waits that have had attention, by thread */
	struct retries retries;
	struct history recent; /* of struct past_wait: for the seconds around a stall */
	struct step step;      /* the latest */
	u64 drawing_paid_until;
	u64 nr_stalls;
	u64 nr_missed; /* long waits that are in no stall */
};

/* In place of chains__request() and chains__settle(). */
void stalls__request(struct stalls *all, struct window *window, const struct step *step);
void stalls__settle(struct stalls *all, struct window *window, const struct step *step);
void stalls__release(struct stalls *all);

#endif
