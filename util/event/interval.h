/* SPDX-License-Identifier: GPL-2.0 */
/* What sources report of single waits, and of the locks that those were for. */
#ifndef PERF_LOCKS_EVENT_INTERVAL_H
#define PERF_LOCKS_EVENT_INTERVAL_H

#include "bpf_skel/common/stream_data.h"
#include "event/history.h"
#include "model/profile.h"

struct thread {
	const char *comm; /* interned; NULL if it is not known */
	u32 pid;
	u32 id; /* see visible_id(); 0 for nobody */
};

/* One step of a lock from thread to thread. The stamp's kind is an enum fact_kind. */
struct fact {
	struct stamp stamp;
	struct thread other;
	const struct stack *stack; /* of a release; or where the owner has taken the lock */
	u32 waiter;
};

/* What the facts about a kind of lock can be trusted to say. */
enum lock_trait {
	NAMES_OWNER = 1 << 0, /* the other thread of FACT_BLOCKED holds the lock */
	/* It has one holder at a time, and a waiter that is woken takes it or blocks again. */
	PASSES_TO_WOKEN = 1 << 1,
	ENDS_ACQUIRED = 1 << 2,	   /* a wait that does not fail ends with the lock in hand */
	ENDS_ALONE = 1 << 3,	   /* and then no other thread has it */
	STAYS_QUEUED = 1 << 4,	   /* a waiter marks the lock as wanted even while it is awake */
	READERS_OVERTAKE = 1 << 5, /* new readers may come in while this waiter waits */
	IS_PRIVATE = 1 << 6,	   /* only threads of the waiter's process can hold it */
	ONLY_SPINS = 1 << 7,
	IS_UNEXPLAINED = 1 << 8,    /* it may be no lock at all */
	SHOWS_EVERY_TAKER = 1 << 9, /* so it is free from a release until the next fact */
	IS_POLLED = 1 << 10,	    /* no release wakes the waiter: it sleeps until its next try */
	/* Until a waiter that was woken has run, no release is seen, even if others block. */
	HIDES_RELEASES = 1 << 11,
	WAKES_STRANGERS = 1 << 12, /* a release wakes the waiters of other locks too */
	CHANGES_UNSEEN = 1 << 13,  /* a waiter that is awake may take it with no release to see */
	/* Releases tell nothing. At each look, FACT_BLOCKED has one of its holders, or nobody. */
	HAS_SEEN_HOLDERS = 1 << 14,
};

struct wait {
	u64 begin, end;
	u64 before_ns;	   /* for how long it had lasted when the trace began, or 0 */
	u64 stands_for_ns; /* if not 0, it is only a sample, of so much waiting */
	u64 woken;	   /* only if it is looks that have met it: when it last stopped sleeping */
	u64 lock;	   /* its id in the window */
	struct thread waiter;
	u32 traits; /* bits of enum lock_trait */
	enum outcome outcome;
	enum cause_kind cause; /* where no thread holds the lock: see struct snapshot_wait */
	bool is_ready;	       /* its dry run lacked nothing: see requests.c */
	bool is_counted;       /* if not, it is outside the target, and only a link in a chain */
	bool is_continued;     /* by one that looks have met, which is counted in its place */
	u64 earlier_ns;	       /* the length of the wait that this one continues */
	const char *inferred;  /* the evidence for its first holder, if that is deduced */
	/* Of the row that it belongs in, less the holder. */
	struct row_key key;
	const char *backend;
	struct longest longest;
};

typedef VEC(struct wait) wait_vec;

/* How many waits it stands for. */
static inline u64 wait__count(const struct wait *wait)
{
	u64 ns = wait->end - wait->begin ?: 1;

	return wait->woken && wait->stands_for_ns ? MAX((wait->stands_for_ns + ns / 2) / ns, 1) : 1;
}

/* Waits that found no room in the stream, or were not worth any. */
struct wait_sum {
	u64 time; /* of the latest */
	struct row_key key;
	u64 count, total, min, max; /* all lie in one bucket of a histogram */
	enum outcome outcome;
	bool are_short_spins;
	const char *comm, *backend; /* as in a row */
};

/* The id for a struct party. A goroutine keeps its own, which outputs do not show. */
static inline u32 party_id(u32 id)
{
	return is_goroutine(id) ? id : visible_id(id);
}

static inline struct party thread__party(struct thread thread)
{
	return (struct party){ .comm = thread.comm, .pid = thread.pid, .tid = party_id(thread.id) };
}

static inline struct thread party__thread(const struct party *party)
{
	return (struct thread){ party->comm, party->pid, party->tid };
}

#endif
