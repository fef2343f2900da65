// SPDX-License-Identifier: GPL-2.0
/*
 * To copy the statement at every wait and release would cost more than the waits do. So the probes
 * copy a few hundred a second, each with the time at which it began.
 *
 *   holder   ├─ UPDATE ─┤   ├─ COMMIT ──────┤ release, and a sample
 *   waiter        ├─ an earlier one ─┼──────┤
 *
 * A piece that ends in a sampled statement is marked as a sample, all of it: also the part before
 * that statement, which has none. So the marked parts are a fair sample of a finding's time, and
 * the COMMIT at which every transaction lets go does not get the blame for what came before it.
 *
 * Limit: a holder's earlier statements are unknown for an LWLock or a wait of under about 30 ms:
 * only the one in which it let go is sampled. --queries has every waiter's.
 */
#include "analysis/statements.h"

struct backend statements__of_waiter(struct window *window, const struct wait *wait)
{
	struct statement_sample sample =
		window__statement_from(window, wait->waiter.id, wait->begin);

	if (!sample.query || sample.since > wait->begin)
		return (struct backend){};
	return (struct backend){ .query = sample.query, .is_sample = true };
}

static void add_piece(struct window *window, struct piece piece, piece_vec *pieces)
{
	struct statement_sample sample = {};

	if (piece.blame == BLAME_HOLDER && !piece.is_seen)
		sample = window__statement_from(window, piece.thread.id, piece.end);
	if (sample.query && sample.since < piece.end) {
		piece.backend.is_sample = true;
		if (sample.since > piece.begin) {
			struct piece earlier = piece;

			earlier.end = piece.begin = sample.since;
			vec__push(pieces, earlier);
		}
		piece.backend.query = sample.query;
	}
	vec__push(pieces, piece);
}

void statements__refine(struct window *window, const struct wait *wait, piece_vec *pieces)
{
	piece_vec whole = *pieces;

	if (!source__is_database(wait->key.source))
		return;
	*pieces = (piece_vec){};
	vec__for_each(piece, &whole)
		add_piece(window, *piece, pieces);
	vec__free(&whole);
}
