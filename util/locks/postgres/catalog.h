/* SPDX-License-Identifier: GPL-2.0 */
/* The names of a PostgreSQL server's databases and relations, which its locks know by number. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_CATALOG_H
#define PERF_LOCKS_LOCKS_POSTGRES_CATALOG_H

#include "base/map.h"

#include <sys/types.h>

#include <stdio.h>

#define PG_FIRST_USER_OID 16384
#define PG_NAME_BYTES 64

struct pg_server;

/* All zeros is an empty one. */
struct pg_catalog {
	bool may_connect;
	bool is_blocked; /* a backend waits for a catalog, so ours might too */
	struct map names, asked;
	u64 first_asked, spent_ns;
	u64 refused_at;
	pid_t unreaped; /* a child that has been killed, and has not ended yet */
};

/* Both are interned, or NULL. They may take up to a second, though only once in a while. */
const char *pg_catalog__database(struct pg_server *server, u32 oid);
/* "schema.name" */
const char *pg_catalog__relation(struct pg_server *server, u32 database, u32 oid);
void pg_catalog__release(struct pg_catalog *catalog);

/* The rest is for the two ways of finding out, which run in a child of ours. */

struct pg_question {
	const struct pg_server *server;
	bool is_for_databases;
	u32 database;
	const char *database_name; /* may be NULL */
	u32 first, last;	   /* the OIDs that are wanted */
};

struct pg_answer {
	u32 oid;
	char schema[PG_NAME_BYTES], name[PG_NAME_BYTES];
};

/* Each writes a struct pg_answer for every name, and is false if it could not find out. */
bool pg_connection__ask(const struct pg_question *question, FILE *out);
bool pg_pages__ask(const struct pg_question *question, FILE *out);

#endif
