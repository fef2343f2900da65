/* SPDX-License-Identifier: GPL-2.0 */
/* Where the probes go in a PostgreSQL binary, and which of its frames only lock. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_PROBES_H
#define PERF_LOCKS_LOCKS_POSTGRES_PROBES_H

#include "bpf_skel/postgres/postgres_data.h"
#include "capture/user/user.h"

/* Fails, saying why, if this is no server that we can trace. */
int pg_probes__find_variables(struct binary *binary, const char *label,
			      struct postgres_variables *variables);
/* Whether the file has USDT probes, and they are the way that is open to us. */
bool pg_probes__use_usdt(struct binary *binary);
/*
 * PostgreSQL 17 alone sends a try-lock that finds a conflict past the wait probes and into
 * ProcSleep(), with a third argument that says not to wait. So there the begin of a wait is taken
 * from that call, even if the build has USDT probes.
 */
bool pg_probes__tries_in_sleep(struct binary *binary);
/* From version 19 on, the locks on the contents of buffers are no LWLocks. */
bool pg_probes__buffers_lock_apart(struct binary *binary);
/* Whether they are none, and we do not know what they are instead. */
bool pg_probes__miss_buffer_locks(struct binary *binary);
/* The uprobes that @capture needs, beside the USDT probes or in place of them. */
int pg_probes__find_sites(struct binary *binary, const char *label, bool by_usdt, u32 capture,
			  struct probe_sites *sites);

/* Fails, saying why, unless all that a trace of waits needs can be found. */
int pg_probes__check(struct binary *binary, const char *label);

#define PG_LOCKING_FRAMES 8

bool pg_probes__is_locking(const struct user_frame *frame);
size_t pg_probes__find_caller(const struct user_frame *const *frames, size_t nr, int *kind);
/* The stack of a sleeping waiter from its caller on, as a probe would have it. */
const struct stack *pg_probes__from_caller(const struct stack *sleep, bool is_lwlock);
/* Whether this code wakes others because it leaves or reorders their queue. */
bool pg_probes__wakes_as_waiter(const struct stack *release);

#endif
