/* SPDX-License-Identifier: GPL-2.0 */
/* What a heavyweight lock is on. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_OBJECTS_H
#define PERF_LOCKS_LOCKS_POSTGRES_OBJECTS_H

#include "locks/postgres/server.h"

/* The server's LOCKTAG. What its fields mean depends on its type. */
struct pg_tag {
	u32 field[3];
	u16 last_field;
	u8 type, method;
};

/* Whether it is a lock on a whole relation of the system's own. */
bool pg_tag__is_catalog(const struct pg_tag *tag);
/*
 * Interned, as in "shop.public.orders", or "745" for a transaction. @type is the server's name for
 * the tag's type, and @waited_ns how long it has been waited for, if that is known. With no
 * @server, there are only numbers.
 */
const char *pg_object__name(struct pg_servers *all, struct pg_server *server, const char *type,
			    const struct pg_tag *tag, u64 waited_ns);
/* Whether short waits for new transactions, rows and keys now share names. */
bool pg_objects__are_full(const struct pg_servers *all);

#endif
