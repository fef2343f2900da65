/* SPDX-License-Identifier: GPL-2.0 */
/* Who held a lock while a thread waited for it. */
#ifndef PERF_LOCKS_ANALYSIS_HOLDERS_H
#define PERF_LOCKS_ANALYSIS_HOLDERS_H

#include "event/window.h"

/* A stretch of a wait that has one explanation. */
struct piece {
	u64 begin, end;
	enum blame blame;
	/* The holder; for BLAME_SCHEDULER, the waiter that the lock was on its way to. */
	struct thread thread;
	const struct stack
		*release; /* where the holder let go, or will; NULL if that was not seen */
	bool is_lost;	  /* it is unknown because facts are missing */
	bool is_shared;	  /* it is unknown because readers took turns */
	/* The rest is from a look at the lock's queue: see queues.c, and statements.c. */
	bool is_seen;
	enum cause_kind cause; /* where no thread holds the lock */
	struct backend backend;
};

typedef VEC(struct piece) piece_vec;

/* Replaces @pieces by those of @wait, in order. There is at least one. */
void holders__cut(struct window *window, const struct wait *wait, piece_vec *pieces);

#endif
