/* SPDX-License-Identifier: GPL-2.0 */
/* What the goroutines of Go programs were seen to do. They have no cycles, only looks. */
#ifndef PERF_LOCKS_EVENT_GOROUTINES_H
#define PERF_LOCKS_EVENT_GOROUTINES_H

#include "event/window.h"

/* One look at all goroutines of a process, from the stamp's time on. */
struct goroutine_look {
	struct stamp stamp;
	u64 end;
	u64 period; /* the time that it stands for */
};

/* It holds for each look until the next state. The stamp's kind is an enum cause_kind. */
struct goroutine_state {
	struct stamp stamp;
	struct place place;
	u64 mark;   /* the source's own */
	u32 thread; /* if it was on one. Then that thread's cycle tells the cause */
	/* Of a park that has lasted: its connection, and who is at the other end. */
	const char *object;
	struct thread peer;
	struct call_of_thread call;
};

/* From now on, the samples of that process are kept by goroutine too. */
void window__expect_goroutines(struct window *window, u32 pid, u64 time);
bool window__has_goroutines(const struct window *window, u32 pid);
void window__add_go_look(struct window *window, u32 pid, const struct goroutine_look *look);
void window__add_goroutine(struct window *window, u32 id, const struct goroutine_state *state);
/* The first look that began at @time or later. */
bool window__go_look_from(struct window *window, u32 pid, u64 time, struct goroutine_look *look);
/* The latest state up to @time. */
bool window__goroutine_at(struct window *window, u32 id, u64 time, struct goroutine_state *state);

#endif
