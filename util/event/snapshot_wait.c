// SPDX-License-Identifier: GPL-2.0
#include "event/snapshot_wait.h"

struct wait snapshot_wait__interval(const struct thread_snapshot *thread, u64 begin, u64 end)
{
	const struct party *party = &thread->party;
	struct wait wait = {
		.begin = begin,
		.end = end,
		.before_ns = begin - MIN(thread->wait.since, begin),
		.lock = window__lock_id(NR_SOURCES, party->tid),
		.waiter = party__thread(party),
		.traits = NAMES_OWNER | STAYS_QUEUED,
		.outcome = OUTCOME_UNFINISHED,
		.cause = thread->wait.cause,
		.is_counted = thread->is_target,
		.inferred = thread->wait.inferred,
		.key = thread->wait.key,
	};

	if (thread->wait.flags & WAIT_IS_PRIVATE)
		wait.traits |= IS_PRIVATE;
	if (thread->wait.flags & WAIT_IS_UNEXPLAINED)
		wait.traits |= IS_UNEXPLAINED;
	wait.key.query = party->backend.query;
	wait.key.stack = party->place.stack;
	if (wait.key.source == SOURCE_KERNEL) {
		wait.key.user_stack = party->place.stack;
		wait.key.stack = party->place.kernel_stack;
	}
	return wait;
}

u64 snapshot_wait__lock_id(const struct thread_snapshot *thread)
{
	const struct snapshot_wait *wait = &thread->wait;
	u64 id = wait->key.addr;

	if (!id && source__is_database(wait->key.source) &&
	    !lock_type__is_of_transaction(wait->key.type, wait->key.source))
		id = (u64)wait->key.lock;
	if (!id)
		return window__lock_id(NR_SOURCES, thread->party.tid);
	id = id * GOLDEN_RATIO + (wait->flags & WAIT_IS_PRIVATE ? thread->party.pid : 0);
	return window__lock_id(NR_SOURCES + 1, id * GOLDEN_RATIO);
}

void window__add_holder(struct window *window, u64 lock, u64 time, struct thread holder)
{
	struct fact_range facts = window__facts(window, lock, time, time);

	while (facts.at != facts.end && facts.at->stamp.kind != FACT_BLOCKED)
		facts.at++;
	if (facts.at == facts.end)
		window__add_fact(
			window, lock,
			&(struct fact){ .stamp = { time, FACT_BLOCKED }, .other = holder });
}

void window__add_owner(struct window *window, const struct wait *wait, struct thread owner)
{
	struct fact_range facts = window__facts(window, wait->lock, wait->begin, wait->begin);

	if (facts.at == facts.end)
		window__add_fact(window, wait->lock,
				 &(struct fact){ .stamp = { wait->begin, FACT_BLOCKED },
						 .other = owner,
						 .waiter = wait->waiter.id });
}
