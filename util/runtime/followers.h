/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells a mutex at which idle workers queue from one that is contended.
 *
 * In many pools one worker, the leader, waits for work while it holds a mutex, and the rest wait
 * for that mutex: Rust's usual Mutex<Receiver> is one. They are all at the bottom of one function:
 *
 *   followers   lock ← worker ← start        leader   sleep ← recv ← worker ← start
 *
 * A place is one of followers if there is mostly just one leader while they wait there. Its waits
 * are then as doubtful as the leader's own, and no more.
 */
#ifndef PERF_LOCKS_RUNTIME_FOLLOWERS_H
#define PERF_LOCKS_RUNTIME_FOLLOWERS_H

#include "base/map.h"
#include "model/stack.h"

/* All zeros is one that knows nothing. */
struct followers {
	struct map leaders; /* those that may be, by thread */
	struct map places;  /* by the followers' stack */
};

struct base_sleep {
	u32 pid, tid;
	const struct stack *stack;
	u64 since, switches;
	const struct stack *path; /* see turns__path(); or NULL */
};

/* A thread sleeps on a futex, and for no lock. */
void followers__see_idler(struct followers *all, const struct base_sleep *sleep);
/* One sleeps on a mutex; after the idlers of the same look. @owner is 0 if that names none. */
void followers__see_waiter(struct followers *all, const struct base_sleep *sleep, u32 owner);
bool followers__wait_at(const struct followers *all, const struct stack *stack);
void followers__release(struct followers *all);

#endif
