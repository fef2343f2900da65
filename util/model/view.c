// SPDX-License-Identifier: GPL-2.0
#include "model/view.h"
#include "base/intern.h"
#include "base/text.h"
#include "model/lock_group.h"

#include <string.h>

struct row_order {
	const struct column_list *columns;
	struct field_list fields; /* break ties, so that the same profile always prints the same */
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = *(const struct row *const *)left,
			 *b = *(const struct row *const *)right;
	const struct row_order *order = context;

	for (size_t i = 0; i < order->columns->nr; i++) {
		const struct column *column = order->columns->at[i];
		u64 x = column__value(column, a), y = column__value(column, b);

		if (x != y)
			return CMP(y, x);
	}
	return row__compare_keys(a, b, &order->fields);
}

/* A note, since that is saved with the rows that passed. */
static void note_undecided(struct view *view, u64 count, const char *noun)
{
	char *note;

	if (!count)
		return;
	note = xformat(
		"-S left out %llu %s%s that it could not decide, with a stack cut short; trace with a larger --max-stack",
		count, noun, count == 1 ? "" : "s");
	profile__note(&view->profile, note);
	free(note);
}

static void keep_sources(struct profile *profile, u32 sources)
{
	const char *lead = profile->filters ? " --source " : "--source ";

	profile->sources &= sources;
	for (int i = 0; i < NR_SOURCES; i++) {
		if (!(profile->sources & BIT(i)))
			continue;
		profile->filters = internf("%s%s%s", profile->filters ?: "", lead, source_names[i]);
		lead = ",";
	}
}

/* To wait for AccessExclusiveLock is mostly to wait for readers; ShareLock is a wait for a writer.
 */
static bool tells_of_readers(const struct row_key *key)
{
	if (key->mode)
		return strcmp(key->mode, "ExclusiveLock") != 0 &&
		       strcmp(key->mode, "ShareLock") != 0;
	return key->type && ends_with(key->type, ":R");
}

static bool is_part_of(const struct row *row, const struct row *whole, u32 dims)
{
	struct row_key key = row__project(row, dims), wanted = whole->key;

	if (whole->nr_locks) {
		key = lock_group__key(&key);
		wanted = lock_group__key(&wanted);
	}
	return !memcmp(&key, &wanted, sizeof(key));
}

void view__build(struct view *view, const struct profile *profile, const struct view_opts *opts)
{
	struct row_order order = { &opts->sort, fields__in_sort_order() };
	u64 undecided_waits = 0, undecided_holds = 0;
	bool had_readers = profile->had_readers;
	const struct row *row;

	*view = (struct view){ .opts = opts };
	profile__merge_totals(&view->profile, profile);
	view->profile.dims = opts->dims;
	view->profile.measures = opts->measures;
	view->profile.filters = filter__describe(&opts->filter, profile->filters);
	if (opts->filter.sources && (profile->sources & ~opts->filter.sources))
		keep_sources(&view->profile, opts->filter.sources);
	profile__for_each_row(row, profile) {
		struct row_key key;

		had_readers |= tells_of_readers(&row->key);
		if (row->nr_locks && filter__would_split(&opts->filter, &row->key)) {
			profile__note(
				&view->profile,
				"-L left out the rows that stand for several locks; save the run with -l");
			continue;
		}
		if (!filter__passes(&opts->filter, &row->key)) {
			view->profile.has_filtered = true;
			if (filter__cannot_decide(&opts->filter, &row->key)) {
				undecided_waits += row->wait.count;
				undecided_holds += row->hold.count;
			}
			continue;
		}
		if (opts->within && !is_part_of(row, opts->within, opts->within_dims))
			continue;
		key = row__project(row, opts->dims);
		row__merge(profile__row(&view->profile, &key), row);
		row__merge(&view->sum, row);
		if (key.blame == BLAME_HOLDER && lock_type__can_be_shared(row->key.type))
			view->blames_sharers = true;
		key = (struct row_key){ .source = row->key.source, .type = row->key.type };
		row__merge(profile__row(&view->by_type, &key), row);
	}
	lock_groups__fold(&view->profile);
	view->blames_sharers &= had_readers;
	/* Regrouped rows may no longer tell. */
	view->profile.had_readers = view->blames_sharers;
	note_undecided(view, undecided_waits, "wait");
	note_undecided(view, undecided_holds, "hold");

	view->rows = xzalloc(map__size(&view->profile.rows), sizeof(*view->rows));
	profile__for_each_row(row, &view->profile)
		view->rows[view->nr_rows++] = row;
	qsort_r(view->rows, view->nr_rows, sizeof(*view->rows), compare_rows, &order);
	if (opts->max_rows && !opts->is_why)
		view->nr_rows = MIN(view->nr_rows, opts->max_rows);
	/* A finding has just one of its waiters' stacks. */
	if (!opts->filters_findings || !opts->filter.functions.nr)
		verdict__build(&view->verdict, profile->diagnosis,
			       opts->filters_findings ? &opts->filter : NULL);
	verdict__judge(&view->verdict, &view->profile, view->sum.wait.count);
}

static bool has_same_lock(const struct link *link, const struct row_key *key, u32 dims)
{
	if (!key->type || !link->type ||
	    lock_type__family(link->type) != lock_type__family(key->type))
		return false;
	if ((dims & DIM_ADDR) && key->addr && !link->nr_locks)
		return link->addr == key->addr;
	if ((dims & DIM_ADDR) && !link->nr_locks && link->object != key->object)
		return false;
	return link->lock && key->lock ? function_of(link->lock) == function_of(key->lock) :
					 link->lock == key->lock;
}

static bool has_same_holder(const struct finding *finding, const struct row *row)
{
	if (finding->chain->has_holder)
		return row->key.blame == BLAME_HOLDER &&
		       finding->chain->holder.comm == row->holder_comm;
	return row->key.blame ==
	       (finding->cause.kind == CAUSE_WAKEUP ? BLAME_SCHEDULER : BLAME_UNKNOWN);
}

bool view__is_behind(const struct view *view, const struct row *row, const struct finding *finding)
{
	u32 dims = view->opts->dims;

	return finding->chain->source == row->key.source &&
	       (!(dims & DIM_CALLER) || finding->caller == row->key.stack) &&
	       (!(dims & DIM_LOCK) || has_same_lock(finding->chain, &row->key, dims)) &&
	       (!(dims & DIM_HOLDER) || has_same_holder(finding, row)) &&
	       (!(dims & DIM_THREAD) ||
		(finding->waiters.pid == row->key.pid && finding->waiters.comm == row->comm));
}

void view__release(struct view *view)
{
	profile__clear(&view->profile);
	profile__clear(&view->by_type);
	row__release(&view->sum);
	verdict__release(&view->verdict);
	free(view->rows);
}
