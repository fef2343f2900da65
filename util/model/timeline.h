/* SPDX-License-Identifier: GPL-2.0 */
/* What happened when: the longest waits of a run, and what their holders did meanwhile. */
#ifndef PERF_LOCKS_MODEL_TIMELINE_H
#define PERF_LOCKS_MODEL_TIMELINE_H

#include "base/vec.h"
#include "model/finding.h"

/* Of each kind. The longest are kept. */
#define MAX_SLICES 1024

enum slice_kind {
	SLICE_WAIT,
	SLICE_HOLD,	/* only for as long as another thread waited */
	SLICE_ACTIVITY, /* of a holder, or of a waiter that has been woken */
	NR_SLICE_KINDS,
};

extern const char *const slice_names[NR_SLICE_KINDS];

struct slice {
	u64 begin, end;
	u32 track; /* tells the threads apart, also those that have no id to show */
	struct party thread;
	/* Of a wait or a hold. A wait that got its lock has the last holder here. */
	struct link link;
	u32 holder_track;
	u64 released; /* by that holder */
	bool is_unfinished;
	/* Of an activity. */
	enum cause_kind cause;
	const char *object;
};

struct slices {
	VEC(struct slice) all;
	u64 cut_ns; /* slices up to this length may have been left out */
};

/* All zeros is an empty one. */
struct timeline {
	struct slices of[NR_SLICE_KINDS];
	u64 epoch; /* added to a slice's times, it gives the nanoseconds since 1970 */
};

#define timeline__for_each(timeline, kind, slice)                     \
	for (enum slice_kind kind = 0; kind < NR_SLICE_KINDS; kind++) \
		vec__for_each(slice, &(timeline)->of[kind].all)

/* Slices may come in any order, in parts, and many times over. */
void timeline__add(struct timeline *timeline, enum slice_kind kind, const struct slice *slice);
/* Joins the parts, and leaves each kind within its limit, in the order of tracks and of time. */
void timeline__settle(struct timeline *timeline);
/* Makes *@into if it is NULL, and settles it. */
void timeline__merge(struct timeline **into, const struct timeline *from);
/* What to say of the slices that are left out, which the caller frees; or NULL. */
char *timeline__note(const struct timeline *timeline);
void timeline__free(struct timeline *timeline);

#endif
