// SPDX-License-Identifier: GPL-2.0
/*
 * Between two looks, threads may come to a lock and go again unseen, so the rules of holders.c do
 * not hold. But all who sleep on it at a look are marked, and the next release wakes one of them.
 * So the first fact after a look tells who held the lock then: a release, or the owner that it
 * names.
 *
 *            look                 look
 *   A  ──hold─┊──┐release          ┊
 *   B   wait  ┊  └ woken ──────────┊─┌──hold──┐release     C's wait: A's at the first look,
 *   C   wait  ┊                    ┊          └ woken      and B's wake-up at the second
 *
 * While a waiter that was woken has not run, the lock is being handed over, and nobody is blamed.
 */
#include "analysis/looks.h"

/* A statement is read within this time of its look. */
#define READING_NS (5 * NSEC_PER_MSEC)

static struct piece wakeup_of(u32 waiter)
{
	return (struct piece){ .blame = BLAME_SCHEDULER, .thread.id = waiter };
}

/* Whether the thread was itself waiting for the lock at that time. */
static bool was_waiter(struct window *window, const struct wait *wait, u32 id, u64 time)
{
	wait_vec waits = {};
	bool is_found = false;

	window__waits_of(window, id, time, time + 1, false, &waits);
	vec__for_each(other, &waits)
		is_found |= other->lock == wait->lock;
	vec__free(&waits);
	return is_found;
}

/* Its end is that of the hold, if that was seen; else 0. */
static struct piece piece_at(struct window *window, const struct wait *wait, u64 time)
{
	struct fact_range facts = window__facts(window, wait->lock, time, wait->end);
	struct piece piece = { .blame = BLAME_UNKNOWN, .is_lost = facts.cut_at >= time };

	for (const struct fact *fact = facts.at; !piece.is_lost && fact != facts.end; fact++) {
		bool is_release = fact->stamp.kind == FACT_RELEASED;

		if (fact->stamp.kind == FACT_WOKEN && fact->stamp.time == time) {
			piece = wakeup_of(fact->waiter);
			/* Such a waiter mostly wakes by itself, and finds the lock taken. */
			if (!(wait->traits & CHANGES_UNSEEN))
				break;
		}
		if (fact->stamp.kind == FACT_WOKEN)
			continue;
		if (is_release && (piece.blame == BLAME_SCHEDULER ||
				   was_waiter(window, wait, fact->other.id, time)))
			break;
		if (fact->other.id == wait->waiter.id && wait->outcome == OUTCOME_ACQUIRED)
			break;
		return (struct piece){ .end = is_release ? fact->stamp.time : 0,
				       .blame = BLAME_HOLDER,
				       .thread = fact->other,
				       .release = fact->stack,
				       .is_seen = true };
	}
	return piece;
}

static void add_statement(struct window *window, struct piece *piece, u64 time)
{
	struct statement_sample sample = window__statement_from(window, piece->thread.id, time);

	if (sample.query && sample.since <= time && sample.stamp.time < time + READING_NS)
		piece->backend = (struct backend){ .query = sample.query, .is_sample = true };
}

/* A hold that was named by its owner goes on to the release that ends it, which tells where. */
static void find_release(struct window *window, const struct wait *wait, struct piece *piece,
			 u64 time, u64 until)
{
	struct fact_range facts = window__facts(window, wait->lock, time, until);

	while (facts.at != facts.end && facts.at->stamp.kind != FACT_RELEASED)
		facts.at++;
	if (facts.at == facts.end || facts.at->other.id != piece->thread.id)
		return;
	piece->end = facts.at->stamp.time;
	piece->release = facts.at->stack;
}

static void append(piece_vec *pieces, struct piece piece, bool *is_hold_open)
{
	struct piece *last = pieces->nr ? &pieces->at[pieces->nr - 1] : NULL;

	if (piece.begin >= piece.end)
		return;
	if (last && *is_hold_open && last->blame == piece.blame &&
	    last->thread.id == piece.thread.id && last->is_lost == piece.is_lost &&
	    last->backend.query == piece.backend.query) {
		last->end = piece.end;
		last->release = piece.release;
	} else {
		vec__push(pieces, piece);
	}
	*is_hold_open = !piece.release;
}

void looks__cut_by_holders(struct window *window, const struct wait *wait, piece_vec *pieces)
{
	const u64 woken = wait->woken ?: wait->end;
	struct fact_range facts = window__facts(window, wait->lock, wait->begin, woken);
	struct piece piece = { wait->begin, .blame = BLAME_UNKNOWN,
			       .is_lost = facts.cut_at >= woken };
	bool is_hold_open = false, is_first = true;

	pieces->nr = 0;
	for (; facts.at != facts.end; facts.at++) {
		if (facts.at->stamp.kind != FACT_BLOCKED)
			continue;
		piece.end = is_first ? piece.begin : facts.at->stamp.time;
		append(pieces, piece, &is_hold_open);
		piece = (struct piece){ piece.end,
					.blame = facts.at->other.id ? BLAME_HOLDER : BLAME_UNKNOWN,
					.thread = facts.at->other, .is_seen = true };
		is_first = false;
	}
	piece.end = woken;
	append(pieces, piece, &is_hold_open);
	piece = wakeup_of(wait->waiter.id);
	piece.begin = woken;
	piece.end = wait->end;
	if (piece.begin < piece.end || !pieces->nr)
		vec__push(pieces, piece);
}

size_t looks__cut(struct window *window, const struct wait *wait, piece_vec *pieces)
{
	const struct look_range looks = window__looks(window, wait->begin, wait->woken);
	struct piece last = wakeup_of(wait->waiter.id);
	bool is_hold_open = false;
	u64 from = wait->begin;

	pieces->nr = 0;
	for (const struct stamp *look = looks.at; look != looks.end; look++) {
		u64 until = look + 1 == looks.end ? wait->woken : look[1].time;
		struct piece piece = piece_at(window, wait, look->time);

		if (piece.blame == BLAME_HOLDER && !piece.end)
			find_release(window, wait, &piece, look->time, until);
		if (piece.blame == BLAME_HOLDER && source__is_database(wait->key.source))
			add_statement(window, &piece, look->time);
		if (piece.end <= look->time || piece.end > until || look + 1 == looks.end)
			piece.end = until;
		piece.begin = from;
		append(pieces, piece, &is_hold_open);
		from = MAX(from, piece.end);
	}
	/* No look tells of a sleep that was over when the first came. */
	append(pieces, (struct piece){ from, wait->woken, .blame = BLAME_UNKNOWN }, &is_hold_open);
	last.begin = wait->woken;
	last.end = wait->end;
	if (last.begin < last.end || !pieces->nr)
		vec__push(pieces, last);
	return looks.end - looks.at;
}
