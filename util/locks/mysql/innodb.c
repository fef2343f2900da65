// SPDX-License-Identifier: GPL-2.0
/* InnoDB's transactions. One that waits has the lock that it wants, and beside it who is in the
 * way. */
#include "base/intern.h"
#include "base/units.h"
#include "locks/mysql/server.h"

#include <ctype.h>
#include <string.h>

#define TRANSACTION_WORDS 512
/* From the time at which a transaction began, to its session. */
#define NEAR_WORDS 4

#define LOCK_INDEX 24
/* MySQL has the table's name there, and MariaDB the table. */
#define INDEX_TABLE 24
#define TABLE_WORDS 16
#define NAME_BYTES 400

static bool is_pointer(u64 word)
{
	return word > UINT32_MAX / 1024 && !(word % sizeof(u64)) && !(word >> 48);
}

/* If @addr is the session's transaction, it notes where that has what is known so far. */
static bool try_transaction(struct mysql_server *server, const struct mysql_session *session,
			    u64 addr)
{
	u64 words[TRANSACTION_WORDS];
	size_t nr = is_pointer(addr) && addr - session->addr > server->id ?
			    mysql_server__words(server, addr, words, TRANSACTION_WORDS) :
			    0;

	for (size_t i = NEAR_WORDS; i < nr; i++) {
		if (words[i] != session->addr)
			continue;
		for (size_t j = i - NEAR_WORDS; j < i; j++) {
			if (mysql_word__to_time(words[j])) {
				server->owner = i * sizeof(u64);
				server->started = j * sizeof(u64);
				return true;
			}
		}
		break;
	}
	return false;
}

/* Each engine has a slot in the session, before its id. Only one that has begun can be told. */
static void find_engine_data(struct mysql_server *server, const struct mysql_session *session)
{
	u64 words[SESSION_WORDS], spent = thread_cpu_ns();
	size_t nr = mysql_server__words(server, session->addr, words,
					MIN(server->id / sizeof(u64), SESSION_WORDS));

	server->has_engine_session = !server->flavour->has_wide_ids;
	for (size_t i = 1; i < nr && !server->engine_data; i++) {
		if (is_pointer(words[i]) &&
		    try_transaction(server, session,
				    server->has_engine_session ?
					    mysql_server__word(server, words[i]) :
					    words[i]))
			server->engine_data = i * sizeof(u64);
	}
	mysql_server__charge(server, spent);
}

static u64 transaction_of(struct mysql_server *server, const struct mysql_session *session)
{
	u64 addr;

	if (!server->engine_data && mysql_server__may_search(server))
		find_engine_data(server, session);
	if (!server->engine_data)
		return 0;
	addr = mysql_server__word(server, session->addr + server->engine_data);
	if (addr && server->has_engine_session)
		addr = mysql_server__word(server, addr);
	return addr && mysql_server__word(server, addr + server->owner) == session->addr ? addr : 0;
}

u64 innodb__transaction_start(struct mysql_server *server, const struct mysql_session *session)
{
	u64 transaction = transaction_of(server, session);

	return transaction ? mysql_word__to_time(
				     mysql_server__word(server, transaction + server->started)) :
			     0;
}

/* "shop.orders" for "shop/orders", and for a partition of that; NULL for any other text. */
static const char *table_named_at(const struct mysql_server *server, u64 addr)
{
	char name[NAME_BYTES] = "", *slash, *partition;

	if (!is_pointer(addr & ~7ULL))
		return NULL;
	process__read(server->pid, addr, name, sizeof(name) - 1);
	slash = strchr(name, '/');
	if (!slash || slash == name || !slash[1] || strchr(slash + 1, '/'))
		return NULL;
	/* It writes all other characters as "@" and a code. */
	for (const char *at = name; *at; at++) {
		if (!isalnum((u8)*at) && !strchr("/_@#$-", *at))
			return NULL;
	}
	partition = strcasestr(slash, "#p#");
	*slash = '.';
	return intern_n(name, partition ? (size_t)(partition - name) : strlen(name));
}

static const char *table_of(const struct mysql_server *server, u64 lock)
{
	u64 index = mysql_server__word(server, lock + LOCK_INDEX), words[TABLE_WORDS];
	u64 table = index ? mysql_server__word(server, index + INDEX_TABLE) : 0;
	const char *name = NULL;
	size_t nr;

	if (server->has_engine_session)
		return table_named_at(server, table);
	nr = table ? mysql_server__words(server, table, words, TABLE_WORDS) : 0;
	for (size_t i = 0; i < nr && !name; i++)
		name = table_named_at(server, words[i]);
	return name;
}

static struct mysql_session session_behind(const struct mysql_server *server, u64 transaction)
{
	return mysql_session__at(server,
				 is_pointer(transaction) ?
					 mysql_server__word(server, transaction + server->owner) :
					 0);
}

static void find_awaited_lock(struct mysql_server *server, u64 transaction)
{
	u64 words[TRANSACTION_WORDS];
	size_t nr = mysql_server__words(server, transaction, words, TRANSACTION_WORDS);

	for (size_t i = 1; i + 1 < nr && !server->awaited_lock; i++) {
		u64 blocker = words[i + server->flavour->to_blocker / (s64)sizeof(u64)];

		if (is_pointer(words[i]) && is_pointer(blocker) && blocker != transaction &&
		    mysql_server__word(server, words[i]) == transaction &&
		    session_behind(server, blocker).addr && table_of(server, words[i]))
			server->awaited_lock = i * sizeof(u64);
	}
}

bool innodb__find_wait(struct mysql_server *server, const struct mysql_session *session,
		       struct mysql_wait *wait)
{
	u64 transaction = transaction_of(server, session), at, lock, blocker;

	if (transaction && !server->awaited_lock)
		find_awaited_lock(server, transaction);
	if (!transaction || !server->awaited_lock)
		return false;
	at = transaction + server->awaited_lock;
	lock = mysql_server__word(server, at);
	if (!lock || mysql_server__word(server, lock) != transaction)
		return false;
	blocker = mysql_server__word(server, at + server->flavour->to_blocker);
	*wait = (struct mysql_wait){ KIND_MYSQL_ROW,
				     intern("row"),
				     table_of(server, lock),
				     lock,
				     0,
				     session_behind(server, blocker) };
	return mysql_server__word(server, at) == lock;
}
