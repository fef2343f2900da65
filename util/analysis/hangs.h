/* SPDX-License-Identifier: GPL-2.0 */
/* From a snapshot to its root blockers, and what those do. */
#ifndef PERF_LOCKS_ANALYSIS_HANGS_H
#define PERF_LOCKS_ANALYSIS_HANGS_H

#include "analysis/analysis.h"
#include "base/units.h"
#include "event/window.h"
#include "model/blocked.h"

/* On a busy machine shorter waits are common, and they end. */
#define HANG_NS (500 * NSEC_PER_MSEC)

/* Whether the thread is in the target, and in a wait that is a hang if it lasts. */
bool hangs__is_suspect(const struct thread_snapshot *thread);
/* Requests what the root blockers do: see event/requests.c. */
void hangs__request(const struct snapshot *snapshot, struct window *window, u64 begin);
/*
 * Fills the ranking, for the snapshot that @hangs has. @window has what threads did from @begin to
 * @end; for a thread of which it has nothing, the snapshot's state is gone by.
 */
void hangs__find(struct hangs *hangs, struct window *window, u64 begin, u64 end);
/* The same for a whole trace of "stuck", from @traced_from on. It marks the deadlocks first. */
void hangs__find_in(struct hangs *hangs, struct snapshot *snapshot, struct analysis *analysis,
		    u64 traced_from);

#endif
