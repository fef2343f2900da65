// SPDX-License-Identifier: GPL-2.0
/*
 * The server is asked over a connection. But in a hang it often takes none, since all its slots are
 * in the queue. Then the catalog's own pages are read.
 *
 * Either can hang in turn, on a server or a disk that is stuck. So they run in a child, which is
 * killed at a time limit. That also keeps libpq, and the identity that it needs, out of our
 * process.
 */
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "locks/postgres/server.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Tables that are made together are waited for together, so one question is for so many OIDs. */
#define OIDS_AT_ONCE 4096
#define TIME_LIMIT_NS (500 * NSEC_PER_MSEC)
#define ASK_AGAIN_NS NSEC_PER_SEC
#define CONNECT_AGAIN_NS (60 * NSEC_PER_SEC)
/* Nobody reads the probes meanwhile. So all questions may take this long, and a part of the rest.
 */
#define BUDGET_NS (2 * NSEC_PER_SEC)
#define BUDGET_DIVISOR 100
#define REAP_TRIES 50
#define DATABASES 0xffffffffU /* in place of a database */

typedef bool ask_fn(const struct pg_question *question, FILE *out);

/* Its last answer has the OID 0. */
static _Noreturn void answer(ask_fn *ask, const struct pg_question *question, int fd)
{
	int null = open("/dev/null", O_RDWR);
	FILE *out;

	/* It must keep no probe alive, nor outlast us. */
	dup2(fd, STDOUT_FILENO);
	dup2(null, STDIN_FILENO);
	dup2(null, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	alarm(2);
	out = fdopen(STDOUT_FILENO, "w");
	if (out && ask(question, out)) {
		fwrite(&(struct pg_answer){}, sizeof(struct pg_answer), 1, out);
		fflush(out);
	}
	_exit(0);
}

static bool receive(int fd, struct pg_answer *answer, u64 deadline)
{
	for (size_t got = 0; got < sizeof(*answer);) {
		struct pollfd ready = { fd, POLLIN, 0 };
		u64 now = now_ns();
		ssize_t len;

		if (now >= deadline || poll(&ready, 1, (deadline - now) / NSEC_PER_MSEC + 1) <= 0)
			return false;
		len = read(fd, (char *)answer + got, sizeof(*answer) - got);
		if (len <= 0)
			return false;
		got += len;
	}
	return true;
}

static void remember(struct pg_catalog *catalog, u32 database, const struct pg_answer *answer)
{
	const u32 key[] = { database, answer->oid };
	char *name = map__get(&catalog->names, key, sizeof(key), 2 * PG_NAME_BYTES);

	snprintf(name, 2 * PG_NAME_BYTES, "%.*s%s%.*s", PG_NAME_BYTES - 1, answer->schema,
		 *answer->schema ? "." : "", PG_NAME_BYTES - 1, answer->name);
}

/* False while the disk keeps it from ending. No other is started until then. */
static bool reap(struct pg_catalog *catalog)
{
	if (catalog->unreaped && waitpid(catalog->unreaped, NULL, WNOHANG))
		catalog->unreaped = 0;
	return !catalog->unreaped;
}

static void end_child(struct pg_catalog *catalog, pid_t child)
{
	kill(child, SIGKILL);
	catalog->unreaped = child;
	for (int i = 0; i < REAP_TRIES && !reap(catalog); i++)
		usleep(1000);
}

static bool ask_aside(struct pg_catalog *catalog, ask_fn *ask, const struct pg_question *question)
{
	u32 database = question->is_for_databases ? DATABASES : question->database;
	u64 start = now_ns();
	struct pg_answer one = { .oid = 1 };
	pid_t child;
	int fds[2];

	if (!reap(catalog) || pipe2(fds, O_CLOEXEC))
		return false;
	child = fork();
	if (!child)
		answer(ask, question, fds[1]);
	close(fds[1]);
	while (child > 0 && receive(fds[0], &one, start + TIME_LIMIT_NS) && one.oid) {
		if (one.oid >= question->first && one.oid <= question->last)
			remember(catalog, database, &one);
	}
	close(fds[0]);
	if (child > 0)
		end_child(catalog, child);
	catalog->spent_ns += now_ns() - start;
	pr_debug("the names of PostgreSQL's %s %s %s",
		 question->is_for_databases ? "databases" : "relations",
		 one.oid ? "cannot be had from" : "are from",
		 ask == pg_pages__ask ? "its catalog's pages" : "a connection");
	return !one.oid;
}

/* A connection that is not accepted stays in the queue, where it would pass for a client's. */
static bool can_accept(pid_t postmaster)
{
	struct task_stat stat;

	return proc__stat(postmaster, &stat) && (stat.state == 'S' || stat.state == 'R');
}

static bool ask_server(struct pg_catalog *catalog, const struct pg_question *question)
{
	u64 start = now_ns();

	if (!catalog->may_connect || catalog->is_blocked ||
	    !can_accept(question->server->postmaster) ||
	    (catalog->refused_at && now_ns() - catalog->refused_at < CONNECT_AGAIN_NS))
		return false;
	if (ask_aside(catalog, pg_connection__ask, question))
		return true;
	catalog->refused_at = now_ns();
	/* Its backend may be queued still, and keep one of the server's slots. */
	if (catalog->refused_at - start >= TIME_LIMIT_NS)
		catalog->may_connect = false;
	return false;
}

static bool may_ask(struct pg_catalog *catalog, u32 database, u32 oid)
{
	const u32 key[] = { database, oid / OIDS_AT_ONCE };
	u64 *asked = map__get(&catalog->asked, key, sizeof(key), sizeof(*asked)), now = now_ns();

	catalog->first_asked = catalog->first_asked ?: now;
	if ((*asked && now - *asked < ASK_AGAIN_NS) ||
	    catalog->spent_ns > BUDGET_NS + (now - catalog->first_asked) / BUDGET_DIVISOR)
		return false;
	*asked = now;
	return true;
}

static const char *known(const struct pg_catalog *catalog, u32 database, u32 oid)
{
	const u32 key[] = { database, oid };

	return intern(map__find(&catalog->names, key, sizeof(key)));
}

static struct pg_question question_for(const struct pg_server *server, u32 oid)
{
	u32 first = oid - oid % OIDS_AT_ONCE;

	return (struct pg_question){ .server = server,
				     .first = first,
				     .last = first + (OIDS_AT_ONCE - 1) };
}

/* Its few pages come first here, since to connect to a database takes its name. */
const char *pg_catalog__database(struct pg_server *server, u32 oid)
{
	struct pg_question question = question_for(server, oid);
	struct pg_catalog *catalog = &server->catalog;

	question.is_for_databases = true;
	if (oid && !known(catalog, DATABASES, oid) && may_ask(catalog, DATABASES, oid) &&
	    !ask_aside(catalog, pg_pages__ask, &question))
		ask_server(catalog, &question);
	return known(catalog, DATABASES, oid);
}

const char *pg_catalog__relation(struct pg_server *server, u32 database, u32 oid)
{
	struct pg_question question = question_for(server, oid);
	struct pg_catalog *catalog = &server->catalog;
	const char *name;

	/* Every database lists the shared relations, and the first of them is always there. */
	question.database = database ?: 1;
	name = known(catalog, question.database, oid);
	if (name || !may_ask(catalog, question.database, oid))
		return name;
	if (oid >= PG_FIRST_USER_OID)
		question.database_name = pg_catalog__database(server, database);
	if (question.database_name)
		ask_server(catalog, &question);
	/* No connection sees a table whose transaction has not committed. */
	if (!known(catalog, question.database, oid))
		ask_aside(catalog, pg_pages__ask, &question);
	return known(catalog, question.database, oid);
}

void pg_catalog__release(struct pg_catalog *catalog)
{
	map__clear(&catalog->names);
	map__clear(&catalog->asked);
}
