/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The recent past: what happened to each lock, and the waits that are still to be explained.
 *
 * Sources add to it in any order, and the analysis reads it in order of time. Its memory is
 * bounded. Wherever facts are missing, because the kernel dropped them or the window gave them up,
 * it says so: silence always means that nothing happened.
 */
#ifndef PERF_LOCKS_TRACE_WINDOW_H
#define PERF_LOCKS_TRACE_WINDOW_H

#include "trace/histories.h"
#include "trace/interval.h"

#define WINDOW_BYTES (32 << 20)

struct window {
	struct histories locks; /* of struct fact */
	VEC(struct wait) waits;
};

/* The facts of one lock between two times, both included. They last until the window is changed. */
struct fact_range {
	const struct fact *at, *end;
	u64 cut_at; /* up to this time, the window has given facts up */
};

void window__init(struct window *window, size_t max_bytes);
/* One id for each lock of each source, from the source's own. */
u64 window__lock_id(enum lock_source source, u64 id);
void window__add_fact(struct window *window, u64 lock, const struct fact *fact);
/* The latest fact of the lock that went missing so far did so at @time; 0 for never. */
void window__add_loss(struct window *window, u64 lock, u64 time);
void window__add_wait(struct window *window, const struct wait *wait);
struct fact_range window__facts(struct window *window, u64 lock, u64 from, u64 until);
/* Gets back under the limit on memory. */
void window__trim(struct window *window);
void window__release(struct window *window);

#endif
