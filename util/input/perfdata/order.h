/* SPDX-License-Identifier: GPL-2.0 */
/* Puts the events of all CPUs' buffers back in the order of time. */
#ifndef PERF_LOCKS_INPUT_PERFDATA_ORDER_H
#define PERF_LOCKS_INPUT_PERFDATA_ORDER_H

#include "base/vec.h"

enum queued_kind {
	QUEUED_SAMPLE,
	QUEUED_COMM,
	QUEUED_FORK,
	QUEUED_EXIT,
};

struct queued_event {
	u64 time;
	u64 lock;	    /* for a fork, the parent's thread id */
	const void *detail; /* a struct raw_stack, or an interned name */
	const char *lock_name;
	const struct event_type *type;
	u64 cgroup;
	u32 pid, tid, cpu;
	u32 value; /* flags or result */
	u32 kind;
};

struct order {
	int (*deliver)(const struct queued_event *event, void *context);
	void *context;
	VEC(struct queued_event) queue;
	u64 newest, newest_before_round;
	u64 delivered_until;
	u64 late; /* samples that came after later ones had been delivered */
};

int order__add(struct order *order, const struct queued_event *event);
/* perf has emptied every buffer once more, so nothing older than the round before can come. */
int order__end_round(struct order *order);
int order__flush(struct order *order);

#endif
