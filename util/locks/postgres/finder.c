// SPDX-License-Identifier: GPL-2.0
/* The locks that PostgreSQL's backends wait for. Each cluster is read once in a look, if at all. */
#include "base/intern.h"
#include "base/text.h"
#include "capture/snapshot/inspector.h"
#include "locks/postgres/client.h"
#include "locks/postgres/cluster.h"
#include "locks/postgres/probes.h"
#include "locks/postgres/watcher.h"

#include <sys/syscall.h>

#define LONGEST_CYCLE 64

struct cluster_look {
	struct pg_queues queues; /* with no server, there is no cluster to read */
	struct map choices;	 /* of struct pg_member: each waiter's blocker, by its pid */
	struct map awaited;	 /* the pids of those blockers */
	bool has_statements;	 /* see sample_statements() */
	bool is_only_called;	 /* so that just some of its backends are of interest */
};

struct postgres_finder {
	struct pg_servers *servers, own;
	struct map looks; /* by postmaster */
};

static void *open_finder(struct inspector *in)
{
	const struct pg_traced *traced = in->context->for_finder[SOURCE_POSTGRES];
	struct postgres_finder *f = xzalloc(1, sizeof(*f));

	f->own.processes = &in->unwinder->processes;
	if (in->opts->pgdata || in->evlist->watched.nr)
		f->own.named = in->opts->postmaster;
	f->servers = traced ? traced->servers : &f->own;
	return f;
}

static void forget_looks(struct postgres_finder *f)
{
	struct cluster_look *look;

	map__for_each(look, &f->looks) {
		pg_queues__release(&look->queues);
		map__clear(&look->choices);
		map__clear(&look->awaited);
	}
	map__clear(&f->looks);
}

static void close_finder(void *data)
{
	struct postgres_finder *f = data;

	forget_looks(f);
	pg_servers__release(&f->own);
	free(f);
}

static bool has_locked_memory(const struct inspector *in, const struct thread_snapshot *thread)
{
	return thread && (inspector__details(in, thread)->record.flags & TASK_HAS_LOCKED_MEMORY);
}

static bool is_traced(const struct inspector *in, u32 postmaster)
{
	const struct pg_traced *traced = in->context->for_finder[SOURCE_POSTGRES];

	return traced && cluster__has(traced->cluster, postmaster);
}

static bool is_called(const struct inspector *in, const struct task_record *thread)
{
	return map__find(&in->called, &thread->name.pid, sizeof(u32));
}

/* It may have been started by its old name, postmaster. */
static bool may_be_backend(const struct task_record *thread)
{
	return thread->name.tid == thread->name.pid && starts_with(thread->name.comm, "post");
}

static bool is_untraced(const struct inspector *in, const struct task_record *thread)
{
	return may_be_backend(thread) && !is_traced(in, thread->parent) &&
	       cluster__is_server(thread->parent);
}

/* If a postmaster's memory stays locked, @backend's is read in its place. */
static struct pg_server *open_server(struct inspector *in, struct postgres_finder *f,
				     u32 postmaster, const struct task_record *backend)
{
	bool is_locked = has_locked_memory(in, snapshot__thread(&in->snapshot, postmaster)) &&
			 processes__is_locked(&in->unwinder->processes, postmaster, postmaster);
	struct pg_server *server = NULL;

	if (!is_locked)
		server = (in->window ? pg_servers__find(f->servers, postmaster) : NULL) ?:
				 pg_servers__get(f->servers, postmaster);
	else if (!(backend->flags & TASK_HAS_LOCKED_MEMORY))
		server = pg_servers__find(f->servers, postmaster);
	if (server && is_locked)
		server->reader.pid = backend->name.pid;
	if (!server && !in->is_for_trace)
		snapshot__note(
			&in->snapshot,
			internf("the memory of PostgreSQL at pid %u could not be read, so its "
				"locks are unknown",
				postmaster));
	return server;
}

static void read_cluster(struct inspector *in, struct cluster_look *look, struct pg_server *server)
{
	pg_queues__read(&look->queues, server, 0);
	if (look->queues.problem)
		snapshot__note(&in->snapshot, look->queues.problem);
	vec__for_each(details, &in->all_details) {
		if (details->record.flags & TASK_HAS_LOCKED_MEMORY)
			pg_queues__spare(&look->queues, details->record.name.pid);
	}
	vec__for_each(record, &in->met) {
		if ((*record)->flags & TASK_HAS_LOCKED_MEMORY)
			pg_queues__spare(&look->queues, (*record)->name.pid);
	}
}

/* NULL unless the thread is a backend of a cluster that can be read. */
static struct cluster_look *look_of(struct inspector *in, struct postgres_finder *f,
				    const struct task_record *thread)
{
	u32 parent = thread->parent;
	struct cluster_look *look;
	struct pg_server *server;

	if (!may_be_backend(thread))
		return NULL;
	look = map__find(&f->looks, &parent, sizeof(parent));
	if (look && look->is_only_called && !is_called(in, thread))
		return NULL;
	if (!look) {
		bool is_wanted =
			in->is_for_trace ? is_traced(in, parent) : cluster__is_server(parent);

		if (!is_wanted && map__size(&in->called) && !is_called(in, thread))
			return NULL;
		look = map__add(&f->looks, &parent, sizeof(parent), sizeof(*look));
		look->is_only_called = !is_wanted;
		server = is_wanted || is_called(in, thread) ? open_server(in, f, parent, thread) :
							      NULL;
		if (server)
			read_cluster(in, look, server);
	}
	return look->queues.server ? look : NULL;
}

static const struct pg_wait *wait_of(const struct cluster_look *look, u32 pid)
{
	return look ? map__find(&look->queues.waits, &pid, sizeof(pid)) : NULL;
}

/* Who names a postmaster means its backends; and a trace has its cluster whatever the target. */
static void survey(struct inspector *in, void *data)
{
	forget_looks(data);
	/* Most of the waits that a look meets are over within a millisecond. */
	vec__for_each(record, &in->met) {
		if ((*record)->call >= 0)
			look_of(in, data, *record);
	}
	vec__for_each(thread, &in->snapshot.threads) {
		const struct task_record *record = &inspector__details(in, thread)->record;

		if (!thread->is_target && (record->flags & TASK_IS_IN_CGROUPS) &&
		    (in->is_for_trace || u64_vec__has(&in->evlist->pids, record->parent)))
			thread->is_target = wait_of(look_of(in, data, record), thread->party.pid);
	}
}

/* All zeros if none is known. */
static const struct pg_member *blocker_of(struct cluster_look *look, const struct pg_wait *wait)
{
	struct pg_member *choice = map__find(&look->choices, &wait->pid, sizeof(u32));

	if (!choice) {
		choice = map__add(&look->choices, &wait->pid, sizeof(u32), sizeof(*choice));
		*choice = pg_queues__blocker(&look->queues, wait);
	}
	return choice;
}

/* The server looks for these itself, and ends one of the waits. */
static bool is_in_cycle(struct cluster_look *look, const struct pg_wait *first)
{
	const struct pg_wait *wait = first;

	for (int i = 0; wait && i < LONGEST_CYCLE; i++) {
		wait = wait_of(look, blocker_of(look, wait)->pid);
		if (wait == first)
			return true;
	}
	return false;
}

/* A table of holders has no chains, and one that only waits in front would be blamed. */
static const struct pg_member *holder_of(struct cluster_look *look, const struct pg_wait *wait)
{
	const struct pg_member *blocker = blocker_of(look, wait);

	for (size_t left = map__size(&look->queues.waits);
	     left && blocker->is_queued && (wait = wait_of(look, blocker->pid)); left--)
		blocker = blocker_of(look, wait);
	return blocker;
}

static void list_blockers(struct snapshot *snapshot, const struct pg_wait *wait)
{
	struct blockers *list = snapshot__add_blockers(snapshot, wait->pid);
	pg_member_vec members = {};

	pg_wait__blockers(wait, &members);
	vec__for_each(member, &members) {
		const u64_vec holders = { list->ids.at, list->nr_holders, 0 };

		/* One may both hold the lock and wait for more of it. */
		if (!u64_vec__has(&holders, member->group_pid))
			vec__push(&list->ids, member->group_pid);
		if (!member->is_queued)
			list->nr_holders = list->ids.nr;
	}
	vec__free(&members);
}

static void set_blocker(struct inspector *in, struct cluster_look *look, const struct pg_wait *wait,
			struct snapshot_wait *into)
{
	bool has_chains = in->opts->capture & CAPTURE_CAUSES;
	const struct pg_member *blocker =
		has_chains ? blocker_of(look, wait) : holder_of(look, wait);
	struct thread_snapshot *holder = snapshot__thread(&in->snapshot, blocker->pid);

	into->holder = blocker->pid;
	if (blocker->is_prepared)
		into->cause = CAUSE_GONE;
	if (is_in_cycle(look, wait))
		into->flags |= WAIT_HAS_TIMEOUT;
	map__get(&look->awaited, &blocker->pid, sizeof(u32), 0);
	if (holder)
		pg_queues__describe(&look->queues, blocker->pid, &holder->party.backend);
	if (!in->is_for_trace)
		list_blockers(&in->snapshot, wait);
}

/* Nothing tells who holds an LWLock until that lets go. So any backend's statement may be wanted.
 */
static void sample_statements(struct inspector *in, struct cluster_look *look, u32 parent)
{
	if (look->has_statements)
		return;
	look->has_statements = true;
	vec__for_each(met, &in->met) {
		struct statement_sample sample = { .stamp.time = in->snapshot.time };
		const struct task_record *record = *met;

		if (record->parent == parent && record->state != 'S')
			sample.query = pg_queues__statement(&look->queues, record->name.pid,
							    &sample.since);
		if (sample.query)
			window__add_statement(in->window, record->name.pid, &sample);
	}
}

/* The server's memory is read a moment after a trace's look, and may tell of a later wait. */
static bool may_wait(const struct thread_details *details)
{
	const struct stack *stack = details->stack.named.stack;

	return details->record.call == SYS_futex ||
	       (details->record.call >= 0 && (!stack || pg_client__awaited(stack) == AWAITS_LOCK));
}

static void explain(struct inspector *in, void *data, struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(in, thread);
	struct postgres_finder *f = data;
	struct cluster_look *look =
		!in->window || may_wait(details) ? look_of(in, f, &details->record) : NULL;
	const struct pg_wait *wait = wait_of(look, thread->party.pid);
	u32 pid = thread->party.pid;

	if (wait && !in->window && wait->mode && !wait->lock)
		wait = NULL;
	if (in->window && wait)
		thread->party.backend.query = pg_queues__statement(&look->queues, pid, &(u64){ 0 });
	else if (wait || (look && (is_called(in, &details->record) ||
				   map__find(&look->awaited, &pid, sizeof(pid)))))
		pg_queues__describe(&look->queues, pid, &thread->party.backend);
	if (!wait)
		return;
	thread->wait.key = pg_queues__key(&look->queues, wait);
	if (inspector__unwind(in, thread))
		thread->party.place.stack =
			pg_probes__from_caller(details->stack.whole, !wait->mode);
	if (in->window) {
		thread->is_target |= !in->evlist->cgroups.nr && !look->is_only_called;
		if (!wait->mode)
			sample_statements(in, look, details->record.parent);
	}
	/* It wakes to look for a deadlock, and for every signal. */
	thread->wait.flags = wait->mode ? WAIT_SPANS_SLEEPS : 0;
	if (!wait->lock)
		return;
	if (in->opts->capture & CAPTURE_ADDR)
		thread->wait.key.object = pg_queues__object(&look->queues, f->servers, wait);
	thread->wait.since = wait->since;
	if (in->window)
		pg_watcher__add_wait(&look->queues, f->servers, wait, in->window);
	else
		set_blocker(in, look, wait, &thread->wait);
}

static bool take_wake_up(struct inspector *in __maybe_unused,
			 const struct thread_details *sleeper __maybe_unused,
			 const struct row_key *key, u32 waker __maybe_unused,
			 struct named_stack *stack)
{
	stack->stack = pg_probes__from_caller(stack->stack, !key->mode);
	return !pg_probes__wakes_as_waiter(stack->stack);
}

const struct lock_finder postgres_finder = {
	.take_wake_up = take_wake_up,
	.awaited = pg_client__awaited,
	.client = pg_client__address,
	.is_untraced = is_untraced,
	.open = open_finder,
	.survey = survey,
	.explain = explain,
	.close = close_finder,
};
