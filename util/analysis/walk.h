/* SPDX-License-Identifier: GPL-2.0 */
/* The way from one wait down its chain, as chains.c, activity.c and walk.c share it. */
#ifndef PERF_LOCKS_ANALYSIS_WALK_H
#define PERF_LOCKS_ANALYSIS_WALK_H

#include "analysis/chains.h"
#include "analysis/holders.h"

#define MAX_DEPTH 64
/* About a second of work. Past it, the other waits of a batch are not explained. */
#define MAX_STEPS 3000000

#define TOO_FAST "the lock changed hands too fast to follow; narrow the target, or use -Y or -L"
#define NO_RECORD "there was no room to record what it did"

struct hop {
	struct link link;
	const struct wait *wait;
};

struct walk {
	struct chains *chains;
	struct window *window;
	struct hop path[MAX_DEPTH];
	size_t depth;
	struct finding part;
	struct map pieces; /* of the holders' waits, by their threads and begins */
	u64 steps;
	bool is_dry; /* it only makes the requests that the real walk will need answered */
	struct timeline *timeline; /* if the present wait is long enough for it */
	u64 look, look_ns; /* the one that is being explained, and the time that it stands for */
};

static inline u64 overlap(u64 begin, u64 end, u64 from, u64 until)
{
	return MIN(end, until) > MAX(begin, from) ? MIN(end, until) - MAX(begin, from) : 0;
}

/* Adds so much of the first wait to the finding that has the present path, and that cause. */
void walk__conclude_with(struct walk *w, u64 ns, struct cause cause, struct basis basis);
void walk__conclude(struct walk *w, u64 ns, struct cause cause);
void walk__give_up(struct walk *w, u64 ns, const char *reason);

/* Each of these concludes all of that stretch. The thread is that of the path's last link. */
void walk__explain_holder(struct walk *w, const struct piece *piece, u64 from, u64 until);
void walk__explain_activity(struct walk *w, u32 id, u64 from, u64 until);
void walk__explain_wakeup(struct walk *w, u32 id, u64 from, u64 until);

void walk__name_holder(struct walk *w, const char *comm);

#endif
