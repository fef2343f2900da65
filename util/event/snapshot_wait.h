/* SPDX-License-Identifier: GPL-2.0 */
/* The waits of a snapshot, as intervals. */
#ifndef PERF_LOCKS_EVENT_SNAPSHOT_WAIT_H
#define PERF_LOCKS_EVENT_SNAPSHOT_WAIT_H

#include "event/window.h"
#include "model/blocked.h"

/* That stretch of the thread's wait, as an unfinished one whose lock has no other waiter. */
struct wait snapshot_wait__interval(const struct thread_snapshot *thread, u64 begin, u64 end);
/* Waiters of one lock get one id, where that lock can be told from others. */
u64 snapshot_wait__lock_id(const struct thread_snapshot *thread);
/* Says who has the lock at the begin of such a wait, unless that has been said. */
void window__add_owner(struct window *window, const struct wait *wait, struct thread owner);
/* The lock's holder at that time, unless it has one. */
void window__add_holder(struct window *window, u64 lock, u64 time, struct thread holder);

#endif
