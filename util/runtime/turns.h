/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells a lock that is made of a condition variable or a semaphore from a queue of work.
 *
 * Both sleep in the same call, and the program may have no names. But at a lock, threads take
 * turns: the one that wakes a waiter has waited there itself, and is still in the same piece of
 * work. A pool's worker is woken by a producer, which never waits there, or by a task, which
 * another worker has called through a pointer.
 *
 *   a lock    wait ← enter ← update      a pool    wait ← pop ← loop
 *             wake ← leave ← update                wake ← push ← task ←(pointer) loop
 *
 * So a place has turns once all its wake-ups come from code that is proved to pass a turn on. Where
 * that cannot be seen, the waits stay idle ones: the rule may miss a lock, but invents none.
 */
#ifndef PERF_LOCKS_RUNTIME_TURNS_H
#define PERF_LOCKS_RUNTIME_TURNS_H

#include "base/map.h"
#include "runtime/followers.h"
#include "symbol/user_stack.h"

/* All zeros is one that knows nothing. */
struct turns {
	struct map places; /* by their paths */
	struct map waits;  /* the path of each thread's latest wait at each instruction or object */
	struct followers followers; /* the reverse: locks that are queues of workers */
};

/* The paths are those of turns__path(). */
struct wake_up {
	u32 waiter, waker;
	u64 object;
	const struct stack *waiter_path, *waker_path;
};

/*
 * The first frames from the caller on, as far as they call each other directly. Each has its
 * function's start for an address. NULL if there is no caller.
 */
const struct stack *turns__path(const struct user_frame *const *frames, size_t nr, size_t caller);
void turns__add(struct turns *turns, const struct wake_up *wake_up);
bool turns__are_taken_at(const struct turns *turns, const struct stack *path);
/* Whether enough wake-ups have been seen there for the answer to stay. */
bool turns__are_settled_at(const struct turns *turns, const struct stack *path);
void turns__release(struct turns *turns);

#endif
