// SPDX-License-Identifier: GPL-2.0
/*
 * A name is kept for good, but transactions, rows and advisory keys keep coming. So only so many of
 * those get a name of their own. After that it takes a long wait, and the others of a kind share
 * one.
 *
 * Limits:
 * - A table that is renamed during a trace keeps its old name, since each name is looked up once.
 * - After 4,096 transactions, rows and advisory keys, new ones are "(several)". In why and stuck, a
 *   wait of a quarter second always gets its own.
 */
#include "locks/postgres/objects.h"
#include "base/intern.h"
#include "model/finding.h"

#include <stdio.h>

#define TAG_RELATION 0
#define MOST_NAMED 4096
#define LONG_WAIT_NS (250 * NSEC_PER_MSEC)
#define ADVISORY_PAIR 2 /* in the last field: two keys of 32 bits, and not one of 64 */

bool pg_tag__is_catalog(const struct pg_tag *tag)
{
	return tag->type == TAG_RELATION && tag->field[1] < PG_FIRST_USER_OID;
}

static const char *database(struct pg_server *server, u32 oid)
{
	return (server ? pg_catalog__database(server, oid) : NULL) ?: internf("database %u", oid);
}

/* The relations that all databases share are in database 0. */
static const char *relation(struct pg_server *server, const struct pg_tag *tag)
{
	const char *name =
		server ? pg_catalog__relation(server, tag->field[0], tag->field[1]) : NULL;

	if (!tag->field[0])
		return name ?: internf("%u", tag->field[1]);
	if (name && pg_catalog__database(server, tag->field[0]))
		return internf("%s.%s", database(server, tag->field[0]), name);
	return internf("%s in %s", name ?: internf("%u", tag->field[1]),
		       database(server, tag->field[0]));
}

static const char *advisory_key(struct pg_server *server, const struct pg_tag *tag)
{
	const u32 *field = tag->field;

	if (tag->last_field == ADVISORY_PAIR)
		return internf("(%d,%d) in %s", (s32)field[1], (s32)field[2],
			       database(server, field[0]));
	return internf("%lld in %s", (s64)((u64)field[1] << 32 | field[2]),
		       database(server, field[0]));
}

static const char *catalog_entry(struct pg_server *server, const struct pg_tag *tag)
{
	const u32 *field = tag->field;
	const struct pg_tag catalog = { .field = { field[0], field[1] } };

	return internf("%u of %s", field[2], relation(server, &catalog));
}

static const char *own_name(struct pg_server *server, const char *type, const struct pg_tag *tag)
{
	const u32 *field = tag->field;

	if (!strcmp(type, "tuple"))
		return internf("(%u,%u) of %s", field[2], tag->last_field, relation(server, tag));
	if (!strcmp(type, "page"))
		return internf("%u of %s", field[2], relation(server, tag));
	if (!strcmp(type, "transactionid") || !strcmp(type, "spectoken"))
		return internf("%u", field[0]);
	if (!strcmp(type, "virtualxid"))
		return internf("%d/%u", (s32)field[0], field[1]);
	if (!strcmp(type, "advisory"))
		return advisory_key(server, tag);
	if (!strcmp(type, "object"))
		return catalog_entry(server, tag);
	return internf("(%u,%u,%u,%u)", field[0], field[1], field[2], tag->last_field);
}

bool pg_objects__are_full(const struct pg_servers *all)
{
	return map__size(&all->objects) >= MOST_NAMED;
}

const char *pg_object__name(struct pg_servers *all, struct pg_server *server, const char *type,
			    const struct pg_tag *tag, u64 waited_ns)
{
	struct pg_tag key = *tag;

	if (!strcmp(type, "relation") || !strcmp(type, "extend"))
		return relation(server, tag);
	if (!strcmp(type, "frozenid"))
		return database(server, tag->field[0]);
	/* The probes are not given it. */
	key.method = 0;
	if (!pg_objects__are_full(all))
		map__get(&all->objects, &key, sizeof(key), 0);
	if (waited_ns >= LONG_WAIT_NS || map__find(&all->objects, &key, sizeof(key)))
		return own_name(server, type, tag);
	if (!strcmp(type, "tuple") || !strcmp(type, "page"))
		return internf(SEVERAL_OBJECTS " of %s", relation(server, tag));
	return intern(SEVERAL_OBJECTS);
}
