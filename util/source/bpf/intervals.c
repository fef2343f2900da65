// SPDX-License-Identifier: GPL-2.0
/* Gives names to the records of the stream, and puts them in the window. */
#include "base/intern.h"
#include "base/proc.h"
#include "source/bpf/lock_contention.h"

static struct thread thread_of(const struct task_name *task, u32 id)
{
	return (struct thread){ intern_n(task->comm, COMM_LEN), task->pid, id };
}

/* A program's lock has only the id of its owner. */
static struct thread look_up_owner(struct lock_contention *con, u32 id)
{
	struct thread *owner = map__get(&con->owners, &id, sizeof(id), sizeof(*owner));
	struct task_stat stat;

	if (!owner->id) {
		owner->id = id;
		owner->pid = proc__process_of(id);
		owner->comm = proc__stat(id, &stat) ? intern(stat.comm) : NULL;
	}
	return *owner;
}

static void add_fact(struct lock_contention *con, u64 lock, const struct fact_record *record)
{
	struct fact fact = { .stamp = { record->time, record->kind },
			     .other.id = record->other.tid,
			     .waiter = record->waiter };
	const struct named_stack *stack;

	if (record->kind == FACT_RELEASED) {
		stack = lock_contention__find_stack(con, record->stack);
		/* Only its stack tells a release from the wake-up of a waiter that gives up. */
		if (!stack) {
			con->lost.count[LOSS_FACT]++;
			window__add_loss(con->window, lock, record->time);
			return;
		}
		if (!con->ops->is_release(con, stack))
			return;
		fact.stack = stack->has_caller && !stack->is_all_locking ? stack->stack : NULL;
		fact.other = thread_of(&record->other, record->other.tid);
	} else if (record->kind != FACT_WOKEN && record->other.tid) {
		fact.other = record->other.pid ? thread_of(&record->other, record->other.tid) :
						 look_up_owner(con, record->other.tid);
	}
	window__add_fact(con->window, lock, &fact);
}

static void add_wait(struct lock_contention *con, u64 lock, const struct wait_record *record)
{
	const struct timed *timed = &record->timed;
	const struct contention_data data = { .count = 1,
					      .lock = timed->lock,
					      .task = timed->task };
	struct named_stack stack = lock_contention__stack(con, timed->key.stack);
	struct wait wait = {
		.begin = record->begin,
		.end = MAX(record->begin, record->end),
		.lock = lock,
		.waiter = thread_of(&timed->task, record->waiter),
		.traits = con->ops->traits ? con->ops->traits(&timed->key, &stack) : 0,
		.outcome = timed->key.outcome,
	};
	struct row row;

	if ((wait.traits & ENDS_ACQUIRED) && wait.outcome == OUTCOME_ACQUIRED) {
		struct fact fact = { .stamp = { wait.end, FACT_ACQUIRED },
				     .waiter = wait.waiter.id };

		if (wait.traits & ENDS_ALONE)
			fact.other = wait.waiter;
		window__add_fact(con->window, lock, &fact);
	}
	if (!record->is_counted || !lock_contention__admit(con, &timed->key, &data, &row))
		return;
	wait.key = row.key;
	wait.backend = row.backend;
	wait.longest = row.longest_wait;
	window__add_wait(con->window, &wait);
}

void lock_contention__read_stream(struct lock_contention *con)
{
	if (!con->cfg->by_holder)
		return;
	stream__take(&con->stream, &con->records);
	if (con->records.nr && con->ops->catch_up)
		con->ops->catch_up(con);
	vec__for_each(record, &con->records) {
		u64 lock = window__lock_id(con->ops->source, record->lock);
		bool is_wait = record->kind == STREAM_WAIT;
		u64 time = is_wait ? record->wait.end : record->fact.time;

		/* A loss that is later than the record hides whether there was one before it. */
		window__add_loss(con->window, lock, MIN(record->lost_at, time));
		if (is_wait)
			add_wait(con, lock, &record->wait);
		else if (record->lock != UNKNOWN_LOCK)
			add_fact(con, lock, &record->fact);
	}
}
