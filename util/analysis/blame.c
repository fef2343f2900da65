// SPDX-License-Identifier: GPL-2.0
#include "analysis/blame.h"
#include "analysis/looks.h"

/* Pieces that belong in one row compare equal. */
static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	if (a->blame != b->blame || a->blame != BLAME_HOLDER)
		return CMP(a->blame, b->blame);
	/* A server has a new goroutine for each request, so those go by their function. */
	if (is_goroutine(a->thread.id) && is_goroutine(b->thread.id))
		return CMP(a->thread.comm, b->thread.comm) ?: CMP(a->release, b->release);
	return CMP(a->thread.id, b->thread.id) ?: CMP(a->release, b->release);
}

/* A wait fails for the last thread that held the lock, and not for its own wake-up. */
static struct piece last_to_blame(const piece_vec *pieces)
{
	size_t i = pieces->nr - 1;

	while (i && pieces->at[i].blame == BLAME_SCHEDULER)
		i--;
	return pieces->at[i];
}

static void add_share(struct profile *profile, const struct wait *wait, const struct piece *piece,
		      u64 ns, enum outcome outcome)
{
	u64 count = wait__count(wait);
	struct row_key key = wait->key;
	struct row *row;

	key.blame = piece->blame;
	if (piece->blame == BLAME_HOLDER) {
		key.holder_tid = visible_id(piece->thread.id);
		key.holder_stack = piece->release;
		key.holder_goroutine = is_goroutine(piece->thread.id) ? piece->thread.comm : NULL;
	}
	row = profile__row(profile, &key);
	if (profile->dims & DIM_THREAD)
		row__set_comm(row, wait->waiter.comm, wait->end);
	if (piece->blame == BLAME_HOLDER && piece->thread.comm)
		row->holder_comm = piece->thread.comm;
	row->backend = wait->backend ?: row->backend;
	if (ns >= row->wait.max)
		row->longest_wait = wait->longest;
	if (wait->woken && wait->stands_for_ns)
		ns = (unsigned __int128)ns * wait->stands_for_ns / (wait->end - wait->begin ?: 1);
	timing__add_bucket(&row->wait, count, ns, ns / count, (ns + count - 1) / count);
	row->wait.failed += outcome == OUTCOME_FAILED ? count : 0;
	row->wait.unfinished += outcome == OUTCOME_UNFINISHED;
	row->wait.older += wait->before_ns > 0;
	row->wait.oldest = MAX(row->wait.oldest, wait->before_ns);
}

void blame__add_wait(struct profile *profile, const struct wait *wait, piece_vec *pieces)
{
	const struct piece last = last_to_blame(pieces);
	u64 ns = 0;

	vec__sort(pieces, compare_pieces);
	for (size_t i = 0; i < pieces->nr; i++) {
		const struct piece *piece = &pieces->at[i];

		ns += piece->end - piece->begin;
		if (i + 1 < pieces->nr && !compare_pieces(piece, piece + 1))
			continue;
		add_share(profile, wait, piece, ns,
			  compare_pieces(piece, &last) ? OUTCOME_ACQUIRED : wait->outcome);
		ns = 0;
	}
	profile->nr_waits += wait__count(wait);
}

void blame__add_whole_wait(struct profile *profile, const struct wait *wait)
{
	if (wait->is_continued)
		return;
	add_share(profile, wait, &(struct piece){}, wait->earlier_ns + wait->end - wait->begin,
		  wait->outcome);
	profile->nr_waits += wait__count(wait);
}

void blame__add_sum(struct profile *profile, const struct wait_sum *sum)
{
	struct row part = { sum->key, sum->comm, sum->time, .backend = sum->backend };

	part.key.blame = profile->dims & DIM_HOLDER ? BLAME_UNKNOWN : BLAME_NONE;
	timing__add_bucket(&part.wait, sum->count, sum->total, sum->min, sum->max);
	part.wait.failed = sum->outcome == OUTCOME_FAILED ? sum->count : 0;
	part.wait.unfinished = sum->outcome == OUTCOME_UNFINISHED ? sum->count : 0;
	profile->nr_waits += sum->count;
	row__merge(profile__row(profile, &part.key), &part);
	row__release(&part);
}

void blame__add_waits(struct profile *profile, struct window *window, const wait_vec *waits)
{
	piece_vec pieces = {};

	vec__for_each(wait, waits) {
		if (!(profile->dims & DIM_HOLDER)) {
			blame__add_whole_wait(profile, wait);
			continue;
		}
		profile->had_readers = profile->had_readers || window__met_readers(window, wait);
		if (wait->traits & HAS_SEEN_HOLDERS)
			looks__cut_by_holders(window, wait, &pieces);
		else if (wait->woken)
			looks__cut(window, wait, &pieces);
		else
			holders__cut(window, wait, &pieces);
		blame__add_wait(profile, wait, &pieces);
	}
	vec__free(&pieces);
}

void blame__settle(struct window *window, u64 until, struct profile *into)
{
	wait_vec ended = window__take_waits(window, until);

	blame__add_waits(into, window, &ended);
	vec__free(&ended);
	window__trim(window);
}
