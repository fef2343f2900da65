// SPDX-License-Identifier: GPL-2.0
/* Gives names to the records of the stream, and puts them in the window. */
#include "base/units.h"
#include "capture/bpf/lock_contention.h"

#include <bpf/bpf.h>

#define SEARCH_PERIOD_NS (60 * NSEC_PER_MSEC)

static struct thread thread_of(struct lock_contention *con, const struct task_name *task, u32 id)
{
	return (struct thread){ lock_contention__comm(con, task), task->pid, id };
}

static bool is_idle(struct lock_contention *con, const struct fact_record *record)
{
	const struct named_stack *stack = lock_contention__find_stack(con, record->stack);

	return con->ops->is_idle && (!stack || con->ops->is_idle(con, stack));
}

static void add_fact(struct lock_contention *con, u64 lock, const struct fact_record *record)
{
	struct fact fact = { .stamp = { record->time, record->kind },
			     .other.id = record->other.tid,
			     .waiter = record->waiter };
	static const struct named_stack no_stack;
	const struct named_stack *stack;

	if (record->kind == FACT_RELEASED) {
		stack = lock_contention__find_stack(con, record->stack);
		if (!stack && (con->ops->sees_only_releases || record->stack == STACK_WAS_SHED))
			stack = &no_stack;
		/* Only its stack tells a release from the wake-up of a waiter that gives up. */
		if (!stack) {
			con->lost.count[LOSS_FACT]++;
			window__add_loss(con->window, lock, record->time);
			return;
		}
		if (!con->ops->is_release(con, stack))
			return;
		fact.stack = stack->has_caller && !stack->is_all_locking ? stack->stack : NULL;
		fact.other = thread_of(con, &record->other, record->other.tid);
	} else if (record->kind != FACT_WOKEN && record->other.tid) {
		fact.other = record->other.pid ? thread_of(con, &record->other, record->other.tid) :
						 lock_contention__owner(con, record);
	}
	if (con->ops->name_holder)
		con->ops->name_holder(con, lock, record, &fact);
	if (con->cfg->by_cause && (record->flags & FACT_IS_COUNTED) && !is_idle(con, record)) {
		if (con->lists_blocked)
			window__add_blocked(con->window, record->waiter, record->time);
		if (!con->may_rest) {
			window__follow(con->window, record->waiter_pid);
			window__follow(con->window, fact.other.pid);
		}
	}
	window__add_fact(con->window, lock, &fact);
}

/* All but its row. */
static struct wait wait_of(struct lock_contention *con, u64 lock, const struct wait_record *record)
{
	const struct timed *timed = &record->timed;
	struct named_stack stack = lock_contention__stack(con, timed->key.stack);
	struct wait wait = {
		.begin = record->begin,
		.end = MAX(record->begin, record->end),
		.lock = window__lock_id(con->ops->source, lock),
		.waiter = thread_of(con, &timed->task, record->waiter),
		.traits = con->ops->traits ? con->ops->traits(&timed->key, &stack) : 0,
		.outcome = timed->key.outcome,
		.cause = con->ops->cause ? con->ops->cause(&timed->key) : CAUSE_UNKNOWN,
		.is_counted = record->is_counted,
		.is_continued = con->has_handed_over && timed->key.outcome == OUTCOME_UNFINISHED,
	};

	if (lock & LOCK_IS_SHARED)
		wait.traits &= ~IS_PRIVATE;
	/* The probes have read its word as a mutex's, and only looks can tell its holders. */
	if (wait.traits & HAS_SEEN_HOLDERS)
		wait.lock = ~wait.lock;
	return wait;
}

/* For a wait that is only a link in the chains of others. False if it is for no lock. */
static bool describe_link(struct lock_contention *con, const struct timed *timed, struct wait *wait)
{
	struct row row;

	if (!lock_contention__describe(con, &timed->key, &timed->task, &row) || !row.key.type)
		return false;
	wait->key = row.key;
	return true;
}

void lock_contention__add_wait(struct lock_contention *con, u64 lock,
			       const struct wait_record *record)
{
	const struct timed *timed = &record->timed;
	const struct contention_data data = { .count = 1,
					      .lock = timed->lock,
					      .task = timed->task };
	struct wait wait = wait_of(con, lock, record);
	struct row row;

	if (con->lists_blocked && !(wait.traits & ONLY_SPINS))
		window__add_unblocked(con->window, wait.waiter.id, wait.end);
	if ((wait.traits & ENDS_ACQUIRED) && wait.outcome == OUTCOME_ACQUIRED) {
		struct fact fact = { .stamp = { wait.end, FACT_ACQUIRED },
				     .waiter = wait.waiter.id };

		if (wait.traits & ENDS_ALONE)
			fact.other = wait.waiter;
		window__add_fact(con->window, wait.lock, &fact);
	}
	if (record->is_counted && lock_contention__admit(con, &timed->key, &data, &row)) {
		wait.key = row.key;
		wait.backend = row.backend;
		wait.longest = row.longest_wait;
		window__add_wait(con->window, &wait);
		con->spun_ns += wait.traits & ONLY_SPINS ? wait.end - wait.begin : 0;
	} else if (record->is_counted) {
		struct hidden_wait hidden = { lock, *record, { .total = wait.end - wait.begin } };

		lock_contention__hide(con, &hidden);
		return;
	} else if (!record->is_wanted || !describe_link(con, timed, &wait)) {
		return;
	}
	if (con->cfg->by_cause)
		window__add_past_wait(con->window, &wait);
}

void lock_contention__look_at(struct lock_contention *con, struct present *present)
{
	u32 index = present->kernel_id & con->cfg->set_mask;
	struct wait_set set;

	if (!present->kernel_id || con->stop_time ||
	    bpf_map_lookup_elem(lock_contention__map_fd(con, "tstamp"), &index, &set))
		return;
	for (int way = 0; way < SET_WAYS; way++) {
		const struct wait_slot *slot = &set.slot[way];
		struct stream_record record = { .lock = slot->lock,
						.kind = STREAM_WAIT,
						.wait = { slot->begin, now_ns(), slot->timed,
							  slot->timed.task.tid, false, true } };
		struct wait wait;

		if (set.owner[way] != ((u64)present->kernel_id << 32 | SLOT_OPEN) ||
		    !slot->is_wanted || (present->wait.end && present->wait.begin < slot->begin))
			continue;
		if (con->ops->catch_up)
			con->ops->catch_up(con);
		record.wait.timed.key.outcome = OUTCOME_UNFINISHED;
		if (con->ops->amend)
			con->ops->amend(con, &record);
		wait = wait_of(con, lock_contention__first_word(con, record.lock), &record.wait);
		/* Its thread may have given up since its last try, or have got the lock. */
		if ((wait.traits & IS_POLLED) ||
		    ((slot->flags & SLOT_SPANS_SLEEPS) && !slot->is_asleep))
			wait.end = slot->end;
		if (describe_link(con, &slot->timed, &wait))
			present->wait = wait;
	}
}

static void find_open_in(struct lock_contention *con, const struct wait_set *set, u64 since)
{
	for (int way = 0; way < SET_WAYS; way++) {
		const struct wait_slot *slot = &set->slot[way];

		/* A slot may change while it is read. That costs no more than a needless look. */
		if ((u32)set->owner[way] != SLOT_OPEN || slot->begin + SEARCH_PERIOD_NS < since)
			continue;
		if (slot->is_counted && slot->timed.task.tid &&
		    !is_idle(con, &(struct fact_record){ .stack = slot->timed.key.stack }))
			window__add_blocked(con->window, slot->timed.task.tid, slot->begin);
	}
}

/* A stall on a busy lock may begin among facts that are dropped, and would then go unnoticed. */
static void find_open_waits(struct lock_contention *con)
{
	u64 nr_lost = lock_contention__sum(con, lost[LOSS_FACT]), now = now_ns();

	if (nr_lost == con->searched_losses || now - con->searched_at < SEARCH_PERIOD_NS)
		return;
	con->searched_losses = nr_lost;
	if (!con->sets)
		con->sets = lock_contention__map_sets(con);
	for (u32 i = 0; con->sets && i <= con->cfg->set_mask; i++)
		find_open_in(con, &con->sets[i], con->searched_at);
	con->searched_at = now;
}

void lock_contention__read_stream(struct lock_contention *con)
{
	if (!con->cfg->by_holder)
		return;
	stream__take(&con->stream, &con->records);
	if (con->records.nr && con->ops->catch_up)
		con->ops->catch_up(con);
	lock_contention__join_words(con);
	vec__for_each(record, &con->records) {
		bool is_wait = record->kind == STREAM_WAIT;
		u64 time = is_wait ? record->wait.end : record->fact.time, lock;

		if (con->ops->take_record) {
			con->ops->take_record(con, record);
			continue;
		}
		if (con->ops->amend)
			con->ops->amend(con, record);
		lock = window__lock_id(con->ops->source, record->lock);
		/* A loss that is later than the record hides whether there was one before it. */
		window__add_loss(con->window, lock, MIN(record->lost_at, time));
		if (is_wait)
			lock_contention__add_wait(con, record->lock, &record->wait);
		else if (record->lock != UNKNOWN_LOCK)
			add_fact(con, lock, &record->fact);
	}
	if (con->lists_blocked && con->ops->describe && !con->stop_time)
		find_open_waits(con);
}
