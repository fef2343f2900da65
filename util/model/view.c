// SPDX-License-Identifier: GPL-2.0
#include "model/view.h"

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
		bool by_address = (dims & DIM_ADDR) || row_key__goes_by_address(key);

		/* Readers and writers of one lock share its row, unless callers part them. */
		if (!part.type && key->type && (key->lock || by_address))
			part.type = lock_type__family(key->type);
		part.lock = key->lock;
		part.cache = key->cache;
		part.mode = dims & (DIM_CALLER | DIM_QUERY) ? key->mode : NULL;
		part.addr = by_address ? key->addr : 0;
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

/* So that the same profile always prints the same. */
static int compare_keys(const struct row_key *a, const struct row_key *b)
{
	int order = CMP(a->source, b->source);

	order = order ?: CMP(a->tid, b->tid);
	order = order ?: CMP(a->addr, b->addr);
	order = order ?: stack__compare(a->stack, b->stack);
	order = order ?: compare_names(a->type, b->type);
	order = order ?: compare_names(a->lock, b->lock);
	order = order ?: compare_names(a->cgroup, b->cgroup);
	order = order ?: compare_names(a->query, b->query);
	order = order ?: compare_names(a->mode, b->mode);
	order = order ?: CMP(a->blame, b->blame);
	order = order ?: CMP(a->holder_tid, b->holder_tid);
	order = order ?: stack__compare(a->holder_stack, b->holder_stack);
	return order ?: stack__compare(a->init_stack, b->init_stack);
}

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
	return compare_keys(&a->key, &b->key);
}

void view__build(struct view *view, const struct profile *profile, const struct view_opts *opts)
{
	const struct row *row;

	*view = (struct view){ .opts = opts };
	profile__merge_totals(&view->profile, profile);
	view->profile.dims = opts->dims;
	view->profile.measures = opts->measures;
	view->profile.filters = filter__describe(&opts->filter, profile->filters);
	profile__for_each_row(row, profile) {
		struct row_key key;

		if (!filter__passes(&opts->filter, &row->key)) {
			view->profile.hidden |= HIDDEN_BY_FILTER;
			continue;
		}
		if (opts->within) {
			key = project(&row->key, opts->within_dims);
			if (memcmp(&key, &opts->within->key, sizeof(key)))
				continue;
		}
		key = project(&row->key, opts->dims);
		row__merge(profile__row(&view->profile, &key), row);
		row__merge(&view->sum, row);
		if (key.blame == BLAME_HOLDER && lock_type__can_be_shared(row->key.type))
			view->blames_sharers = true;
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
