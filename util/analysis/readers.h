/* SPDX-License-Identifier: GPL-2.0 */
/* Which of the readers of a lock kept a writer out. */
#ifndef PERF_LOCKS_ANALYSIS_READERS_H
#define PERF_LOCKS_ANALYSIS_READERS_H

#include "analysis/holders.h"

/* All zeros is an empty one. */
struct readers {
	struct map locks; /* what has been learned of each, the least lately used first */
};

/* Cuts up those of @pieces, from holders__cut(), whose holder was not inside all along. */
void readers__refine(struct readers *readers, struct window *window, const struct wait *wait,
		     piece_vec *pieces);
void readers__release(struct readers *readers);

#endif
