/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells a thread's rest from a wait in the middle of work, by its place.
 *
 * A thread that has nothing to do sleeps at the bottom of its loop, a few frames from its start.
 * But so do the threads of a very small program when its pool is exhausted. So the place must agree
 * with one more sign: the thread is the only one of its kind there, as a background thread is and
 * the victims of a pool are not; or the function asks for work, by its name or by its kind of call.
 */
#ifndef PERF_LOCKS_ANALYSIS_REST_H
#define PERF_LOCKS_ANALYSIS_REST_H

#include "base/map.h"

/* @parts has a struct time_group for each thread and place. It marks those at rest as understood.
 */
void rest__find(struct map *parts);

#endif
