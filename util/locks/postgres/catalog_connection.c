// SPDX-License-Identifier: GPL-2.0
/*
 * Asks a server for names through libpq, in a child of ours.
 *
 * It connects as the server's own user, whom the usual settings let in and who gains nothing by
 * fooling us. It has no password and none of our environment, and talks only to the socket that
 * this postmaster listens on. The library is loaded here alone, so it need not be installed.
 */
#include "base/library.h"
#include "base/text.h"
#include "locks/postgres/server.h"

#include <fcntl.h>
#include <grp.h>
#include <libpq-fe.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of postmaster.pid, from 0. */
#define PORT_LINE 3
#define SOCKET_LINE 4

static const char options[] =
	"-c default_transaction_read_only=on -c statement_timeout=400 -c lock_timeout=100 "
	"-c search_path=pg_catalog";

#define LIBPQ_FUNCTIONS(X)   \
	X(PQconnectdbParams) \
	X(PQstatus) X(PQsocket) X(PQexec) X(PQresultStatus) X(PQntuples) X(PQgetvalue) X(PQfinish)

#ifdef STATIC_BUILD
/* Its archive needs a dozen more, not all of which exist. */
#undef LIBRARY_FIND
#define LIBRARY_FIND(name) table->name &&
#endif
DEFINE_LIBRARY(pq, "libpq.so.5", LIBPQ_FUNCTIONS)

static int open_link(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, O_PATH | O_DIRECTORY);
}

static bool become_owner_of(pid_t pid)
{
	struct stat owner;

	if (fstat(open_link(pid, ""), &owner))
		return false;
	return owner.st_uid == geteuid() ||
	       (!setgroups(0, NULL) && !setgid(owner.st_gid) && !setuid(owner.st_uid));
}

/* Goes to the directory of the server's socket, which may be in a container. */
static bool find_socket(int data, int root, char port[LINE_MAX_BYTES])
{
	FILE *in = fdopen(openat(data, "postmaster.pid", O_RDONLY | O_NOFOLLOW), "r");
	struct open_how how = { .flags = O_PATH | O_DIRECTORY, .resolve = RESOLVE_IN_ROOT };
	char line[LINE_MAX_BYTES];
	int nr = 0;

	for (; in && nr <= SOCKET_LINE && fgets(line, sizeof(line), in); nr++) {
		line[strcspn(line, "\n")] = '\0';
		if (nr == PORT_LINE)
			memcpy(port, line, sizeof(line));
	}
	if (in)
		fclose(in);
	return nr > SOCKET_LINE &&
	       !fchdir(syscall(SYS_openat2, *line == '/' ? root : data, line, &how, sizeof(how)));
}

static PGconn *connect_as(const struct pg_question *question, const char *port, const char *role)
{
	static const char *const keys[] = { "host",	"port",	   "dbname",	       "user",
					    "passfile", "options", "application_name", NULL };
	const char *values[] = { "/proc/self/cwd",
				 port,
				 question->database_name ?: "postgres",
				 role,
				 "/dev/null",
				 options,
				 "perf-locks",
				 NULL };
	PGconn *connection = pq.PQconnectdbParams(keys, values, false);
	struct ucred peer;

	if (pq.PQstatus(connection) == CONNECTION_OK &&
	    !getsockopt(pq.PQsocket(connection), SOL_SOCKET, SO_PEERCRED, &peer,
			&(socklen_t){ sizeof(peer) }) &&
	    peer.pid == question->server->postmaster)
		return connection;
	pq.PQfinish(connection);
	return NULL;
}

/* The role that initdb made is mostly "postgres", and else is named after the user. */
static PGconn *connect_to(const struct pg_question *question, const char *port)
{
	PGconn *connection = connect_as(question, port, "postgres");
	const struct passwd *user = connection ? NULL : getpwuid(geteuid());

	if (user && strcmp(user->pw_name, "postgres") != 0)
		return connect_as(question, port, user->pw_name);
	return connection;
}

static bool list_names(PGconn *connection, const struct pg_question *question, FILE *out)
{
	char sql[512];
	PGresult *rows;

	if (question->is_for_databases)
		snprintf(sql, sizeof(sql), "SELECT oid, '', datname FROM pg_database");
	else
		snprintf(
			sql, sizeof(sql),
			"SELECT c.oid, nspname, relname FROM pg_class c, pg_namespace n, pg_database d "
			"WHERE n.oid = relnamespace AND c.oid BETWEEN '%u' AND '%u' "
			"AND d.oid = '%u' AND datname = current_database()",
			question->first, question->last, question->database);
	rows = pq.PQexec(connection, sql);
	if (pq.PQresultStatus(rows) != PGRES_TUPLES_OK)
		return false;
	for (int i = 0; i < pq.PQntuples(rows); i++) {
		struct pg_answer answer = { .oid = strtoul(pq.PQgetvalue(rows, i, 0), NULL, 10) };

		snprintf(answer.schema, sizeof(answer.schema), "%s", pq.PQgetvalue(rows, i, 1));
		snprintf(answer.name, sizeof(answer.name), "%s", pq.PQgetvalue(rows, i, 2));
		fwrite(&answer, sizeof(answer), 1, out);
	}
	return true;
}

bool pg_connection__ask(const struct pg_question *question, FILE *out)
{
	pid_t postmaster = question->server->postmaster;
	int data = open_link(postmaster, "cwd"), root = open_link(postmaster, "root");
	char port[LINE_MAX_BYTES];
	PGconn *connection;
	bool has_answer;

	if (clearenv() || pq__load() || !become_owner_of(postmaster) ||
	    !find_socket(data, root, port))
		return false;
	connection = connect_to(question, port);
	if (!connection)
		return false;
	has_answer = list_names(connection, question, out);
	pq.PQfinish(connection);
	return has_answer;
}
