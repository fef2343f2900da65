/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the holders of pools: of anything that lets in N at a time.
 *
 * A pool names no owner, and its releases mislead: quick requests give a share back a thousand
 * times while five slow reports keep the rest. So a census has the present place of each thread or
 * goroutine, and the holders are read off that. One of them is drawn at each look, which charges
 * each kind of work by how long it keeps a share.
 *
 *   A holder                 is in a function in which others wait for the pool or give back to it,
 *                            is in the pool's own library, or has got a share and not given it back
 *   A holder of an executor  is one of its workers, and busy
 *
 * The same census decides the waits that their stacks leave in doubt: see runtime/pool_use.h.
 *
 * Limits:
 * - The tables, top and serve take no looks. So they lack event loops, Go's pools, and the holders
 *   of every pool.
 * - A library may give each waiter a condition variable of its own. Its pools then go by their
 *   class, and two of one class are not told apart.
 * - A pool in C, C++ or Rust at which threads take no turns, a row lock that is made of condition
 *   variables, and a Go work queue with no buffer all sleep as idle threads do. The verdict is then
 *   cannot_tell.
 */
#ifndef PERF_LOCKS_CAPTURE_POOLS_H
#define PERF_LOCKS_CAPTURE_POOLS_H

#include "base/map.h"
#include "event/interval.h"
#include "runtime/pool_use.h"

/* All zeros is an empty one. */
struct pools {
	struct map crowds; /* the census, by process */
	struct map pools;  /* by their ids */
	u32 seed;
};

struct sighting {
	struct thread thread;
	u64 time;
	const struct stack *stack;
	const struct pool_use *use; /* may be NULL */
	bool is_running;	    /* so it is true for a moment only */
};

struct pool_state {
	u64 time;
	bool is_pool;
	bool has_leaked; /* no thread uses a share, and none has come back */
	u32 nr_waiters;
	const char *name, *mode; /* the mode has its size; each may be NULL */
	VEC(struct thread) holders;
	struct thread drawn;   /* one of them at random */
	struct thread typical; /* one at the place that most of them are at */
};

/* A process joins the census with its first stack of a language that has pools. */
void pools__see(struct pools *all, const struct sighting *sighting);
/* The thread has moved on, and it is not known where to. */
void pools__lose(struct pools *all, struct thread thread);
void pools__forget(struct pools *all, struct thread thread);
void pools__forget_process(struct pools *all, u32 pid);
/* Where it was last seen, it has waited since then. Returns the pool's id; 0 if it cannot be one.
 */
u64 pools__wait(struct pools *all, struct thread thread, const struct pool_wait *wait, u64 since);
/* A thread has ended a wait for that pool, from this place. */
void pools__wake(struct pools *all, u64 id, const struct sighting *waker);
/* It lasts until the next call for another time. @is_new tells whether this is the first. */
const struct pool_state *pools__judge(struct pools *all, u64 id, u64 time, bool *is_new);
/* Makes the key that of a wait for this pool. */
void pool_state__describe(const struct pool_state *state, struct row_key *key);
void pools__release(struct pools *all);

#endif
