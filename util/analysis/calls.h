/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For how long a thread has worked on the answer that a holder waits for.
 *
 * The callee is the thread that sent the answer, or the only one that could. But it need not have
 * had the request all along. A thread that waits for work has none, so it is charged only from the
 * end of its last such rest. The time before that stays the caller's own sleep.
 *
 *   holder   ├──────────────── recv ────────────────┤
 *   callee   ─ other work ─┼─ rests ─┼─ runs ─ waits ┤ sends
 *                                    └─── the call ──┘
 */
#ifndef PERF_LOCKS_ANALYSIS_CALLS_H
#define PERF_LOCKS_ANALYSIS_CALLS_H

#include "event/window.h"

/* A sleep for an answer. */
struct awaited_answer {
	struct call_of_thread call;
	struct thread caller;
	struct place place;
	const char *object;
	u64 begin, end;
	bool is_open;
};

/* Since when the callee is proved to have worked on it, at the earliest @from; else its end. */
u64 awaited_answer__proved_from(const struct awaited_answer *answer, struct window *window,
				u64 from);
/* As a link of a chain has it. */
struct wait awaited_answer__wait(const struct awaited_answer *answer);

#endif
