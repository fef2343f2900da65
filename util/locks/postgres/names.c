// SPDX-License-Identifier: GPL-2.0
#include "locks/postgres/names.h"
#include "base/intern.h"
#include "base/text.h"
#include "bpf_skel/postgres/postgres_data.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_NAME 64
#define LOCK_TAGS 0xffffffffU /* in place of a cluster */

/* The one value that something was seen to have. */
struct unique {
	u64 value;
	bool several;
};

static void unique__add(struct unique *unique, u64 value)
{
	unique->several |= unique->value && unique->value != value;
	unique->value = value;
}

/* 0 if there were several. */
static u64 unique__value(struct unique unique)
{
	return unique.several ? 0 : unique.value;
}

/* No text, and no variable that begins as zeros. */
static bool is_table(struct binary *binary, u64 addr)
{
	const u8 *start = binary__bytes(binary, addr, 4);

	return start &&
	       !(isprint(start[0]) && isprint(start[1]) && isprint(start[2]) && isprint(start[3]));
}

/*
 * The tables are static, but one exported function does little else than index them. It compares
 * the tranche, its second argument, with each built-in table's last number, and then with a
 * variable: the number of extensions, whose table is behind a pointer.
 */
static void find_tables(struct pg_names *names, const struct binary_symbol *function)
{
	struct code code = binary__code(names->binary, function->start, function->size);
	struct unique builtin = {}, extensions = {}, count = {};
	u64 last_builtin = 0;
	struct insn insn;

	while (arch__decode(&code, &insn)) {
		if (insn.kind == INSN_COMPARE_ARG2)
			last_builtin = MAX(last_builtin, insn.operand);
		else if (insn.kind == INSN_TAKE_ADDRESS && insn.operand != names->individual &&
			 is_table(names->binary, insn.operand))
			unique__add(&builtin, insn.operand);
		else if (insn.kind == INSN_LOAD_POINTER)
			unique__add(&extensions, insn.operand);
		else if (insn.kind == INSN_COMPARE_VARIABLE)
			unique__add(&count, insn.operand);
	}
	if (last_builtin <= names->nr_individual)
		return;
	names->first_extension = last_builtin + 1;
	names->builtin = unique__value(builtin);
	names->nr_extensions = unique__value(count);
	names->extensions = names->nr_extensions ? unique__value(extensions) : 0;
}

static void find_array(struct binary *binary, const char *name, u64 *start, u64 *nr)
{
	const struct binary_symbol *sym = binary__symbol_named(binary, name);

	*start = sym ? sym->start : 0;
	*nr = sym ? sym->size / sizeof(u64) : 0;
}

void pg_names__init(struct pg_names *names, struct binary *binary)
{
	const struct binary_symbol *function = binary__symbol_named(binary, "GetLWLockIdentifier");

	*names = (struct pg_names){ .binary = binary };
	find_array(binary, "IndividualLWLockNames", &names->individual, &names->nr_individual);
	find_array(binary, "LockTagTypeNames", &names->lock_tags, &names->nr_lock_tags);
	if (function)
		find_tables(names, function);
}

void pg_names__release(struct pg_names *names)
{
	map__clear(&names->known);
}

static const char *read_name(pid_t pid, u64 table, u64 index)
{
	u64 addr = process__read_number(pid, table + index * sizeof(u64), sizeof(u64));
	char name[LONGEST_NAME];
	size_t len = addr ? process__read(pid, addr, name, sizeof(name)) : 0;

	return len && *name ? intern_n(name, len) : NULL;
}

static const char **entry_of(struct pg_names *names, u32 cluster, u32 number)
{
	u64 key = number;

	/* Built-in tranches are the same in every cluster. */
	if (cluster == LOCK_TAGS || number >= names->first_extension)
		key |= (u64)cluster << 32;
	return map__get(&names->known, &key, sizeof(key), sizeof(char *));
}

void pg_names__learn_tranche(struct pg_names *names, u32 cluster, u32 tranche, const char *name)
{
	*entry_of(names, cluster, tranche) = intern(name);
}

static const char *read_tranche(const struct pg_names *names, struct pg_reader r, u32 tranche)
{
	if (tranche == BUFFER_TRANCHE)
		return intern("BufferContent");
	if (tranche < names->nr_individual)
		return read_name(r.pid, r.bias + names->individual, tranche);
	if (tranche < names->first_extension) {
		if (!names->builtin)
			return NULL;
		return read_name(r.pid, r.bias + names->builtin, tranche - names->nr_individual);
	}
	tranche -= names->first_extension;
	if (!names->extensions ||
	    tranche >= process__read_number(r.pid, r.bias + names->nr_extensions, sizeof(u32)))
		return NULL;
	return read_name(r.pid,
			 process__read_number(r.pid, r.bias + names->extensions, sizeof(u64)),
			 tranche);
}

const char *pg_names__tranche(struct pg_names *names, struct pg_reader reader, u32 cluster,
			      u32 tranche)
{
	const char **name = entry_of(names, cluster, tranche);

	return *name = *name ?: read_tranche(names, reader, tranche);
}

const char *pg_names__lock_tag(struct pg_names *names, struct pg_reader reader, u32 type)
{
	const char **name = entry_of(names, LOCK_TAGS, type);

	if (!*name && type < names->nr_lock_tags)
		*name = read_name(reader.pid, reader.bias + names->lock_tags, type);
	return *name;
}

void pg_names__preload(struct pg_names *names, struct pg_reader reader)
{
	for (u32 i = 0; i < names->first_extension; i++)
		pg_names__tranche(names, reader, 0, i);
	for (u32 i = 0; i < names->nr_lock_tags; i++)
		pg_names__lock_tag(names, reader, i);
}

const char *pg_lock_mode_name(u32 mode)
{
	static const char *const modes[] = { "AccessShareLock",	 "RowShareLock",
					     "RowExclusiveLock", "ShareUpdateExclusiveLock",
					     "ShareLock",	 "ShareRowExclusiveLock",
					     "ExclusiveLock",	 "AccessExclusiveLock" };

	return mode - 1 < ARRAY_SIZE(modes) ? intern(modes[mode - 1]) : internf("mode:%u", mode);
}

const char *pg_backend_kind(const char *title)
{
	static const char *const kinds[] = { "walsender",
					     "walreceiver",
					     "walwriter",
					     "walsummarizer",
					     "checkpointer",
					     "background writer",
					     "autovacuum launcher",
					     "autovacuum worker",
					     "parallel worker",
					     "io worker",
					     "startup",
					     "archiver",
					     "logical replication launcher" };
	const char *rest = starts_with(title, "postgres: ") ? title + strlen("postgres: ") : "",
		   *colon = strstr(rest, ": ");
	size_t len;

	/* The cluster's name. */
	if (colon && !memchr(rest, '[', colon - rest) && !memchr(rest, '(', colon - rest))
		rest = colon + 2;
	/* A client's title has its user, its database and where it came from. */
	if (!starts_with(rest, "walsender") && (strstr(rest, " [local]") || strchr(rest, '(')))
		return intern("client backend");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (starts_with(rest, kinds[i]))
			return intern(kinds[i]);
	}
	for (len = strlen(rest); len && rest[len - 1] == ' ';)
		len--;
	return len ? intern_n(rest, len) : NULL;
}
