// SPDX-License-Identifier: GPL-2.0
/*
 * In a strict queue nobody overtakes. So whoever is seen in a waiter's way, as a holder or ahead of
 * it, has been in its way since the wait began. Each look therefore explains the time since the
 * look before, and a blocker that was itself waiting then is a link, as any holder is.
 *
 *   looks        │      │      │      │
 *   SELECT  ├─ ALTER ───────── ALTER ─┼─ by the facts ─┤
 *
 * After the last look the facts tell more, if the lock was got. If it was not, the last blocker is
 * taken to have stayed. The pieces still add up to the wait.
 */
#include "analysis/queues.h"

static struct blocking_range looks_at(struct window *window, const struct wait *wait)
{
	if (!source__is_database(wait->key.source) ||
	    !lock_type__is_of_transaction(wait->key.type, wait->key.source))
		return (struct blocking_range){};
	return window__blockings(window, wait->waiter.id, wait->begin, wait->end);
}

struct blocking queues__last_look(struct window *window, const struct wait *wait)
{
	struct blocking_range looks = looks_at(window, wait);

	return looks.at == looks.end ? (struct blocking){} : looks.end[-1];
}

/* Of the blocker alone: its state is known only for a part of its time. */
static struct piece piece_of(const struct blocking *look, u64 begin, u64 end)
{
	const struct party *blocker = &look->blocker;

	return (struct piece){ .begin = begin,
			       .end = end,
			       .blame = blocker->tid ? BLAME_HOLDER : BLAME_UNKNOWN,
			       .thread = { blocker->comm, blocker->pid, blocker->tid },
			       .is_seen = true,
			       .cause = look->stamp.kind };
}

static void add_look(const struct blocking *look, u64 from, u64 until, piece_vec *pieces)
{
	struct piece piece = piece_of(look, MIN(MAX(look->since, from), until), until);

	if (piece.begin > from)
		vec__push(pieces, piece_of(look, from, piece.begin));
	piece.backend = look->blocker.backend;
	if (piece.begin < until)
		vec__push(pieces, piece);
}

/* The pieces of the facts from @from on. Until they tell of another, the last blocker goes on. */
static void add_rest(const piece_vec *by_facts, const struct blocking *last, u64 from,
		     piece_vec *pieces)
{
	vec__for_each(piece, by_facts) {
		struct piece rest = *piece;

		if (piece->end <= from)
			continue;
		if (piece->begin <= from && piece->blame == BLAME_UNKNOWN && !piece->is_lost)
			rest = piece_of(last, from, piece->end);
		rest.begin = MAX(piece->begin, from);
		vec__push(pieces, rest);
	}
}

/*
 * A blocker keeps its lock until its transaction ends, so all its pieces in a row are of one
 * transaction. They get its greatest age, or they would be findings both of a young and of an old
 * one.
 */
static void spread_ages(piece_vec *pieces)
{
	for (size_t first = 0, end; first < pieces->nr; first = end) {
		u32 blocker = pieces->at[first].thread.id;
		u64 age = 0;

		for (end = first; end < pieces->nr && pieces->at[end].thread.id == blocker; end++)
			age = MAX(age, pieces->at[end].backend.transaction_ns);
		while (first < end)
			pieces->at[first++].backend.transaction_ns = age;
	}
}

void queues__refine(struct window *window, const struct wait *wait, piece_vec *pieces)
{
	struct blocking_range looks = looks_at(window, wait);
	piece_vec by_facts = *pieces;
	u64 from = wait->begin;

	if (looks.at == looks.end)
		return;
	*pieces = (piece_vec){};
	if (looks.cut_at > from) {
		from = MIN(looks.cut_at, MIN(looks.at->first, wait->end));
		vec__push(pieces,
			  (struct piece){ wait->begin, from, BLAME_UNKNOWN, .is_lost = true });
	}
	for (const struct blocking *look = looks.at; look != looks.end; look++) {
		u64 until = MIN(look->stamp.time, wait->end);

		if (look + 1 == looks.end && wait->outcome != OUTCOME_ACQUIRED)
			until = wait->end;
		add_look(look, from, until, pieces);
		from = until;
	}
	add_rest(&by_facts, looks.end - 1, from, pieces);
	spread_ages(pieces);
	vec__free(&by_facts);
}
