/* SPDX-License-Identifier: GPL-2.0 */
/* One stall: the long waits that belong together, and their explanation. */
#ifndef PERF_LOCKS_ANALYSIS_STALL_H
#define PERF_LOCKS_ANALYSIS_STALL_H

#include "analysis/chains.h"

/* What a wait has in common with the others of its stall. 0 stands for nothing. */
struct subjects {
	u64 locks[2]; /* the one that it is for, and the last of its chain */
	u64 threads[MAX_LINKS + 1];
};

struct stall {
	u64 id;
	const char *process; /* of its first waiter */
	u64 begin, end;	     /* as far as is known yet */
	u64 before_ns;	     /* for how long it had lasted when the trace began */
	size_t nr_open;	     /* of its waits */
	struct map waits, locks, threads;
	struct profile run; /* its rows and findings, once it has been explained */
	u64 explained_until;
	bool has_starved; /* one of its waiters: see retries.h */
	bool is_frozen;	  /* its explanation stays as it is */
	u64 announced;	  /* the time of day in its first entry, or 0 */
	u64 next_offer;
};

/* Explains the wait for this alone. That has its holders followed, too. */
struct subjects subjects__of(struct window *window, const struct wait *wait);

/* The dry run of that, and of a stall that the wait may begin. */
void subjects__request(struct window *window, struct wait *wait);

/* That wait as the stall has it, or NULL. */
struct wait *stall__find(const struct stall *stall, const struct wait *wait);
bool stall__is_related(const struct stall *stall, const struct wait *wait,
		       const struct subjects *subjects);
/* Adds the wait, or brings it up to date. @subjects may be NULL. */
void stall__add(struct stall *stall, const struct wait *wait, const struct subjects *subjects);
/* What stall__explain() and stall__draw_around() will need. */
void stall__request(const struct stall *stall, struct window *window, struct history *recent);
void stall__request_around(struct window *window, struct history *recent, u64 from);
/* Makes its run afresh. Of the shorter waits in @recent, those at its locks are a part of it. */
void stall__explain(struct stall *stall, struct window *window, struct history *recent);
/* Adds the waits of @recent that ended in that stretch to its timeline alone. Returns how many. */
size_t stall__draw_around(struct stall *stall, struct window *window, struct history *recent,
			  u64 from, u64 until);
void stall__free(struct stall *stall);

#endif
