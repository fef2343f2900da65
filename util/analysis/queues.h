/* SPDX-License-Identifier: GPL-2.0 */
/* Waits for locks whose queues can be looked at, as PostgreSQL's can. */
#ifndef PERF_LOCKS_ANALYSIS_QUEUES_H
#define PERF_LOCKS_ANALYSIS_QUEUES_H

#include "analysis/holders.h"

/* Corrects the pieces of holders__cut() by who was seen in the way of the wait. */
void queues__refine(struct window *window, const struct wait *wait, piece_vec *pieces);
/* The latest look at the wait; all zeros if there was none. */
struct blocking queues__last_look(struct window *window, const struct wait *wait);

#endif
