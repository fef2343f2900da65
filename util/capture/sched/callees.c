// SPDX-License-Identifier: GPL-2.0
/* Which sleeps of a trace are calls, and which thread works on each: see analysis/calls.h. */
#include "base/intern.h"
#include "base/units.h"
#include "capture/families.h"
#include "capture/sched/calls.h"
#include "capture/sched/threads.h"
#include "event/snapshot_wait.h"
#include "runtime/hints.h"

#include <sys/syscall.h>

#define MAX_CALLED 4096
/* A younger wait will be met by a look, or has cost little. */
#define LEAST_AGE_NS (20 * NSEC_PER_MSEC)

/* A snapshot follows them itself. And the metrics are of what the locks' own holders did. */
bool threads__follow_calls(const struct threads_source *ts)
{
	return ts->opts->sources && !ts->opts->keeps_rows;
}

static const char *kind_of_call(const struct cycle_record *record, const struct named_stack *user,
				enum cause_kind kind)
{
	const struct call *call = call__of(record->call);

	if (kind == CAUSE_CLIENT)
		return intern(CALL_ON_CLIENT);
	if (call->awaits_child)
		return intern(CALL_ON_CHILD);
	if (record->activity == ACTIVITY_FUTEX)
		return kind == CAUSE_CONDITION ? sleeper__awaited_task(user) : NULL;
	if ((kind != CAUSE_NETWORK && kind != CAUSE_PIPE) || (record->flags & CYCLE_POLLS_MANY) ||
	    (!call->reads && call->class != CALL_POLL))
		return NULL;
	return intern(kind == CAUSE_PIPE ? CALL_ON_PIPE : CALL_ON_SOCKET);
}

static bool may_be_rest(const struct cycle_record *record, const struct named_stack *user,
			const struct cycle *cycle)
{
	enum cause_kind kind = cycle->stamp.kind;

	if (cycle->call.kind)
		return kind == CAUSE_CLIENT;
	if (record->flags & CYCLE_POLLS_MANY)
		return families__awaited(user->stack) == AWAITS_UNKNOWN;
	if (record->activity == ACTIVITY_FUTEX)
		return !user->stack || kind == CAUSE_CONDITION || (user->hints & HINT_IDLE);
	return call__of(record->call)->is_idle;
}

void threads__name_call(const struct threads_source *ts, const struct cycle_record *record,
			const struct named_stack *user, struct cycle *cycle)
{
	if (ts->opts->keeps_rows)
		return;
	cycle->call.kind = kind_of_call(record, user, cycle->stamp.kind);
	cycle->may_be_rest = may_be_rest(record, user, cycle);
	if (!cycle->call.kind || !record->waker.tid || !threads__follow_calls(ts))
		return;
	cycle->call.callee = task_name__thread(&record->waker);
	cycle->call.callee.id = record->waking_thread;
}

void threads__find_callee(struct threads_source *ts, const struct thread_report *report,
			  struct cycle *cycle)
{
	struct ends *ends = &ts->unwinder->ends;
	enum cause_kind kind = cycle->stamp.kind;
	struct connection connection = {};

	if (kind == CAUSE_CLIENT)
		connection = ends__of_client(ends, &report->task);
	else if (kind == CAUSE_NETWORK || kind == CAUSE_PIPE)
		connection = ends__of_sleeper(ends, &report->task);
	else if (kind == CAUSE_CONDITION)
		connection = task__find_child(&report->task);
	cycle->waker = connection.peer;
	cycle->object = cycle->object ?: connection.name;
	if (cycle->call.kind && connection.nr_threads == 1 && threads__follow_calls(ts))
		cycle->call.callee = connection.peer;
}

void threads__meet_callee(struct threads_source *ts, const struct thread_report *report)
{
	struct map *called = &ts->inspector.called;

	if (!threads__follow_calls(ts) || (report->flags & REPORT_IS_OF_TARGET) ||
	    !inspector__is_untraced_server(&ts->inspector, &report->task))
		return;
	if (map__size(called) >= MAX_CALLED)
		map__remove(called, map__next(called, NULL));
	map__get(called, &report->task.name.pid, sizeof(u32), 0);
	/* It has no probes, so its waits are known only by looks. */
	ts->unwinder->needs_looks = true;
}

void threads__inspect_wait(struct threads_source *ts, const struct thread_report *report,
			   struct present *present)
{
	struct thread_details details = { .record = report->task };
	struct inspector *in = &ts->inspector;
	u64 since = report->task.since, now = now_ns();
	struct thread_snapshot *thread;

	if (!since || since + LEAST_AGE_NS > now)
		return;
	threads__meet_callee(ts, report);
	unwinder__read_sleeper(ts->unwinder, &report->task, NULL, &details.stack);
	if (!details.stack.process)
		return;
	inspector__begin(in, now);
	inspector__survey(in);
	thread = thread_list__append(in, &details);
	inspector__explain_added(in);
	if (!thread__is_blocked(thread) || thread_list__has_run_since(&details))
		return;
	thread->is_target = false;
	present->wait =
		inspector__wait(in, thread, MAX(thread->wait.since ?: since, ts->start), now_ns());
	present->wait.before_ns = 0;
	window__add_owner(
		ts->con.window, &present->wait,
		lock_contention__owner(&ts->con,
				       &(struct fact_record){ .other.tid = thread->wait.holder }));
}
