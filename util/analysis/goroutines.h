/* SPDX-License-Identifier: GPL-2.0 */
/* What a goroutine did while it held a lock. */
#ifndef PERF_LOCKS_ANALYSIS_GOROUTINES_H
#define PERF_LOCKS_ANALYSIS_GOROUTINES_H

#include "analysis/findings.h"

struct goroutine_part {
	u64 ns;
	struct cause cause;
	struct basis basis;
	struct call_of_thread call;
	u64 first_look; /* that met it */
};

typedef VEC(struct goroutine_part) goroutine_part_vec;

/*
 * Appends parts that add up to that stretch, and returns how many looks it went through. Their
 * samples last until the next call on the window.
 */
size_t goroutine__explain(struct window *window, u32 pid, u32 id, u64 from, u64 until,
			  goroutine_part_vec *parts);

#endif
