// SPDX-License-Identifier: GPL-2.0
#include "model/profile.h"

struct row *profile__row(struct profile *profile, const struct row_key *key)
{
	struct row *row = map__find(&profile->rows, key, sizeof(*key));

	if (!row) {
		row = map__add(&profile->rows, key, sizeof(*key), sizeof(*row));
		row->key = *key;
	}
	return row;
}

void row__set_comm(struct row *row, const char *comm, u64 time)
{
	if (comm && time >= row->comm_time) {
		row->comm = comm;
		row->comm_time = time;
	}
}

void row__merge(struct row *into, const struct row *from)
{
	row__set_comm(into, from->comm, from->comm_time);
	into->backend = from->backend ?: into->backend;
	into->holder_comm = from->holder_comm ?: into->holder_comm;
	if (from->wait.count && from->wait.max >= into->wait.max)
		into->longest_wait = from->longest_wait;
	if (from->hold.count && from->hold.max >= into->hold.max)
		into->longest_hold = from->longest_hold;
	timing__merge(&into->wait, &from->wait);
	timing__merge(&into->hold, &from->hold);
}

void row__release(struct row *row)
{
	timing__release(&row->wait);
	timing__release(&row->hold);
}

void profile__note(struct profile *profile, const char *interned_note)
{
	vec__for_each(note, &profile->notes) {
		if (*note == interned_note)
			return;
	}
	vec__push(&profile->notes, interned_note);
}

void profile__merge_totals(struct profile *into, const struct profile *from)
{
	into->sources |= from->sources;
	into->dims = from->dims;
	into->start_time = into->start_time ?: from->start_time;
	into->duration += from->duration;
	into->nr_waits += from->nr_waits;
	into->unmatched += from->unmatched;
	into->probe_hits += from->probe_hits;
	into->probe_ns += from->probe_ns;
	losses__add(&into->lost, &from->lost);
	vec__for_each(note, &from->notes)
		profile__note(into, *note);
}

void profile__merge(struct profile *into, const struct profile *from)
{
	const struct row *row;

	profile__merge_totals(into, from);
	profile__for_each_row(row, from)
		row__merge(profile__row(into, &row->key), row);
}

void profile__clear(struct profile *profile)
{
	struct row *row;

	profile__for_each_row(row, profile)
		row__release(row);
	map__clear(&profile->rows);
	vec__free(&profile->notes);
	*profile = (struct profile){ .sources = profile->sources, .dims = profile->dims };
}
