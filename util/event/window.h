/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The recent past: what happened to each lock, what each thread did, and the waits that are still
 * to be explained.
 *
 * Sources add to it in any order, and the analysis reads it in order of time. Its memory is
 * bounded. Wherever facts are missing, because the kernel dropped them or the window gave them up,
 * it says so: silence always means that nothing happened.
 */
#ifndef PERF_LOCKS_EVENT_WINDOW_H
#define PERF_LOCKS_EVENT_WINDOW_H

#include "event/budget.h"
#include "event/cycle.h"
#include "event/histories.h"
#include "event/pressure.h"

#define WINDOW_BYTES (32 << 20)

struct past_wait {
	struct stamp stamp; /* its end */
	struct wait wait;
};

/*
 * Who was seen in the way of a wait, at each look from the first to the stamp's time. The stamp's
 * kind is CAUSE_UNKNOWN, or the cause if the blocker is no thread.
 */
struct blocking {
	struct stamp stamp;
	u64 first;
	u64 wait_id; /* the source's own, which tells the waiter's waits apart */
	const char *object;
	struct backend waiter;
	struct party blocker;
	u64 since; /* the blocker has had its state and statement from then on */
};

/* A backend has run that statement from @since until the stamp's time, at least. */
struct statement_sample {
	struct stamp stamp;
	u64 since;
	const char *query;
};

struct window {
	struct histories locks; /* of struct fact */
	wait_vec waits;
	struct budget budget; /* for how much the sources put in */

	/* The rest is filled only where causes are asked for. These are by thread. */
	struct histories cycles, samples, past_waits, blockings, statements;
	struct histories looks, goroutines; /* see goroutines.h */
	VEC(struct wait_sum) sums;
	struct pressure pressure;
	u64_vec to_follow; /* processes, for the source of cycles to take */
	/* Of a source of cycles that dozes: it records until the first, and has since the
	 * second. That is all ones while it does not. */
	u64 cycles_until, cycles_since;
	/* Optional: fills @present, and then adds all records that have come by now. */
	void (*peek)(struct window *window, u32 id, struct present *present);
	/* Optional. */
	const struct container *(*find_container)(u32 pid);
	u32 own_pid; /* the profiler's; or 0 */
	u64 expired_at;
	struct map presents; /* since the last trim */
};

/* The facts of one lock between two times, both included. They last until the window is changed. */
struct fact_range {
	const struct fact *at, *end;
	u64 cut_at; /* up to this time, the window has given facts up */
};

struct blocking_range {
	const struct blocking *at, *end;
	u64 cut_at;
};

struct sample_range {
	const struct cpu_sample *at, *end;
};

/* @max_bytes is for the locks. The threads get half as much again. */
void window__init(struct window *window, size_t max_bytes);
bool window__is_paused(const struct window *window);
/* One id for each lock of each source, from the source's own. */
u64 window__lock_id(enum lock_source source, u64 id);
void window__add_fact(struct window *window, u64 lock, const struct fact *fact);
/* The latest fact of the lock that went missing so far did so at @time; 0 for never. */
void window__add_loss(struct window *window, u64 lock, u64 time);
void window__add_wait(struct window *window, const struct wait *wait);
/* Those that have ended by then, which the caller frees. */
wait_vec window__take_waits(struct window *window, u64 until);
struct fact_range window__facts(struct window *window, u64 lock, u64 from, u64 until);
/* Whether the lock named no owner when the waiter blocked, as it does not while readers hold it. */
bool window__met_readers(struct window *window, const struct wait *wait);
/* Asks for the stacks and waits of a process from now on, wherever the target is. */
void window__follow(struct window *window, u32 pid);
/* Gives up what is older than that time. It does so only now and then. */
void window__expire(struct window *window, u64 time);
/* Gets back under the limit on memory. */
void window__trim(struct window *window);
void window__release(struct window *window);

/* threads.c */
void window__add_cycle(struct window *window, u32 id, const struct cycle *cycle);
void window__add_sample(struct window *window, u32 id, const struct cpu_sample *sample);
void window__add_past_wait(struct window *window, const struct wait *wait);
/* In order of time. One that says nothing new makes the one before last longer. */
void window__add_blocking(struct window *window, u32 id, const struct blocking *blocking);
/* These last until the next call on the window. The first is NULL if there is none. */
struct blocking *window__last_blocking(struct window *window, u32 id);
struct blocking_range window__blockings(struct window *window, u32 id, u64 from, u64 until);
void window__add_statement(struct window *window, u32 id, const struct statement_sample *sample);
/* The thread's first at @time or later; all zeros if there is none. */
struct statement_sample window__statement_from(struct window *window, u32 id, u64 time);
/* The wait that the thread is in just now, if any. It brings no other news. */
bool window__open_wait(struct window *window, u32 id, struct wait *wait);
/* The thread's first cycle that ends after @time. If records are missing, it begins later. */
bool window__cycle_after(struct window *window, u32 id, u64 time, struct cycle *cycle);
/* The same of those that have ended, or NULL. It lasts until the next call on the window. */
const struct cycle *window__past_cycle(struct window *window, u32 id, u64 time);
/* From @from up to just before @until. They last until the next call on the window. */
struct sample_range window__samples(struct window *window, u32 id, u64 from, u64 until);
/*
 * Replaces @waits by the thread's waits that reach into that stretch, by their begins. Returns the
 * time up to which some may have been given up for room.
 */
u64 window__waits_of(struct window *window, u32 id, u64 from, u64 until, bool with_open,
		     wait_vec *waits);

#endif
