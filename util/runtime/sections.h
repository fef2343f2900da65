/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Whether a frame is inside a critical section, by the machine code of its function.
 *
 * A lock's fast path is often inlined, but its slow path is a call that lies just beside it. So a
 * frame is inside if it may have come from such a call that takes the lock, and the nearest one
 * ahead of it lets go:
 *
 *   lock ── work ── call ── unlock ── call ── (back to lock)
 *                    ▲ inside          ▲ outside: the nearest one ahead is the lock
 *
 * A call that is given the address of another static lock does not count.
 */
#ifndef PERF_LOCKS_RUNTIME_SECTIONS_H
#define PERF_LOCKS_RUNTIME_SECTIONS_H

#include "model/lock_type.h"
#include "symbol/user_stack.h"

struct sought_lock {
	struct process *process;
	const struct user_namer *namer;
	enum lock_kind kind;
	u64 addr, size; /* its code may be given any address within that */
};

enum section {
	IN_NO_SECTION,
	IN_SECTION_OF_ITS_KIND, /* the code does not tell of which lock */
	IN_SECTION_OF_LOCK,
};

/* @ip is the frame's return address. */
enum section section__at(const struct sought_lock *lock, u64 ip);

#endif
