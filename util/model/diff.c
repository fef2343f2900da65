// SPDX-License-Identifier: GPL-2.0
#include "model/diff.h"
#include "base/intern.h"
#include "base/text.h"

#include <math.h>

/* A row fails --fail-above only if it also grew by this share of the larger total. */
#define MIN_SHARE 0.01

/* An address means nothing in another run. */
static const char *stable_name(const char *name)
{
	return name && !starts_with(name, "0x") ? function_of(name) : NULL;
}

static void add(struct change *change, int run, const struct row *row, u64 duration)
{
	double seconds = (double)MAX(duration, 1) / NSEC_PER_SEC;

	change->waits[run] += row->wait.count / seconds;
	change->wait_ns[run] += row->wait.total / seconds;
}

static struct change *change_of(struct diff *diff, const struct row *row)
{
	struct row name = { .key.source = row->key.source };
	const char *type = row->key.type;
	struct change *change;

	if (diff->dims & DIM_CALLER) {
		const char *caller = stable_name(stack__caller(row->key.stack));

		name.key.type = type;
		if (caller)
			name.key.stack = stack__intern(&(struct frame){ .name = caller }, 1);
	} else if (type && (diff->dims & DIM_LOCK)) {
		name.key.type = lock_type__family(type);
	}
	if (diff->dims & DIM_LOCK)
		name.key.lock = stable_name(row->key.lock);
	if (diff->dims & DIM_THREAD)
		name.comm = row->comm;
	change = map__get(&diff->by_key, &name, offsetof(struct row, comm_time), sizeof(*change));
	change->row = name;
	return change;
}

static int largest_first(const void *left, const void *right)
{
	const struct change *a = *(const struct change *const *)left,
			    *b = *(const struct change *const *)right;

	int order = CMP(fabs(b->wait_ns[1] - b->wait_ns[0]), fabs(a->wait_ns[1] - a->wait_ns[0]));

	return order ?: CMP(b->wait_ns[1], a->wait_ns[1]);
}

void diff__build(struct diff *diff, const struct profile runs[2], const struct filter *filter)
{
	u32 common = runs[0].dims & runs[1].dims;
	const struct change *change;
	const struct row *row;

	*diff = (struct diff){ .dims = common & (DIM_CALLER | DIM_LOCK) ?: common & DIM_THREAD,
			       .sources = runs[0].sources | runs[1].sources };
	for (int run = 0; run < 2; run++) {
		profile__for_each_row(row, &runs[run]) {
			if (!row->wait.count || !filter__passes(filter, &row->key))
				continue;
			add(change_of(diff, row), run, row, runs[run].duration);
			add(&diff->total, run, row, runs[run].duration);
		}
	}
	map__for_each(change, &diff->by_key)
		vec__push(&diff->changes, change);
	vec__sort(&diff->changes, largest_first);
}

void diff__release(struct diff *diff)
{
	map__clear(&diff->by_key);
	vec__free(&diff->changes);
}

double change__growth(const struct change *change)
{
	if (change->wait_ns[0] == change->wait_ns[1])
		return 0;
	return change->wait_ns[0] > 0 ? 100 * (change->wait_ns[1] / change->wait_ns[0] - 1) :
					INFINITY;
}

const struct change *diff__worse_than(const struct diff *diff, double percent)
{
	double least = MIN_SHARE * MAX(diff->total.wait_ns[0], diff->total.wait_ns[1]);

	if (change__growth(&diff->total) > percent)
		return &diff->total;
	vec__for_each(change, &diff->changes) {
		if (change__growth(*change) > percent &&
		    (*change)->wait_ns[1] - (*change)->wait_ns[0] >= least)
			return *change;
	}
	return NULL;
}
