/* SPDX-License-Identifier: GPL-2.0 */
/* A perf.data as a series of events in the order of time. */
#ifndef PERF_LOCKS_INPUT_PERFDATA_RECORDING_H
#define PERF_LOCKS_INPUT_PERFDATA_RECORDING_H

#include "input/perfdata/order.h"
#include "input/perfdata/records.h"

/* The kernel's part of a call chain. Each distinct one is kept once. */
struct raw_stack {
	const u64 *ips;
	size_t nr;
	/* For the listener's use; zero at first. */
	const struct stack *named;
	bool is_named, has_caller;
};

/* Only lockdep's events show more than the waiting. */
enum lock_state {
	LOCK_WANTED,
	LOCK_CONTENDED,
	LOCK_HELD,
};

struct begun_wait {
	u64 lock, begin, cgroup;
	struct raw_stack *stack;
	u32 flags;
	bool is_target;
	enum lock_state state;
	const char *name; /* if the events give one */
};

struct recorded_thread {
	u32 pid, tid;
	const char *comm; /* NULL if the file does not say */
	bool is_target;
	VEC(struct begun_wait) waits; /* for the listener's use */
};

struct recording;

/* Gets each sample, and each thread's exit. */
typedef int recording_listener(struct recording *recording, const struct queued_event *event,
			       struct recorded_thread *thread);

struct recording {
	const struct replay *replay;
	recording_listener *listener;
	struct header header;
	struct records records;
	struct order order;
	struct map threads; /* by id */
	struct map stacks;
	struct map cgroups;		/* id to path */
	struct kernel_symbols *symbols; /* from the first sample on, if the view needs them */
	bool checked;			/* the header, once all of it has come */
	bool by_lockdep;		/* its events are the ones to go by */
	u64 lost_records, bad_samples;
};

/* Reads all of @in. recording__release() follows either way. */
int recording__read(struct recording *recording, struct input *in, const struct replay *replay,
		    recording_listener *listener);
void recording__release(struct recording *recording);
/* How many samples the recorder lost, and how many of those ended a wait, as near as is known. */
u64 recording__lost_samples(const struct recording *recording, u64 *ends);
/* Sentences on what is wrong with the file. */
void recording__notes(const struct recording *recording, struct profile *into);

/* Pairs a recording's events into profiles. */
int perfdata__replay(struct input *in, const struct replay *replay);

#endif
