/* SPDX-License-Identifier: GPL-2.0 */
/* The waits of a snapshot, as intervals. */
#ifndef PERF_LOCKS_TRACE_STANDING_H
#define PERF_LOCKS_TRACE_STANDING_H

#include "model/blocked.h"
#include "trace/window.h"

/* That stretch of the thread's wait, as an unfinished one whose lock has no other waiter. */
struct wait standing_wait__interval(const struct thread_snapshot *thread, u64 begin, u64 end);
/* Says who has the lock at the begin of such a wait, unless that has been said. */
void window__add_owner(struct window *window, const struct wait *wait, struct thread owner);

#endif
