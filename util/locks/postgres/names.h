/* SPDX-License-Identifier: GPL-2.0 */
/*
 * PostgreSQL's own names for its locks. The numbers differ by major version, so the names are read
 * from the server's memory, and never guessed.
 */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_NAMES_H
#define PERF_LOCKS_LOCKS_POSTGRES_NAMES_H

#include "symbol/process.h"

/* Addresses are the binary's own; 0 for what was not found. */
struct pg_names {
	struct binary *binary;
	u64 individual,
		nr_individual; /* before PostgreSQL 17, the first tranches have a table apart */
	u64 builtin, first_extension;
	u64 extensions, nr_extensions; /* variables of each backend */
	u64 lock_tags, nr_lock_tags;
	struct map known;
};

/* A server process whose memory can be read. */
struct pg_reader {
	pid_t pid;
	u64 bias;
};

void pg_names__init(struct pg_names *names, struct binary *binary);
void pg_names__release(struct pg_names *names);
/* Reads all that does not depend on the backend now, in case the server is gone later. */
void pg_names__preload(struct pg_names *names, struct pg_reader reader);
/* Extensions get their numbers at start-up, so those are known by @cluster. */
void pg_names__learn_tranche(struct pg_names *names, u32 cluster, u32 tranche, const char *name);

/* All interned; these two give NULL if the name cannot be read. */
const char *pg_names__tranche(struct pg_names *names, struct pg_reader reader, u32 cluster,
			      u32 tranche);
const char *pg_names__lock_tag(struct pg_names *names, struct pg_reader reader, u32 type);
const char *pg_lock_mode_name(u32 mode);
/* As pg_stat_activity's backend_type, from the process's title. */
const char *pg_backend_kind(const char *title);

#endif
