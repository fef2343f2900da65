/* SPDX-License-Identifier: GPL-2.0 */
/* What the names of a program's own functions say of its waits, and what the user says of them. */
#ifndef PERF_LOCKS_RUNTIME_NATIVE_HOME_MADE_H
#define PERF_LOCKS_RUNTIME_NATIVE_HOME_MADE_H

#include "symbol/user_stack.h"

/* Patterns, as in the shell, for a function or for a frame as reports spell it. */
struct function_lists {
	str_vec idle, busy, wrappers;
};

enum idleness {
	IDLENESS_OF_TYPE, /* nothing is known but the type of the wait */
	IDLENESS_IDLE,
	IDLENESS_BUSY,
	IDLENESS_POSTGRES, /* the sleep inside a wait that the source "postgres" has */
};

/* For all stacks that are named from now on. The lists must last that long; NULL for none. */
void home_made__choose(const struct function_lists *lists);
/* Whether it only passes a call on to a lock. */
bool home_made__is_wrapper(const struct user_frame *frame);
/* Whether a function that sleeps on a futex, a condition or a semaphore is a part of a lock. */
bool home_made__is_lock_code(const struct user_frame *frame);
/*
 * Idle pools sleep on bare futexes too, but a mutex can be told by the value that its waiters
 * expect. That is 2 in the usual one, in C as in Rust. A counter of jobs may be 2 by chance, so the
 * value must also be a constant in the code that makes the call.
 */
bool home_made__passes_two(const struct process *process, const u64 *ips, size_t nr);
bool home_made__is_mutex(u32 call_type, bool passes_two);
/*
 * MariaDB sleeps on a bare futex only for a lock of InnoDB's. A latch has two words in eight
 * aligned bytes: on one its waiters wait for the writer, and on the other that waits for the
 * readers.
 */
bool home_made__is_latch(const struct user_frame *const *frames, size_t nr);
/* @caller is as runtime__find_caller() gives it. */
enum idleness home_made__judge(const struct user_frame *const *frames, size_t nr, size_t caller);

#endif
