/* SPDX-License-Identifier: GPL-2.0 */
/* The threads of a machine at one moment, and which waits for which. */
#ifndef PERF_LOCKS_MODEL_BLOCKED_H
#define PERF_LOCKS_MODEL_BLOCKED_H

#include "model/profile.h"
#include "model/verdict.h"

enum wait_flag {
	WAIT_HAS_TIMEOUT = 1 << 0,
	WAIT_IS_IDLE = 1 << 1,	      /* or not known to be for a lock */
	WAIT_IS_PRIVATE = 1 << 2,     /* only a thread of the waiter's process can hold the lock */
	WAIT_SPANS_SLEEPS = 1 << 3,   /* it goes on when its thread wakes and sleeps again */
	WAIT_IS_UNEXPLAINED = 1 << 4, /* in the kernel, on nothing that we know */
	WAIT_IS_FOR_IO = 1 << 5,      /* that is in flight: its thread is the end of a chain */
	WAIT_HIDES_RELEASE = 1 << 6,  /* who ends it need not have held the lock all along */
	WAIT_IS_ENDLESS = 1 << 7,     /* all that could end it are in such waits too */
	WAIT_NEEDS_LOOKS = 1 << 8, /* in a trace, only those tell its holders, however old it is */
};

/* What a thread is in the middle of waiting for. */
struct snapshot_wait {
	struct row_key key;   /* of the lock alone. Its type is NULL if there is no such wait */
	u64 since;	      /* at the latest, on the monotonic clock */
	u64 stream_lock;      /* if not 0, its live source tells of all its holders, by this id */
	const char *inferred; /* see struct link */
	u32 holder;	      /* a thread's id; 0 if unknown */
	u16 flags;
	u16 cause; /* enum cause_kind, where no thread holds the lock; else CAUSE_UNKNOWN */
};

struct thread_snapshot {
	struct party party; /* who it is, and where it sleeps */
	char state;	    /* as in ps */
	bool is_target;
	bool is_wanted; /* it is in the target, or holds up one that is wanted */
	bool is_steady; /* it has been in this wait, or this sleep, since the look before */
	struct snapshot_wait wait;
	struct doing doing; /* only for stuck */
	u64 switches;
	u64 goroutine; /* its number, if it is one and no thread */
	u32 cycle;     /* the lowest id in the deadlock that it is part of, or 0 */
};

/* All who are in a waiter's way, where its lock tells that. Of a program's lock: who may be. */
struct blockers {
	u64_vec ids;
	size_t nr_holders; /* these come first; the rest are ahead of it in the queue */
};

struct snapshot {
	u64 time;
	VEC(struct thread_snapshot) threads;
	struct map by_tid;   /* to the index in threads */
	struct map blockers; /* by the waiter's id */
	str_vec notes;	     /* what could not be seen; interned */
};

/* It may move the threads that are there. */
struct thread_snapshot *snapshot__add(struct snapshot *snapshot, u32 tid);
void snapshot__note(struct snapshot *snapshot, const char *note);
struct blockers *snapshot__add_blockers(struct snapshot *snapshot, u32 tid);
/* NULL where there is only the wait's holder to tell. */
const struct blockers *snapshot__blockers(const struct snapshot *snapshot, u32 tid);
void snapshot__release(struct snapshot *snapshot);

/* NULL for 0, and for a thread that is gone. */
struct thread_snapshot *snapshot__thread(const struct snapshot *snapshot, u32 tid);
/* On a lock or in the kernel, and not merely idle. */
bool thread__is_blocked(const struct thread_snapshot *thread);
/* Whether it waits for an answer. */
bool thread__is_in_call(const struct thread_snapshot *thread);
/* Whether two waits are for one lock. */
bool snapshot_wait__has_same_lock(const struct snapshot_wait *a, const struct snapshot_wait *b);
/*
 * Marks the deadlocks, and returns how many there are. The threads were read one after another, so
 * a cycle counts only if all of them are steady, and none can time out.
 */
size_t snapshot__find_deadlocks(struct snapshot *snapshot);

/* Threads that wait, in the end, for one thread, for one lock with no known holder, or in one
 * cycle. */
struct hang {
	u32 root;	 /* that thread, or the lowest of the cycle; 0 for none */
	u64_vec waiters; /* their indices in the snapshot */
	size_t nr_targets;
	bool is_endless;	      /* it is a deadlock, though it has no cycle */
	u64 wait_ns, longest_ns;      /* of those in the target */
	VEC(struct finding) findings; /* largest first; there is at least one */
};

/* The answer of "stuck". */
struct hangs {
	const struct snapshot *snapshot;
	VEC(struct hang) ranked;
	const char *target; /* in words */
	u32 pid;	    /* with -p */
	size_t nr_deadlocks;
	struct map groups; /* of the threads that are in no hang: see time_group.h */
};

enum verdict_kind hangs__verdict(const struct hangs *hangs);

void hangs__release(struct hangs *hangs);

#endif
