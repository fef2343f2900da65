// SPDX-License-Identifier: GPL-2.0
/*
 * Goes on from a holder that waits for an answer, to the thread that works on it.
 *
 * The kernel tells which process has the other end of a connection, and nothing tells which of its
 * threads has read the request. That is proved if it has only one. Else it is inferred from time:
 * in a hang, the thread that has the request fell asleep just after the caller did. If several
 * threads fit, and they do not all wait for one lock, the chain ends here.
 *
 * Limits:
 * - The kernel knows only the process at the other end. The thread stays unknown if the answer has
 *   not come and several could be working on it.
 * - Behind a proxy or an address translation, only the proxy is known.
 * - A database's lock_timeout is not read, so a deadlock through two programs may yet end by
 *   itself.
 */
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/families.h"
#include "capture/sched/calls.h"
#include "capture/snapshot/inspector.h"

#include <sys/syscall.h>

#define LEAST_AGE_NS (20 * NSEC_PER_MSEC)
/* A wake-up may hand the CPU to the callee before the caller has gone to sleep. */
#define EARLIER_NS (20 * NSEC_PER_MSEC)
#define LATER_NS NSEC_PER_SEC
#define AT_ONCE_NS (100 * NSEC_PER_MSEC)
#define MAX_CANDIDATES 64
#define MAX_CALLS_IN_LOOK 512

#define BY_TIME \
	"it fell asleep just after the request was made, and no other thread there did, unless for the same lock"
#define BY_TIME_OF_CLIENT \
	"no other thread of that client has begun such a wait since the transaction's last statement"
#define ONLY_OTHER "it is the only other thread"

static bool is_idle_backend(const struct thread_snapshot *thread)
{
	return starts_with(thread->party.backend.state ?: "", "idle");
}

static bool is_at_rest(struct inspector *in, struct thread_snapshot *thread,
		       const struct connection *connection)
{
	const struct task_record *record = &inspector__details(in, thread)->record;

	if (thread__is_blocked(thread) || thread->wait.holder)
		return false;
	inspector__find_doing(in, thread);
	if (thread->party.backend.state)
		return is_idle_backend(thread);
	/* It waits for the request itself. */
	if (connection->id && task__awaits_input(record) &&
	    ends__of_sleeper(&in->unwinder->ends, record).id == connection->peer_id)
		return true;
	if (thread->doing.activity == ACTIVITY_FUTEX)
		return thread->doing.type != intern(TIMER_TYPE) &&
		       !sleeper__awaited_task(&inspector__details(in, thread)->stack.named);
	return thread->doing.activity == ACTIVITY_POLL || thread->doing.activity == ACTIVITY_IDLE ||
	       (call__of(record->call)->is_idle && !call__of(record->call)->awaits_child);
}

/* One that waits where its holder has taken the lock has done no more before than that one has. */
static bool waits_where_holder_took(const struct inspector *in,
				    const struct thread_snapshot *thread)
{
	const struct thread_snapshot *holder = snapshot__thread(&in->snapshot, thread->wait.holder);
	const struct stack *stack = holder ? holder->party.place.stack : NULL;
	const struct stack *own = thread->party.place.stack;
	size_t depth = stack__depth(own), others = stack__depth(stack);

	if (!own || !stack)
		return true;
	for (size_t i = 0; i < others; i++) {
		if (function_of(stack->frames[i].name) != function_of(own->frames->name))
			continue;
		/* The lock may be taken by a function that both have called, from different places.
		 */
		return depth < 2 || i + 1 == others ||
		       function_of(stack->frames[i + 1].name) == function_of(own->frames[1].name);
	}
	return false;
}

static bool fits(struct inspector *in, struct thread_snapshot *thread,
		 const struct connection *connection)
{
	const struct pool_use *use;

	if (connection->kind == intern(CALL_ON_CLIENT))
		return thread__is_blocked(thread) && !waits_where_holder_took(in, thread);
	if (is_at_rest(in, thread, connection))
		return false;
	/* A database naps only in threads of its own. */
	if (thread->doing.activity == ACTIVITY_TIMER && !thread__is_blocked(thread) &&
	    inspector__is_untraced_server(in, &inspector__details(in, thread)->record))
		return false;
	use = inspector__details(in, thread)->stack.named.pool;
	return connection->kind != intern(CALL_ON_FUTURE) || !use || use->task;
}

static bool is_of_peer(const struct thread_snapshot *thread, const struct thread_snapshot *caller,
		       const struct connection *connection)
{
	return thread->party.pid == connection->peer.pid && thread != caller &&
	       !is_goroutine(thread->party.tid) && !is_client(thread->party.tid);
}

static bool fell_asleep_after(const struct task_record *record, u64 asked)
{
	return record->since + EARLIER_NS >= asked && record->since <= asked + LATER_NS;
}

static struct thread_snapshot *choose_by_time(struct inspector *in,
					      const struct thread_snapshot *caller,
					      const struct connection *connection)
{
	bool is_of_client = connection->kind == intern(CALL_ON_CLIENT);
	u64 asked = inspector__details(in, caller)->since;
	struct thread_snapshot *chosen = NULL;
	size_t nr = 0;

	/* Only from these may a finder learn to tell a server's other threads. */
	vec__for_each(thread, &in->snapshot.threads) {
		if (!is_of_peer(thread, caller, connection) ||
		    !fell_asleep_after(&inspector__details(in, thread)->record, asked))
			continue;
		if (++nr > MAX_CANDIDATES)
			return NULL;
		inspector__explain_chain(in, thread);
	}
	vec__for_each(thread, &in->snapshot.threads) {
		const struct task_record *record = &inspector__details(in, thread)->record;

		if (!is_of_peer(thread, caller, connection) ||
		    (thread->state != 'R' && !fell_asleep_after(record, asked)) ||
		    inspector__has_no_request(in, record))
			continue;
		if (thread->state == 'R')
			return NULL;
		if (!fits(in, thread, connection))
			continue;
		if (chosen && (is_of_client || !thread__is_blocked(thread) ||
			       !snapshot_wait__has_same_lock(&chosen->wait, &thread->wait)))
			return NULL;
		chosen = chosen ?: thread;
	}
	/* Any thread with a timer of its own falls asleep now and then. */
	if (chosen && !thread__is_blocked(chosen) &&
	    inspector__details(in, chosen)->record.since > asked + AT_ONCE_NS)
		return NULL;
	return chosen;
}

static struct thread_snapshot *only_other_thread(struct inspector *in,
						 const struct thread_snapshot *caller)
{
	struct thread_snapshot *other = NULL;

	vec__for_each(thread, &in->snapshot.threads) {
		if (thread->party.pid != caller->party.pid || thread == caller)
			continue;
		if (other)
			return NULL;
		other = thread;
	}
	return other;
}

static struct connection connection_of(struct inspector *in, struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(in, thread);
	const struct task_record *record = &details->record;
	struct connection connection = {};

	if (is_idle_backend(thread)) {
		connection = ends__of_client(&in->unwinder->ends, record);
		connection.kind = intern(CALL_ON_CLIENT);
	} else if (task__awaits_input(record)) {
		connection = ends__of_sleeper(&in->unwinder->ends, record);
	} else if (record->call != SYS_futex) {
		connection = task__find_child(record);
	} else if (inspector__unwind(in, thread)) {
		connection =
			(struct connection){ .kind = sleeper__awaited_task(&details->stack.named),
					     .peer.pid = thread->party.pid,
					     .has_timeout = record->args[3] };
	}
	return connection;
}

static struct thread_snapshot *find_callee(struct inspector *in,
					   const struct thread_snapshot *caller,
					   const struct connection *connection,
					   const char **evidence)
{
	bool is_of_client = connection->kind == intern(CALL_ON_CLIENT);
	struct thread_snapshot *callee;

	if (connection->kind == intern(CALL_ON_THREAD)) {
		*evidence = ONLY_OTHER;
		return only_other_thread(in, caller);
	}
	if (connection->nr_threads != 1) {
		*evidence = is_of_client ? BY_TIME_OF_CLIENT : BY_TIME;
		return connection->is_unread ? NULL : choose_by_time(in, caller, connection);
	}
	callee = snapshot__thread(&in->snapshot, connection->peer.id);
	if (!callee || callee == caller)
		return NULL;
	map__get(&in->called, &callee->party.pid, sizeof(u32), 0);
	inspector__explain_chain(in, callee);
	/* A database's client is free to do as it likes, but for a lock. */
	if (is_of_client)
		return thread__is_blocked(callee) ? callee : NULL;
	return connection->id && is_at_rest(in, callee, connection) ? NULL : callee;
}

bool inspector__set_call(struct inspector *in, struct thread_snapshot *caller,
			 const struct connection *connection)
{
	const char *evidence = NULL;
	const struct thread_snapshot *callee =
		connection->peer.pid &&
				(connection->nr_threads == 1 || !is_goroutine(caller->party.tid)) ?
			find_callee(in, caller, connection, &evidence) :
			NULL;

	if (!callee && !is_goroutine(caller->party.tid))
		return false;
	caller->wait = (struct snapshot_wait){
		.key = { .source = SOURCE_PTHREAD,
			 .type = lock_kind__type(KIND_PTHREAD_CALL),
			 .lock = connection->kind,
			 .object = connection->name },
		.inferred = callee ? intern(evidence) : NULL,
		.since = inspector__details(in, caller)->since,
		.holder = callee ? callee->party.tid : 0,
		.flags = WAIT_IS_IDLE | (connection->has_timeout ? WAIT_HAS_TIMEOUT : 0),
	};
	return callee;
}

static bool follow(struct inspector *in, struct thread_snapshot *thread)
{
	struct thread_details *details = inspector__details(in, thread);
	struct connection connection;

	if (details->was_asked || thread->state != 'S' || thread->wait.holder ||
	    thread__is_blocked(thread) || in->nr_asked >= MAX_CALLS_IN_LOOK)
		return false;
	details->was_asked = true;
	if (details->since + LEAST_AGE_NS > in->snapshot.time)
		return false;
	in->nr_asked++;
	if (is_goroutine(thread->party.tid))
		return details->finder->find_callee(in, in->finder_data[SOURCE_PTHREAD], thread);
	connection = connection_of(in, thread);
	if (!connection.kind)
		return false;
	inspector__find_doing(in, thread);
	return inspector__set_call(in, thread, &connection);
}

/* A program's thread that holds nothing is hung all the same, if its request waits for a lock. */
static bool follow_request(struct inspector *in, struct thread_snapshot *thread)
{
	const struct thread_snapshot *callee;

	if (!in->wants_all_stacks || !thread->is_target || thread->wait.key.type ||
	    !task__awaits_input(&inspector__details(in, thread)->record) || !follow(in, thread))
		return false;
	callee = snapshot__thread(&in->snapshot, thread->wait.holder);
	if (thread__is_blocked(callee) && !callee->is_target) {
		thread->wait.flags &= ~WAIT_IS_IDLE;
		return true;
	}
	thread->wait = (struct snapshot_wait){ .since = thread->wait.since };
	return false;
}

bool inspector__follow_calls(struct inspector *in)
{
	bool has_any = false;

	vec__for_each(thread, &in->snapshot.threads) {
		struct thread_snapshot *holder =
			snapshot__thread(&in->snapshot, thread->wait.holder);

		/* A thread that joins an idle one is idle too. */
		if (holder &&
		    (thread__is_blocked(thread) || inspector__details(in, thread)->holds_up)) {
			has_any |= !inspector__details(in, holder)->holds_up &&
				   holder->wait.holder && !thread__is_blocked(holder);
			inspector__details(in, holder)->holds_up = true;
			has_any |= follow(in, holder);
		}
	}
	if (has_any)
		return true;
	vec__for_each(thread, &in->snapshot.threads)
		has_any |= follow_request(in, thread);
	return has_any;
}
