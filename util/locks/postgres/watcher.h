/* SPDX-License-Identifier: GPL-2.0 */
/* Tells the window who is in the way of a cluster's waits for heavyweight locks. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_WATCHER_H
#define PERF_LOCKS_LOCKS_POSTGRES_WATCHER_H

#include "base/pacer.h"
#include "event/window.h"
#include "locks/postgres/queues.h"

/* All zeros is one that has not looked yet. */
struct pg_watcher {
	struct pacer pacer;
	const char *problem; /* the latest; interned */
};

void pg_watcher__add_wait(struct pg_queues *q, struct pg_servers *all, const struct pg_wait *wait,
			  struct window *window);
/* While the probes time the waits: looks at the long ones, if it is time. */
void pg_watcher__poll(struct pg_watcher *watcher, struct pg_servers *all, pid_t postmaster,
		      struct window *window);

#endif
