/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a stack says about time that is no wait for a known lock.
 *
 * The primitive does not tell an idle worker from one that is blocked at a pool. But a runtime has
 * only a few places at which its threads wait for work, and those are listed. A sleep anywhere else
 * is in doubt, so a name that is missing here costs an all-clear, and never gives a false one.
 */
#ifndef PERF_LOCKS_RUNTIME_HINTS_H
#define PERF_LOCKS_RUNTIME_HINTS_H

#include "runtime/runtime.h"

enum hint {
	HINT_IDLE = 1 << 0,	  /* it waits for work, or for threads that are at work */
	HINT_EVENT_LOOP = 1 << 1, /* of tasks that may wait for locks without any system call */
	HINT_SPINS = 1 << 2,
	HINT_MAY_RETRY = 1 << 3,     /* a nap here may lie between two tries for a lock */
	HINT_RETRIES = 1 << 4,	     /* and by its function's name, it does */
	HINT_IN_LOOP = 1 << 5,	     /* it is under the frames of any event loop */
	HINT_WORKER = 1 << 6,	     /* see runtime__find_worker() */
	HINT_PARKS_IN_POLL = 1 << 7, /* a poll here stands for a sleep on a futex */
};

/* Whether the function of any frame is like one of the patterns. @flags are for fnmatch(). */
bool frames__match(const struct user_frame *const *frames, size_t nr, const char *const *patterns,
		   int flags);
/* Bits of enum hint. @caller and @primitive are as runtime__find_caller() gives them. */
u32 hints__of(const struct user_frame *const *frames, size_t nr, size_t caller,
	      enum primitive primitive);
/* The index in @stack of the first of @frames that is an application's, in a virtual machine; or 0.
 */
u32 hints__own_frame(const struct user_frame *const *frames, size_t nr, const struct stack *stack);

#endif
