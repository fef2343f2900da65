/* SPDX-License-Identifier: GPL-2.0 */
/* Where the threads' time went, apart from their waits for locks: the evidence for a verdict. */
#ifndef PERF_LOCKS_MODEL_TIME_GROUP_H
#define PERF_LOCKS_MODEL_TIME_GROUP_H

#include "base/vec.h"
#include "model/finding.h"

/* Threads whose stacks begin with the same functions are one group. */
#define GROUP_FRAMES 3

/* The types of sleeps, beside those of locks. */
#define EVENT_LOOP_TYPE "event_loop"
#define TIMER_TYPE "timer"

/* What a thread does at one place in its code. It is compared as bytes. */
struct doing {
	const char *type;  /* of what it sleeps on: as for -Y, one of those above, or NULL */
	u16 activity;	   /* enum activity */
	u16 is_understood; /* it is known not to be waiting for any kind of lock */
	u32 own_frame;	   /* the index in its stack of the first frame outside of libraries */
};

struct time_group {
	struct party who; /* one of the threads, and its place */
	struct doing doing;
	const char *object; /* the file or socket that one of them waited for */
	u64 ns;
	u32 nr_threads;
	bool has_mixed_names;
	bool was_woken; /* a thread ended one of these sleeps */
};

typedef VEC(const struct time_group *) group_list;

/* The group in @groups that it belongs to; a new one is all zeros. */
struct time_group *time_groups__get(struct map *groups, const struct time_group *part);
/* Adds @part, whose threads may be the same ones as those that its group has already. */
struct time_group *time_groups__add(struct map *groups, const struct time_group *part);
/* Appends all groups to @ranked, which it sorts: largest first. */
void time_groups__rank(const struct map *groups, group_list *ranked);

#endif
