/* SPDX-License-Identifier: GPL-2.0 */
/* What pg_stat_activity would say of a backend. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_ACTIVITY_H
#define PERF_LOCKS_LOCKS_POSTGRES_ACTIVITY_H

#include "locks/postgres/server.h"
#include "model/finding.h"

/* All zeros where nothing is known. */
struct pg_activity {
	const char *state, *query, *client; /* interned */
	u64 transaction_start;		    /* as now_ns() counts; 0 outside a transaction */
	u64 state_start;
	/* The statement is read only when it is asked for. */
	u64 entry, query_at;
	u32 nr_changes;
};

void pg_activity__read(struct pg_activity *activity, const struct pg_server *server, u32 pid);
void pg_activity__read_query(struct pg_activity *activity, const struct pg_server *server, u32 pid);
void pg_activity__describe(struct pg_activity *activity, const struct pg_server *server, u32 pid,
			   struct backend *backend);

#endif
