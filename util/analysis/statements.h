/* SPDX-License-Identifier: GPL-2.0 */
/* The statements of PostgreSQL's backends in waits that are too short to be looked at. */
#ifndef PERF_LOCKS_ANALYSIS_STATEMENTS_H
#define PERF_LOCKS_ANALYSIS_STATEMENTS_H

#include "analysis/holders.h"

/* Gives the holders' pieces their statements, where a sample tells them. */
void statements__refine(struct window *window, const struct wait *wait, piece_vec *pieces);
/* All zeros if no sample tells. */
struct backend statements__of_waiter(struct window *window, const struct wait *wait);

#endif
