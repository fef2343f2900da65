/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A new waiter behind those that are older than the trace may not see the lock pass among them. But
 * the next holder that it does see stood in the same queue, and that one's wait has the holders.
 * So that thread becomes a link, which a chain passes through.
 */
#ifndef PERF_LOCKS_ANALYSIS_OLDER_WAITS_H
#define PERF_LOCKS_ANALYSIS_OLDER_WAITS_H

#include "analysis/holders.h"

void older_waits__refine(struct window *window, const struct wait *wait, piece_vec *pieces);

#endif
