/* SPDX-License-Identifier: GPL-2.0 */
/* The threads of a process at one moment, and which waits for which. */
#ifndef PERF_LOCKS_MODEL_BLOCKED_H
#define PERF_LOCKS_MODEL_BLOCKED_H

#include "base/map.h"
#include "base/vec.h"
#include "model/stack.h"

struct thread_snapshot {
	u32 tid;
	const char *comm;
	char state;	 /* as in ps */
	bool is_blocked; /* on a lock, or in the kernel; and not merely idle */
	bool has_timeout;
	/* Of what it waits for; type is NULL if that is nothing that we know. */
	const char *type, *lock;
	u64 addr;
	u32 holder; /* 0 if unknown */
	const struct stack *stack, *kernel_stack;
	u64 switches; /* to tell whether it has run since */
	u32 cycle;    /* the lowest id in the cycle that it is part of, or 0 */
};

struct snapshot {
	u32 pid;
	size_t nr_own; /* the rest are holders in other processes */
	const char
		*no_owners; /* if a thread may wait for a kernel mutex: why its holder is unknown */
	VEC(struct thread_snapshot) threads;
	struct map by_tid; /* to the index in threads */
};

/* It may move the threads that are there. */
void snapshot__add(struct snapshot *snapshot, const struct thread_snapshot *thread);
void snapshot__release(struct snapshot *snapshot);

/* NULL for 0, and for a thread that is gone. */
struct thread_snapshot *snapshot__thread(const struct snapshot *snapshot, u32 tid);
/*
 * Marks the deadlocks, and returns how many there are. The threads were read one after another, so
 * a cycle counts only if none of them has run since the snapshot @before, and none can time out.
 */
size_t snapshot__find_deadlocks(struct snapshot *snapshot, const struct snapshot *before);

#endif
