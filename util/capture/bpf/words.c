// SPDX-License-Identifier: GPL-2.0
/*
 * Joins the futex words of one lock.
 *
 * The probes know a lock by the word that is slept on. Where readers sleep on one word and writers
 * on another, a reader would not see the lock pass from writer to writer, and would blame the last
 * for all. Only a waiter's stack tells that its word is a lock's second, and the facts that follow
 * have no such stack. So that is remembered, and their ids are made those of the first word. The id
 * of a word grows with its address.
 */
#include "capture/bpf/lock_contention.h"

#define MAX_SECOND_WORDS 16384

static void learn(struct lock_contention *con, u64 word, u64 stack_id)
{
	const struct named_stack *stack = lock_contention__find_stack(con, stack_id);
	u32 *known = map__find(&con->second_words, &word, sizeof(word));
	u32 offset;

	if (!stack || word == UNKNOWN_LOCK)
		return;
	/* The memory may hold another kind of lock by now. */
	if (known)
		map__remove(&con->second_words, known);
	offset = con->ops->second_word(stack);
	if (offset)
		*(u32 *)map__add(&con->second_words, &word, sizeof(word), sizeof(offset)) = offset;
	if (map__size(&con->second_words) > MAX_SECOND_WORDS)
		map__remove(&con->second_words, map__next(&con->second_words, NULL));
}

u64 lock_contention__first_word(const struct lock_contention *con, u64 word)
{
	const u32 *offset = map__find(&con->second_words, &word, sizeof(word));

	return offset ? word - *offset : word;
}

void lock_contention__join_words(struct lock_contention *con)
{
	if (!con->ops->second_word)
		return;
	/* First, since the records come from several CPUs in no order. */
	vec__for_each(record, &con->records) {
		if (record->kind == STREAM_FACT && record->fact.kind == FACT_BLOCKED)
			learn(con, record->lock, record->fact.stack);
	}
	vec__for_each(record, &con->records)
		record->lock = lock_contention__first_word(con, record->lock);
}
