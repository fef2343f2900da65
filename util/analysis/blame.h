/* SPDX-License-Identifier: GPL-2.0 */
/* Counts waits in the rows of those who held the lock meanwhile. */
#ifndef PERF_LOCKS_ANALYSIS_BLAME_H
#define PERF_LOCKS_ANALYSIS_BLAME_H

#include "analysis/holders.h"

/* Adds a wait to one row for each holder in @pieces, which it uses up. */
void blame__add_wait(struct profile *profile, const struct wait *wait, piece_vec *pieces);
/* Adds a wait to its row, whoever held the lock. */
void blame__add_whole_wait(struct profile *profile, const struct wait *wait);
void blame__add_sum(struct profile *profile, const struct wait_sum *sum);
/* Adds each by its holders or whole, as the profile has holders or not. */
void blame__add_waits(struct profile *profile, struct window *window, const wait_vec *waits);
/* Takes the waits that ended by @until out of the window, whose facts are all in up to then. */
void blame__settle(struct window *window, u64 until, struct profile *into);

#endif
