// SPDX-License-Identifier: GPL-2.0
/* The connections of a server, and their threads. */
#include "base/intern.h"
#include "base/units.h"
#include "capture/query.h"
#include "locks/mysql/server.h"

#include <string.h>

/* In glibc's descriptor of a thread: its node in the list of all, and then its id. */
#define THREAD_NODE GLIBC_THREAD_HEADER_BYTES
#define THREAD_ID (THREAD_NODE + 2 * sizeof(u64))
/* A program's thread-local variables lie just below that. */
#define LOCAL_WORDS 4096
#define MAX_THREADS 131072
#define STATEMENT_BYTES 1024

#define OPTION_NOT_AUTOCOMMIT BIT(19)
#define OPTION_BEGIN BIT(20)

struct mysql_session mysql_session__at(const struct mysql_server *server, u64 addr)
{
	struct mysql_session session = { .addr = addr };

	if (!addr || addr % sizeof(u64) ||
	    mysql_server__word(server, addr) != server->session_class)
		return (struct mysql_session){};
	session.descriptor = mysql_server__word(server, addr + server->id - sizeof(u64));
	if (server->session &&
	    mysql_server__word(server, session.descriptor + server->session) == addr)
		session.own_id = process__read_number(server->pid, session.descriptor + THREAD_ID,
						      sizeof(u32)) %
				 MAX_PIDS;
	return session;
}

static struct mysql_session session_of(const struct mysql_server *server, u64 descriptor)
{
	struct mysql_session session =
		mysql_session__at(server, mysql_server__word(server, descriptor + server->session));

	return session.descriptor == descriptor ? session : (struct mysql_session){};
}

static void find_variable(struct mysql_server *server, u64 descriptor)
{
	size_t nr = MIN(server->thread_local_bytes / sizeof(u64), LOCAL_WORDS);
	u64 words[LOCAL_WORDS], from = descriptor - nr * sizeof(u64);
	size_t i = mysql_server__words(server, from, words, nr);

	while (!server->session && i--) {
		if (words[i] > UINT16_MAX &&
		    mysql_session__at(server, words[i]).descriptor == descriptor)
			server->session = -(s32)((nr - i) * sizeof(u64));
	}
}

struct mysql_session mysql_session__of_thread(struct mysql_server *server, u64 exit_futex)
{
	u64 descriptor = exit_futex - THREAD_ID;

	if (!exit_futex)
		return (struct mysql_session){};
	if (!server->session)
		find_variable(server, descriptor);
	return server->session ? session_of(server, descriptor) : (struct mysql_session){};
}

void mysql_session__list(const struct mysql_server *server, const struct mysql_session *any,
			 mysql_session_vec *all)
{
	u64 first = any->descriptor + THREAD_NODE, node = first;
	struct map seen = {};

	while (node && map__size(&seen) < MAX_THREADS && !map__find(&seen, &node, sizeof(node))) {
		const struct mysql_session session = session_of(server, node - THREAD_NODE);

		map__add(&seen, &node, sizeof(node), 0);
		if (session.addr)
			vec__push(all, session);
		node = mysql_server__word(server, node);
	}
	map__clear(&seen);
}

/* It is the first time that a session has, in seconds and microseconds. */
u64 mysql_session__statement_start(struct mysql_server *server, const struct mysql_session *session)
{
	u64 words[SESSION_WORDS], start;
	size_t nr = server->statement_start ?
			    0 :
			    mysql_server__words(server, session->addr, words,
						MIN(server->id / sizeof(u64), SESSION_WORDS));

	for (size_t i = 1; i + 1 < nr && !server->statement_start; i++) {
		if (words[i] <= UINT32_MAX && mysql_word__to_time(words[i]) && words[i + 1] &&
		    words[i + 1] < NSEC_PER_SEC / NSEC_PER_USEC)
			server->statement_start = i * sizeof(u64);
	}
	if (!server->statement_start ||
	    mysql_server__words(server, session->addr + server->statement_start, words, 2) < 2)
		return 0;
	start = mysql_word__to_time(words[0]) +
		words[1] % (NSEC_PER_SEC / NSEC_PER_USEC) * NSEC_PER_USEC;
	return start - wall_clock_epoch() < now_ns() ? start - wall_clock_epoch() : 0;
}

/* NULL between statements. @is_active is set even if the text has changed while it was read. */
static const char *read_statement(const struct mysql_server *server,
				  const struct mysql_session *session, bool *is_active)
{
	u64 before[2] = {}, after[2] = {}; /* its address and its length */
	char text[STATEMENT_BYTES] = "", again[STATEMENT_BYTES] = "";
	size_t size;

	mysql_server__words(server, session->addr + server->query, before, ARRAY_SIZE(before));
	*is_active = before[0];
	size = MIN(before[1], sizeof(text) - 1);
	if (!*is_active || intern__bytes() > MAX_INTERNED_BYTES)
		return NULL;
	/* Half of one and half of the next could show a literal as code. */
	process__read(server->pid, before[0], text, size);
	process__read(server->pid, before[0], again, size);
	mysql_server__words(server, session->addr + server->query, after, ARRAY_SIZE(after));
	if (!*text || memcmp(before, after, sizeof(before)) != 0 || memcmp(text, again, size) != 0)
		return NULL;
	return query__without_mysql_literals(text);
}

struct backend mysql_session__describe(struct mysql_server *server,
				       const struct mysql_session *session)
{
	bool is_active,
		is_in_transaction = mysql_server__word(server, session->addr + server->options) &
				    (OPTION_BEGIN | OPTION_NOT_AUTOCOMMIT);
	struct backend backend = { .query = read_statement(server, session, &is_active) };
	u64 start = is_in_transaction ? innodb__transaction_start(server, session) : 0;
	u64 now = wall_clock_epoch() + now_ns();

	backend.state = intern(is_active	 ? "active" :
			       is_in_transaction ? "idle in transaction" :
						   "idle");
	backend.transaction_ns = start ? now - MIN(start, now) : 0;
	backend.connection =
		process__read_number(server->pid, session->addr + server->id,
				     server->flavour->has_wide_ids ? sizeof(u64) : sizeof(u32));
	return backend;
}
