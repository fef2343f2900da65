/* SPDX-License-Identifier: GPL-2.0 */
/* Tells the window who is in the way of a server's long waits. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_WATCHER_H
#define PERF_LOCKS_LOCKS_POSTGRES_WATCHER_H

#include "event/window.h"
#include "locks/postgres/server.h"

/* All zeros is a new one. */
struct pg_watcher {
	u64 next_look;
	const char *problem; /* the latest that there was: see struct pg_queues */
};

/* Takes a look if it is time for one. */
void pg_watcher__poll(struct pg_watcher *watcher, struct pg_servers *all, pid_t postmaster,
		      struct window *window);

#endif
