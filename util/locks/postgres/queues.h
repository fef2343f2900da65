/* SPDX-License-Identifier: GPL-2.0 */
/* Who waits for which of a PostgreSQL server's locks right now, and behind whom. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_QUEUES_H
#define PERF_LOCKS_LOCKS_POSTGRES_QUEUES_H

#include "locks/postgres/objects.h"
#include "model/profile.h"

/* A backend that holds a lock, or is in its queue. */
struct pg_member {
	u64 proc, group; /* the addresses of its PGPROC, and of its parallel leader's or its own */
	u32 pid;	 /* ours; 0 for a prepared transaction */
	u32 group_pid;
	u32 modes; /* a bit for each that it holds; in the queue, for the one that it wants */
	bool is_queued, is_prepared;
};

typedef VEC(struct pg_member) pg_member_vec;

struct pg_lock {
	struct pg_tag tag;
	/* The holders, and then the queue in its order. None, if it kept changing. */
	pg_member_vec members;
};

struct pg_wait {
	u32 pid;
	const struct pg_lock *lock; /* NULL for an LWLock, and for one that has been granted */
	u32 mode, tranche;	    /* a granted one has its tag's type for a tranche */
	u64 proc;
	u64 since; /* 0 if unknown */
	u64 id;	   /* tells it from the backend's other waits */
};

/* One look. All zeros is an empty one. */
struct pg_queues {
	struct pg_server *server;
	u64 time;	       /* at which it began */
	u64 procs, nr_procs;   /* the array of PGPROC, less the prepared transactions after it */
	struct map waits;      /* of struct pg_wait, by pid */
	struct map locks;      /* by address */
	struct map activities; /* by pid */
	const char *problem;   /* why the waits may not all be there; interned */
};

/* Leaves out the waits that began after @latest, and with that all those for LWLocks; or is 0. */
void pg_queues__read(struct pg_queues *q, struct pg_server *server, u64 latest);
void pg_queues__release(struct pg_queues *q);

/* Appends those that pg_blocking_pids() would name: the holders first. */
void pg_wait__blockers(const struct pg_wait *wait, pg_member_vec *blockers);
/* The one of those that is likely to be the last to go; all zeros if there is none. */
struct pg_member pg_queues__blocker(struct pg_queues *q, const struct pg_wait *wait);
/* The type, lock and mode. */
struct row_key pg_queues__key(struct pg_queues *q, const struct pg_wait *wait);
const char *pg_queues__object(struct pg_queues *q, struct pg_servers *all,
			      const struct pg_wait *wait);
/* From now on, the memory of that backend is not read. */
void pg_queues__spare(struct pg_queues *q, u32 pid);
/* Interned, or NULL; it has had that from @since on. */
const char *pg_queues__statement(struct pg_queues *q, u32 pid, u64 *since);
/* Returns the time from which on the backend has had that state and statement. */
u64 pg_queues__describe(struct pg_queues *q, u32 pid, struct backend *backend);

#endif
