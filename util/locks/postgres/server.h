/* SPDX-License-Identifier: GPL-2.0 */
/* Running PostgreSQL clusters, as they are read from outside. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_SERVER_H
#define PERF_LOCKS_LOCKS_POSTGRES_SERVER_H

#include "locks/postgres/catalog.h"
#include "locks/postgres/layout.h"
#include "locks/postgres/names.h"

#include <string.h>

struct pg_server {
	pid_t postmaster;
	u64 space;
	const char *comm; /* of all its processes */
	/* Any of its processes will do: they have the shared memory at one address. */
	struct pg_reader reader;
	const struct pg_layout *layout; /* NULL if it is none that we know */
	/* The addresses of its variables. */
	u64 proc_global, prepared_procs, my_status, query_size;
	u64 nr_buffers, buffer_descriptors, buffer_blocks;
	struct pg_names names;
	struct pg_catalog catalog;
	u32 nr_doubts; /* the latest looks in a row that met what makes no sense */
	bool has_own_pids;
	struct map our_ids;
};

/* All zeros but @processes is an empty one. */
struct pg_servers {
	struct processes *processes;
	struct map by_postmaster, by_backend;
	pid_t named;	    /* the postmaster that the user chose; no other is connected to */
	struct map objects; /* the short-lived ones that have names: see objects.c */
};

/* NULL if it cannot be read. */
struct pg_server *pg_servers__get(struct pg_servers *all, pid_t postmaster);
/* One that has been got before, or NULL. Both make the postmaster its reader. */
struct pg_server *pg_servers__find(const struct pg_servers *all, pid_t postmaster);
/* The server of the backend that had this space, or NULL. */
struct pg_server *pg_servers__of_backend(struct pg_servers *all, u64 space);
void pg_servers__release(struct pg_servers *all);

/* False unless all of it could be read. */
bool pg_server__read(const struct pg_server *server, u64 addr, void *to, size_t size);
u64 pg_server__number(const struct pg_server *server, u64 addr, size_t size);
/* Our id of the process that the server knows as @own_id; 0 if it has none. */
u32 pg_server__our_id(struct pg_server *server, u32 own_id);
/* The time of now_ns() for one of the server's timestamps; 0 for 0. */
u64 pg_timestamp__to_ns(s64 timestamp);

static inline u16 u16_at(const u8 *bytes)
{
	u16 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline u32 u32_at(const u8 *bytes)
{
	u32 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline u64 u64_at(const u8 *bytes)
{
	u64 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

#endif
