/* SPDX-License-Identifier: GPL-2.0 */
/* Who is waiting just now. */
#ifndef PERF_LOCKS_EVENT_PRESSURE_H
#define PERF_LOCKS_EVENT_PRESSURE_H

#include "base/map.h"
#include "base/vec.h"

/* All zeros is one at the start of a trace. */
struct pressure {
	struct map threads; /* when each last blocked, and last ended a wait */
};

/* It may be out of date, if the record of its wait's end was lost. */
struct blocked {
	u32 id;
	u64 since;
};

typedef VEC(struct blocked) blocked_vec;

/* These two may come in any order. */
void pressure__block(struct pressure *pressure, u32 id, u64 time);
void pressure__end_wait(struct pressure *pressure, u32 id, u64 time);
/* Appends the threads that have been blocked for at least @age. */
void pressure__list(const struct pressure *pressure, u64 now, u64 age, blocked_vec *blocked);
/* Forgets the threads whose waits ended a while ago. */
void pressure__prune(struct pressure *pressure, u64 now);
void pressure__release(struct pressure *pressure);

#endif
