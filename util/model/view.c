// SPDX-License-Identifier: GPL-2.0
#include "model/view.h"
#include "base/units.h"

#include <string.h>

static struct row_key project(const struct row_key *key, u32 dims)
{
	struct row_key part = { .source = key->source };

	if (dims & DIM_CALLER) {
		part.type = key->type;
		part.stack = dims & DIM_STACK ? key->stack : stack__top(key->stack, 1);
		part.holder_stack =
			dims & DIM_STACK ? key->holder_stack : stack__top(key->holder_stack, 1);
	}
	if (dims & DIM_HOLDER) {
		part.blame = key->blame;
		part.holder_tid = key->holder_tid;
	} else {
		part.holder_stack = NULL;
	}
	if (dims & DIM_INIT)
		part.init_stack = key->init_stack;
	if (dims & DIM_QUERY) {
		part.type = key->type;
		part.query = key->query;
	}
	if (dims & DIM_LOCK) {
		/* Readers and writers of one lock share its row, unless callers part them. */
		if (!part.type && key->type && (key->lock || (dims & DIM_ADDR)))
			part.type = lock_type__family(key->type);
		part.lock = key->lock;
		part.cache = key->cache;
		part.mode = dims & (DIM_CALLER | DIM_QUERY) ? key->mode : NULL;
		part.addr = dims & DIM_ADDR ? key->addr : 0;
	}
	if (dims & DIM_THREAD) {
		part.pid = key->pid;
		part.tid = key->tid;
	}
	if (dims & DIM_CGROUP)
		part.cgroup = key->cgroup;
	return part;
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "");
}

/* Ties fall to the key, so that the same profile always prints the same. */
static int compare_rows(const void *left, const void *right, void *list)
{
	const struct row *a = *(const struct row *const *)left,
			 *b = *(const struct row *const *)right;
	const struct column_list *sort = list;

	for (size_t i = 0; i < sort->nr; i++) {
		u64 x = column__value(sort->at[i], a), y = column__value(sort->at[i], b);

		if (x != y)
			return CMP(y, x);
	}
	return CMP(a->key.source, b->key.source)				?:
		       CMP(a->key.tid, b->key.tid)				?:
		       CMP(a->key.addr, b->key.addr)				?:
		       stack__compare(a->key.stack, b->key.stack)		?:
		       compare_names(a->key.type, b->key.type)			?:
		       compare_names(a->key.lock, b->key.lock)			?:
		       compare_names(a->key.cgroup, b->key.cgroup)		?:
		       compare_names(a->key.query, b->key.query)		?:
		       compare_names(a->key.mode, b->key.mode)			?:
		       CMP(a->key.blame, b->key.blame)				?:
		       CMP(a->key.holder_tid, b->key.holder_tid)		?:
		       stack__compare(a->key.holder_stack, b->key.holder_stack) ?:
		       stack__compare(a->key.init_stack, b->key.init_stack);
}

void view__build(struct view *view, const struct profile *profile, const struct view_opts *opts)
{
	const struct row *row;

	*view = (struct view){ .opts = opts };
	profile__merge_totals(&view->profile, profile);
	view->profile.dims = opts->dims;
	profile__for_each_row(row, profile) {
		struct row_key key;

		if (!filter__passes(&opts->filter, &row->key))
			continue;
		if (opts->within) {
			key = project(&row->key, opts->within_dims);
			if (memcmp(&key, &opts->within->key, sizeof(key)))
				continue;
		}
		key = project(&row->key, opts->dims);
		row__merge(profile__row(&view->profile, &key), row);
		row__merge(&view->sum, row);
		key = (struct row_key){ .source = row->key.source, .type = row->key.type };
		row__merge(profile__row(&view->by_type, &key), row);
	}

	view->rows = xzalloc(map__size(&view->profile.rows), sizeof(*view->rows));
	profile__for_each_row(row, &view->profile)
		view->rows[view->nr_rows++] = row;
	qsort_r(view->rows, view->nr_rows, sizeof(*view->rows), compare_rows, (void *)&opts->sort);
	if (opts->max_rows)
		view->nr_rows = MIN(view->nr_rows, opts->max_rows);
}

void view__release(struct view *view)
{
	profile__clear(&view->profile);
	profile__clear(&view->by_type);
	row__release(&view->sum);
	free(view->rows);
}

static const char *waits(u64 count)
{
	return count == 1 ? "wait" : "waits";
}

void view__remarks(const struct view *view, str_vec *remarks)
{
	const struct timing *wait = &view->sum.wait;
	char cost[TIME_TEXT_SIZE], each[TIME_TEXT_SIZE];

	if (wait->failed)
		vec__push(remarks, xformat("%llu %s failed: ended without the lock (-F failed)",
					   wait->failed, waits(wait->failed)));
	if (wait->unfinished)
		vec__push(
			remarks,
			xformat("%llu %s unfinished: timed up to the end of the trace (-F unfinished)",
				wait->unfinished, waits(wait->unfinished)));
	if (view->sum.hold.unfinished)
		vec__push(
			remarks,
			xformat("%llu of the holds had not ended: timed up to the end of the trace",
				view->sum.hold.unfinished));
	if (view->profile.unmatched)
		vec__push(
			remarks,
			xformat("%llu of the releases matched no acquisition, which may have come before the trace",
				view->profile.unmatched));
	for (int i = 0; i < NR_LOSSES; i++) {
		u64 count = view->profile.lost.count[i];

		if (count)
			vec__push(remarks, xformat("%llu %s%s %s: %s", count, loss_info[i].noun,
						   count == 1 ? "" : "s", loss_info[i].fate,
						   loss_info[i].reason));
	}
	if (view->profile.probe_hits)
		vec__push(
			remarks,
			xformat("timing holds cost %s of CPU time: %llu probe hits of %s, up to one of which is in each hold",
				format_time_bare(cost, view->profile.probe_ns),
				view->profile.probe_hits,
				format_time_bare(each, view->profile.probe_ns /
							       view->profile.probe_hits)));
	vec__for_each(note, &view->profile.notes)
		vec__push(remarks, xstrcopy(*note));
}
