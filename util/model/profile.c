// SPDX-License-Identifier: GPL-2.0
#include "model/profile.h"
#include "base/intern.h"

#include <stdio.h>
#include <string.h>

const char *const blame_names[NR_BLAMES] = {
	[BLAME_NONE] = "",
	[BLAME_HOLDER] = "thread",
	[BLAME_UNKNOWN] = "unknown",
	[BLAME_SCHEDULER] = "scheduling_delay",
};

static struct row_key coarser_key(const struct profile *profile, const struct row_key *key)
{
	struct row_key coarse = *key;

	coarse.addr = 0;
	coarse.object = NULL;
	if (map__size(&profile->rows) >= profile->max_rows) {
		coarse.stack = stack__top(key->stack, 1);
		coarse.user_stack = NULL;
		coarse.query = NULL;
	}
	return coarse;
}

struct row *profile__row(struct profile *profile, const struct row_key *key)
{
	struct row *row = map__find(&profile->rows, key, sizeof(*key));
	struct row_key coarse;

	if (row)
		return row;
	if (profile->max_rows && map__size(&profile->rows) >= profile->max_rows / 2) {
		coarse = coarser_key(profile, key);
		key = &coarse;
	}
	row = map__get(&profile->rows, key, sizeof(*key), sizeof(*row));
	row->key = *key;
	return row;
}

bool row_key__goes_by_address(const struct row_key *key)
{
	return key->source == SOURCE_PTHREAD && !key->lock && key->addr;
}

const char *row_key__lock(const struct row_key *key, char text[ADDRESS_TEXT_SIZE])
{
	if (!row_key__goes_by_address(key))
		return key->lock;
	snprintf(text, ADDRESS_TEXT_SIZE, "%#llx", key->addr);
	return text;
}

struct place row_key__place(const struct row_key *key)
{
	if (key->source == SOURCE_KERNEL)
		return (struct place){ .stack = key->user_stack, .kernel_stack = key->stack };
	return (struct place){ .stack = key->stack };
}

static void *member_at(const struct row *row, size_t offset)
{
	return offset ? (char *)row + offset : NULL;
}

struct timing *row__timing(const struct row *row, enum measure measure)
{
	return member_at(row, measure_info[measure].timing);
}

struct longest *row__longest(const struct row *row, enum measure measure)
{
	return member_at(row, measure_info[measure].longest);
}

const char *row__holder(const struct row *row)
{
	switch (row->key.blame) {
	case BLAME_NONE:
		return "";
	case BLAME_HOLDER:
		return row->holder_comm ?: internf(":%u", row->key.holder_tid);
	case BLAME_SCHEDULER:
		return "(scheduling delay)";
	default:
		return "(unknown holder)";
	}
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
	into->nr_locks = MAX(into->nr_locks, from->nr_locks);
	into->backend = from->backend ?: into->backend;
	into->holder_comm = from->holder_comm ?: into->holder_comm;
	measures__for_each(measure, ALL_MEASURES) {
		const struct timing *added = row__timing(from, measure);
		struct timing *sum = row__timing(into, measure);
		struct longest *longest = row__longest(into, measure);

		if (longest && added->count && added->max >= sum->max)
			*longest = *row__longest(from, measure);
		timing__merge(sum, added);
	}
}

void row__release(struct row *row)
{
	measures__for_each(measure, ALL_MEASURES)
		timing__release(row__timing(row, measure));
}

bool profile__note(struct profile *profile, const char *note)
{
	size_t before = map__size(&profile->notes);

	map__get(&profile->notes, note, strlen(note), sizeof(bool));
	return map__size(&profile->notes) > before;
}

bool profile__note_gap(struct profile *profile, const char *note)
{
	bool is_new = profile__note(profile, note);

	*(bool *)map__get(&profile->notes, note, strlen(note), sizeof(bool)) = true;
	return is_new;
}

bool profile__is_gap(const struct profile *profile, const char *note)
{
	const bool *is_gap = map__find(&profile->notes, note, strlen(note));

	return is_gap && *is_gap;
}

bool profile__has_gaps(const struct profile *profile)
{
	const bool *is_gap;

	map__for_each(is_gap, &profile->notes) {
		if (*is_gap)
			return true;
	}
	return false;
}

void profile__merge_notes(struct profile *into, const struct profile *from)
{
	const bool *is_gap;

	map__for_each(is_gap, &from->notes)
		(*is_gap ? profile__note_gap : profile__note)(into, map__key(is_gap));
}

const char *profile__next_note(const struct profile *profile, const char *note)
{
	const void *entry = note ? map__find(&profile->notes, note, strlen(note)) : NULL;

	entry = map__next(&profile->notes, entry);
	return entry ? map__key(entry) : NULL;
}

void profile__merge_totals(struct profile *into, const struct profile *from)
{
	into->sources |= from->sources;
	into->dims = from->dims;
	into->measures = from->measures;
	if (!into->duration)
		into->start_time = from->start_time;
	into->duration += from->duration;
	into->nr_waits += from->nr_waits;
	into->unmatched += from->unmatched;
	into->probe_hits += from->probe_hits;
	into->probe_ns += from->probe_ns;
	into->hidden_ns += from->hidden_ns;
	into->lacks_hidden |= from->lacks_hidden;
	into->has_filtered |= from->has_filtered;
	into->had_readers |= from->had_readers;
	into->filters = from->filters;
	losses__add(&into->lost, &from->lost);
	overhead__add(&into->overhead, &from->overhead);
	profile__merge_notes(into, from);
}

void profile__merge(struct profile *into, const struct profile *from)
{
	const struct row *row;

	profile__merge_totals(into, from);
	if (from->diagnosis)
		diagnosis__merge(&into->diagnosis, from->diagnosis);
	profile__for_each_row(row, from)
		row__merge(profile__row(into, &row->key), row);
}

void profile__clear(struct profile *profile)
{
	struct row *row;

	profile__for_each_row(row, profile)
		row__release(row);
	map__clear(&profile->rows);
	map__clear(&profile->notes);
	diagnosis__free(profile->diagnosis);
	*profile = (struct profile){ .sources = profile->sources,
				     .dims = profile->dims,
				     .measures = profile->measures };
}
