/* SPDX-License-Identifier: GPL-2.0 */
/* The native frames of a sleeper, with the values that each keeps: for the evidence in owners.c. */
#ifndef PERF_LOCKS_CAPTURE_SNAPSHOT_FRAMES_H
#define PERF_LOCKS_CAPTURE_SNAPSHOT_FRAMES_H

#include "bpf_skel/common/task_data.h"
#include "symbol/user_stack.h"

struct live_frame {
	const struct user_frame *code;
	u64 ip, sp, base;
	u64 saved[MAX_SAVED_REGS]; /* the registers that calls keep; 0 where one is not known */
};

typedef VEC(struct live_frame) live_frame_vec;

struct live_stack {
	const struct task_record *task;
	live_frame_vec frames; /* the innermost first */
};

/* The caller frees its frames. */
struct live_stack live_stack__read(struct process *process, const struct user_namer *namer,
				   const struct task_record *task);
/* Appends those that it has in registers, or in Go as its first argument. */
void live_stack__pointers(const struct live_stack *stack, const struct live_frame *frame,
			  u64_vec *values);
/* Appends those that it has in its part of the stack. */
void live_stack__locals(const struct live_stack *stack, const struct live_frame *frame,
			u64_vec *values);

#endif
