/* SPDX-License-Identifier: GPL-2.0 */
/* Whether what a thread does is understood. Traces and snapshots both decide it here. */
#ifndef PERF_LOCKS_CAPTURE_SCHED_DOING_H
#define PERF_LOCKS_CAPTURE_SCHED_DOING_H

#include "model/time_group.h"
#include "runtime/hints.h"

/* What is known of a thread at one moment. */
struct evidence {
	enum activity activity;
	int call; /* the number of its system call, or -1 */
	const struct stack *stack;
	enum primitive primitive;
	u32 hints, own_frame; /* see runtime/hints.h */
	bool polls_one_file;  /* which is not known */
	bool runs_no_program;
	u64 slept_ns; /* so far; 0 if that is not known */
	bool has_ended;
};

/* Corrects what the kernel tells of a sleep in that call by its stack's hints. */
enum activity doing__activity(enum activity activity, int call, u32 hints);
struct doing doing__of(const struct evidence *evidence);
/* Of one that is parked, by all the frames of its stack. */
struct doing doing__of_goroutine(const struct user_frame *const *frames, size_t nr);

#endif
