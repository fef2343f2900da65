/* SPDX-License-Identifier: GPL-2.0 */
/* What differs in the memory of PostgreSQL's major versions. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_LAYOUT_H
#define PERF_LOCKS_LOCKS_POSTGRES_LAYOUT_H

#include "symbol/binary.h"

#define PG_KNOWN_VERSIONS "14 to 19"
#define PG_MAX_PROC_BYTES 896

struct pg_layout {
	u32 major;
	u32 size; /* of PGPROC; the offsets of its members follow */
	u32 pid, latch_owner, wait_event, wait_status;
	u32 wait_lock, wait_link;
	u32 wait_request; /* its PROCLOCK, and then the mode and the start */
	u32 wait_flags;	  /* lwWaiting and lwWaitMode; 0 where a search finds them */
	bool has_starting_state;
};

/* NULL if the version is none that we know. */
const struct pg_layout *pg_layout__of(struct binary *binary);

#endif
