/* SPDX-License-Identifier: GPL-2.0 */
/* The stack of a thread that is off its CPU, read from outside: for looks and snapshots alike. */
#ifndef PERF_LOCKS_CAPTURE_USER_SLEEPER_H
#define PERF_LOCKS_CAPTURE_USER_SLEEPER_H

#include "bpf_skel/common/task_data.h"
#include "capture/user/unwinder.h"

/* A copy of a part of a stack. One serves the frames of most. */
struct stack_part {
	u64 addr;
	size_t size;
	bool is_torn; /* its thread may have run before the copy was made */
	char bytes[4096];
};

struct sleeper_stack {
	struct process *process;
	struct named_stack named;  /* with what it is parked for, if it is in a futex call */
	const struct stack *whole; /* with the frames of the locking code */
	bool is_new;		   /* no thread has been found with these frames before */
	bool is_of_copy;	   /* nothing but the copy was read */
};

/* Of a sleep on a futex: CALL_ON_THREAD or CALL_ON_FUTURE, interned; or NULL. */
const char *sleeper__awaited_task(const struct named_stack *stack);
void stack_part__copy(struct stack_part *part, u32 tid, u64 addr);
/* The thread's process in its present era; NULL if it runs no program. */
struct process *unwinder__process_of(struct unwinder *u, const struct task_record *record);
/* Whether to read the thread's memory now would be to hang with it. */
bool unwinder__is_locked(struct unwinder *u, const struct task_record *record);
/*
 * @top is a copy that was made earlier, or NULL. On failure the stack is all zeros, and the result
 * is a note that tells why, if there is anything to tell.
 */
const char *unwinder__read_sleeper(struct unwinder *u, const struct task_record *record,
				   const struct stack_part *top, struct sleeper_stack *out);

#endif
