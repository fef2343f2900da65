/* SPDX-License-Identifier: GPL-2.0 */
/* Who held a lock at each look, for a wait that only the looks have met. */
#ifndef PERF_LOCKS_ANALYSIS_LOOKS_H
#define PERF_LOCKS_ANALYSIS_LOOKS_H

#include "analysis/holders.h"

/* As holders__cut(). Each look lies in a piece that is true of that moment. Returns their number.
 */
size_t looks__cut(struct window *window, const struct wait *wait, piece_vec *pieces);
/* The same for a wait with HAS_SEEN_HOLDERS, however it was met. */
void looks__cut_by_holders(struct window *window, const struct wait *wait, piece_vec *pieces);

#endif
