// SPDX-License-Identifier: GPL-2.0
/*
 * The locks that the connections of MariaDB and MySQL wait for. They have no probes, only looks.
 *
 * Limits:
 * - A session is found by its thread. Under a thread pool an idle blocker has none, and is unknown.
 * - The server does not keep the last statement of an idle session.
 * - A wait for a metadata lock counts from the start of its statement. That of an ALTER TABLE which
 *   has the table already counts from when it, or the queue behind it, is first seen.
 * - Of several blockers one is shown: for a row the one that InnoDB names, and for a table an idle
 *   one first.
 */
#include "base/alloc.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/snapshot/inspector.h"
#include "locks/mysql/server.h"
#include "runtime/runtime.h"
#include "target/cgroup.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define MAX_PROGRAMS 4096

struct program {
	bool is_server;
	struct mysql_server server;
	/* Of this look. */
	struct mdl_tickets tickets;
	struct map blockers; /* of struct party, by session */
};

struct mysql_finder {
	struct map programs; /* by space */
	VEC(struct program *) used;
};

static void *open_finder(struct inspector *in __maybe_unused)
{
	return xzalloc(1, sizeof(struct mysql_finder));
}

static void forget_programs(struct mysql_finder *f)
{
	struct program *program;

	map__for_each(program, &f->programs)
		map__clear(&program->server.upgrades);
	map__clear(&f->programs);
}

static void forget_look(struct inspector *in __maybe_unused, void *data)
{
	struct mysql_finder *f = data;

	vec__for_each(program, &f->used) {
		mdl_tickets__release(&(*program)->tickets);
		map__clear(&(*program)->blockers);
	}
	f->used.nr = 0;
	if (map__size(&f->programs) > MAX_PROGRAMS)
		forget_programs(f);
}

static void close_finder(void *data)
{
	struct mysql_finder *f = data;

	forget_look(NULL, f);
	forget_programs(f);
	vec__free(&f->used);
	free(f);
}

/* NULL unless it is a server that is understood. */
static struct program *program_of(struct inspector *in, struct mysql_finder *f,
				  const struct process *process)
{
	struct program *program = map__find(&f->programs, &process->space, sizeof(u64));

	if (!program) {
		program = map__add(&f->programs, &process->space, sizeof(u64), sizeof(*program));
		program->is_server = mysql_server__open(&program->server, process);
	}
	if (!program->is_server)
		return NULL;
	/* It may still have been starting. */
	if (!program->server.flavour && mysql_server__may_search(&program->server)) {
		const struct pacer searches = program->server.searches;
		u64 spent = thread_cpu_ns();

		mysql_server__open(&program->server, process);
		program->server.searches = searches;
		mysql_server__charge(&program->server, spent);
	}
	if (!program->server.flavour) {
		snapshot__note(
			&in->snapshot,
			"a MariaDB or MySQL is of a version whose memory is not understood, so its "
			"row and metadata locks are not seen");
		return NULL;
	}
	if (!f->used.nr || f->used.at[f->used.nr - 1] != program)
		vec__push(&f->used, program);
	return program;
}

/* A crowd has one blocker, which is read once in a look. */
static const struct party *blocker_of(struct inspector *in, struct program *program,
				      const struct thread_snapshot *waiter,
				      const struct mysql_session *session)
{
	struct party *party = map__find(&program->blockers, &session->addr, sizeof(u64));

	if (party)
		return party;
	party = map__add(&program->blockers, &session->addr, sizeof(u64), sizeof(*party));
	party->tid = session->own_id ? inspector__our_id(in, waiter, session->own_id) : 0;
	if (party->tid)
		*party = (struct party){ waiter->party.comm, waiter->party.pid, party->tid,
					 .backend = mysql_session__describe(&program->server,
									    session) };
	return party;
}

static void set_wait(struct inspector *in, struct thread_snapshot *thread,
		     const struct mysql_wait *wait, const struct party *blocker)
{
	struct thread_snapshot *holder = snapshot__thread(&in->snapshot, blocker->tid);
	struct blocking blocking = { .stamp.time = now_ns(),
				     .wait_id = wait->id + (wait->since ? 0 : thread->switches),
				     .object = wait->object,
				     .waiter = thread->party.backend,
				     .blocker = *blocker };

	thread->wait = (struct snapshot_wait){
		.key = { .source = SOURCE_MYSQL,
			 .type = lock_kind__type(wait->kind),
			 .lock = wait->lock,
			 .object = wait->object },
		.since = wait->since,
		.holder = in->window ? 0 : blocker->tid,
		/* The server ends such a wait itself, and any cycle at once. */
		.flags =
			WAIT_HAS_TIMEOUT | WAIT_NEEDS_LOOKS | (wait->since ? WAIT_SPANS_SLEEPS : 0),
	};
	if (holder && !in->window) {
		holder->party.comm = blocker->comm;
		holder->party.backend = blocker->backend;
	}
	if (!in->window || !blocker->tid)
		return;
	blocking.first = blocking.stamp.time;
	blocking.waiter.transaction_ns = 0;
	window__add_blocking(in->window, thread->party.tid, &blocking);
}

static bool runs_statement(const struct mysql_server *server, u64 session)
{
	return session && mysql_server__word(server, session + server->query);
}

static void explain(struct inspector *in, void *data, struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(in, thread);
	const struct task_record *record = &details->record;
	struct mysql_session session;
	struct program *program;
	struct mysql_wait wait;

	if (record->call != SYS_futex || thread->state != 'S' || !inspector__unwind(in, thread))
		return;
	program = program_of(in, data, details->stack.process);
	if (!program || details->stack.named.kind != PRIMITIVE_CONDVAR)
		return;
	session = mysql_session__of_thread(&program->server, record->exit_futex);
	if (!runs_statement(&program->server, session.addr))
		return;
	if (!mdl__find_wait(&program->server, &program->tickets, &session, record->args[0],
			    &wait) &&
	    !innodb__find_wait(&program->server, &session, &wait))
		return;
	/* MySQL calls each of these threads "connection". */
	thread->party.comm = program->server.name;
	thread->party.backend = mysql_session__describe(&program->server, &session);
	set_wait(in, thread, &wait, blocker_of(in, program, thread, &wait.blocker));
}

/* Who grants a lock need not have held it. */
static bool take_wake_up(struct inspector *in __maybe_unused,
			 const struct thread_details *sleeper __maybe_unused,
			 const struct row_key *key __maybe_unused, u32 waker __maybe_unused,
			 struct named_stack *stack __maybe_unused)
{
	return false;
}

static bool runs_server(u32 pid)
{
	struct task_stat stat;

	return proc__stat(pid, &stat) && mysql_server__is_program(stat.comm);
}

static bool is_untraced(const struct inspector *in __maybe_unused, const struct task_record *thread)
{
	return runs_server(thread->name.pid);
}

static bool has_no_request(void *data, const struct task_record *thread)
{
	struct mysql_finder *f = data;

	vec__for_each(program, &f->used) {
		struct mysql_server *server = &(*program)->server;

		if ((u32)server->pid == thread->name.pid && server->session)
			return !runs_statement(
				server, mysql_session__of_thread(server, thread->exit_futex).addr);
	}
	return false;
}

const struct lock_finder mysql_finder = {
	.open = open_finder,
	.survey = forget_look,
	.explain = explain,
	.take_wake_up = take_wake_up,
	.is_untraced = is_untraced,
	.has_no_request = has_no_request,
	.awaited = mysql_client__awaited,
	.close = close_finder,
};

static bool has_server(const struct evlist *evlist)
{
	bool is_found = false;
	u64_vec all = {};

	if (!evlist->pids.nr && !evlist->tids.nr)
		proc__list(0, &all);
	vec__for_each(pid, evlist->pids.nr ? &evlist->pids : &all)
		is_found =
			is_found || (runs_server(*pid) && cgroup__has_task(&evlist->cgroups, *pid));
	vec__for_each(tid, &evlist->tids)
		is_found = is_found || runs_server(proc__process_of(*tid));
	vec__free(&all);
	return is_found;
}

/* Without a server, the finder stays for one that a chain leads into, or that starts later. */
static int choose_target(struct targeting *t)
{
	if (t->is_for_snapshot || t->names_source || has_server(t->evlist))
		return 0;
	t->trace->sources &= ~BIT(SOURCE_MYSQL);
	t->trace->called_sources |= BIT(SOURCE_MYSQL);
	t->profile->sources = t->trace->sources;
	return 0;
}

static int prepare(const struct trace_opts *opts, const struct evlist *evlist,
		   struct source_context *context, struct source **out __maybe_unused)
{
	if (opts->sources == BIT(SOURCE_MYSQL) && !opts->awaits_restart && !has_server(evlist))
		return fail(ENOENT, "no MariaDB or MySQL server is running%s",
			    evlist->pids.nr || evlist->tids.nr || evlist->cgroups.nr ?
				    " in the target" :
				    "");
	unwinder__of(context, opts)->needs_looks = true;
	return 0;
}

const struct source_ops mysql_source = { .choose_target = choose_target, .prepare = prepare };
