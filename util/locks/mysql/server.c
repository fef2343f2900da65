// SPDX-License-Identifier: GPL-2.0
#include "locks/mysql/server.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

/* An object points this far into its class's table. */
#define CLASS_HEADER_BYTES 16
#define VERSION_BYTES 64
#define MYSQL_MDL_TYPES 11
#define LARGEST_SESSION 65536
#define YEAR_NS (365ULL * 24 * 3600 * NSEC_PER_SEC)

static const struct mysql_flavour mariadb = {
	"thd_query_string", .ticket_next = 24,	  .ticket_previous = 32,
	.ticket_type = 48,  .ticket_context = 56, .ticket_lock = 64,
	.key_text = 8,	    .to_blocker = 8,	  .has_wide_ids = true,
};

static const struct mysql_flavour mysql = {
	"_Z16thd_query_unsafeP3THD", .ticket_next = 8,	.ticket_previous = 16, .ticket_type = 40,
	.ticket_context = 48,	     .ticket_lock = 56, .key_text = 6,	       .to_blocker = -8,
};

static const char *const strategies[NR_MDL_STRATEGIES] = {
	"_ZN8MDL_lock22m_object_lock_strategyE",
	"_ZN8MDL_lock22m_scoped_lock_strategyE",
	"_ZN8MDL_lock22m_backup_lock_strategyE",
};

static const char *const mariadb_tables[NR_MDL_STRATEGIES][2] = {
	{ "_ZN8MDL_lock15MDL_object_lock22m_granted_incompatibleE",
	  "_ZN8MDL_lock15MDL_object_lock22m_waiting_incompatibleE" },
	{ "_ZN8MDL_lock15MDL_scoped_lock22m_granted_incompatibleE",
	  "_ZN8MDL_lock15MDL_scoped_lock22m_waiting_incompatibleE" },
	{ "_ZN8MDL_lock15MDL_backup_lock22m_granted_incompatibleE",
	  "_ZN8MDL_lock15MDL_backup_lock22m_waiting_incompatibleE" },
};

static const struct pace search_pace = { 0, 0, 200, 20 * NSEC_PER_SEC };

bool mysql_server__is_program(const char *name)
{
	return !strcmp(name, "mariadbd") || !strcmp(name, "mysqld");
}

u64 mysql_server__word(const struct mysql_server *server, u64 addr)
{
	return process__read_number(server->pid, addr, sizeof(u64));
}

size_t mysql_server__words(const struct mysql_server *server, u64 addr, u64 *words, size_t nr)
{
	return process__read(server->pid, addr, words, nr * sizeof(u64)) / sizeof(u64);
}

u64 mysql_word__to_time(u64 word)
{
	u64 now = wall_clock_epoch() + now_ns(),
	    ns = word <= UINT32_MAX ? word * NSEC_PER_SEC : word;

	return ns <= now + NSEC_PER_SEC && ns + YEAR_NS > now ? ns : 0;
}

bool mysql_server__may_search(const struct mysql_server *server)
{
	return now_ns() >= server->searches.next;
}

void mysql_server__charge(struct mysql_server *server, u64 cpu_ns_before)
{
	pacer__charge(&server->searches, &search_pace, now_ns(), thread_cpu_ns() - cpu_ns_before);
}

static u64 address_of(const struct loaded_object *program, const char *name)
{
	const struct binary_symbol *symbol = binary__symbol_named(program->file->binary, name);

	return symbol ? program->bias + symbol->start : 0;
}

static u32 member_of(const struct loaded_object *program, const char *accessor)
{
	struct binary *binary = program->file->binary;
	const struct binary_symbol *symbol = binary__symbol_named(binary, accessor);
	u64 offset =
		symbol ? arch__first_member(binary__code(binary, symbol->start, symbol->size)) : 0;

	return offset < LARGEST_SESSION ? offset : 0;
}

static bool read_table(const struct mysql_server *server, const struct loaded_object *program,
		       const char *name, u16 table[MAX_MDL_TYPES])
{
	const struct binary_symbol *symbol = binary__symbol_named(program->file->binary, name);

	return symbol && symbol->size <= MAX_MDL_TYPES * sizeof(*table) &&
	       process__read(server->pid, program->bias + symbol->start, table, symbol->size);
}

/* MySQL's strategy begins with the tables themselves. Its later ones only apply after starvation.
 */
static bool read_rules(struct mysql_server *server, const struct loaded_object *program,
		       bool is_mariadb)
{
	const size_t size = MYSQL_MDL_TYPES * sizeof(u16);
	bool is_read = true;

	for (size_t i = 0; i < (is_mariadb ? NR_MDL_STRATEGIES : MDL_OF_BACKUP); i++) {
		struct mdl_rules *rules = &server->rules[i];

		rules->addr = address_of(program, strategies[i]);
		if (is_mariadb)
			is_read &=
				read_table(server, program, mariadb_tables[i][0], rules->granted) &&
				read_table(server, program, mariadb_tables[i][1], rules->waiting);
		else
			is_read &= process__read(server->pid, rules->addr, rules->granted, size) &&
				   process__read(server->pid, rules->addr + size, rules->waiting,
						 size);
	}
	return is_read;
}

/* Earlier ones do not note whom a transaction waits for. */
static const struct mysql_flavour *flavour_of(const char *version)
{
	char *rest;
	unsigned long major = strtoul(version, &rest, 10);
	unsigned long minor = *rest ? strtoul(rest + 1, &rest, 10) : 0;
	unsigned long patch = *rest ? strtoul(rest + 1, &rest, 10) : 0;

	if (strstr(version, "MariaDB"))
		return major == 11 || (major == 10 && minor >= 6) ? &mariadb : NULL;
	return major == 9 || (major == 8 && (minor || patch >= 18)) ? &mysql : NULL;
}

static void read_layout(struct mysql_server *server, const struct loaded_object *program)
{
	u64 sessions = address_of(program, "_ZTV3THD");
	u64 tickets = address_of(program, "_ZTV10MDL_ticket");
	const struct mysql_flavour *flavour;
	char version[VERSION_BYTES] = "";

	process__read(server->pid, address_of(program, "server_version"), version,
		      sizeof(version) - 1);
	flavour = flavour_of(version);
	if (!flavour || !sessions || !tickets || !read_rules(server, program, flavour == &mariadb))
		return;
	server->session_class = sessions + CLASS_HEADER_BYTES;
	server->ticket_class = tickets + CLASS_HEADER_BYTES;
	server->thread_local_bytes = binary__thread_local_bytes(program->file->binary);
	server->id = member_of(program, "thd_get_thread_id");
	server->query = member_of(program, flavour->query_accessor);
	server->options = member_of(program, "thd_test_options");
	if (server->id && server->query && server->options)
		server->flavour = flavour;
}

bool mysql_server__open(struct mysql_server *server, const struct process *process)
{
	*server = (struct mysql_server){ .pid = space_pid(process->space) };
	vec__for_each(object, &process->objects) {
		if (!object->is_program || !object->file->binary ||
		    !mysql_server__is_program(object->file->name))
			continue;
		server->name = intern(object->file->name);
		read_layout(server, object);
		return true;
	}
	return false;
}
