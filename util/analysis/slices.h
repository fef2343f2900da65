/* SPDX-License-Identifier: GPL-2.0 */
/* Puts what the analysis meets on a timeline. Each of these does nothing for NULL. */
#ifndef PERF_LOCKS_ANALYSIS_SLICES_H
#define PERF_LOCKS_ANALYSIS_SLICES_H

#include "analysis/holders.h"
#include "model/timeline.h"

/* The whole wait, with its hand-over and its own wake-up. */
void slices__add_wait(struct timeline *timeline, const struct wait *wait, const struct link *link,
		      const piece_vec *pieces);
/* The holder of @link, from @from to @until. */
void slices__add_hold(struct timeline *timeline, u32 id, const struct link *link, u64 from,
		      u64 until);
void slices__add_cycle(struct timeline *timeline, struct window *window, struct thread thread,
		       const struct cycle *cycle, u64 from, u64 until);

#endif
