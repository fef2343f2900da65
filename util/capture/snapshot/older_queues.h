/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who holds a lock whose waiters are older than the trace.
 *
 * No probe has such waits, so none reports the releases that end them. But these waiters are the
 * first in the lock's queue, so each release wakes one of them, and their wake-ups are the
 * hand-overs:
 *
 *   A ──hold──┐
 *   B  wait   └ ──hold──┐           C's wait: first A's, as the snapshot says,
 *   C  wait             └ ──hold    and then B's, which woke it
 *
 * A queue may also have waiters that are not traced, or serve the newest first. So a thread that
 * lets go is blamed only if the hand-over before was to it, or from it. Else that stretch is
 * unknown. Where another thread than the releaser wakes the waiter, as from Ruby 3.3 on, the
 * releaser is taken to be the waiter that was woken before.
 *
 * Limits:
 * - A wait that fails has no holder from the last hand-over on.
 * - A lock with over 300 such waiters is followed through fewer hand-overs than it has waiters.
 */
#ifndef PERF_LOCKS_CAPTURE_SNAPSHOT_OLDER_QUEUES_H
#define PERF_LOCKS_CAPTURE_SNAPSHOT_OLDER_QUEUES_H

#include "event/snapshot_wait.h"

struct older_queue;

struct hand_over {
	struct older_queue *queue;
	struct thread from, to; /* the first has id 0 if the release was not seen */
	u64 woken, resumed;
};

typedef VEC(struct hand_over) hand_over_vec;

/* All zeros is an empty one. */
struct older_queues {
	struct map by_lock;
};

/* Returns the queue of the thread's lock, and in @lock the id of the facts about its wait. */
struct older_queue *older_queues__join(struct older_queues *queues,
				       const struct thread_snapshot *waiter, struct thread holder,
				       u64 *lock);
/* Makes facts of them. Each is later than those of the calls before. */
void hand_overs__report(hand_over_vec *hand_overs, struct window *window);
/* Whether the lock has changed hands, and is still followed. */
bool older_queue__has_moved(const struct older_queue *queue);
/* The holder since the last hand-over, as a snapshot has found it. */
void older_queue__see_holder(struct older_queue *queue, struct window *window,
			     struct thread holder);
void older_queues__release(struct older_queues *queues);

#endif
