// SPDX-License-Identifier: GPL-2.0
#include "model/lock_group.h"
#include "base/text.h"

struct group {
	struct row sum;
	struct row_key hottest;
	u64 most_ns;
	u32 nr_rows;
};

struct row_key lock_group__key(const struct row_key *key)
{
	struct row_key common = *key;

	if (key->source != SOURCE_PTHREAD)
		return common;
	common.addr = 0;
	/* In such a name, the offset is that of code. */
	if (key->lock && !starts_with(key->lock, INIT_PREFIX))
		common.lock = function_of(key->lock);
	return common;
}

static void add_to_group(struct map *groups, const struct row *row)
{
	struct row_key key = lock_group__key(&row->key);
	struct group *group = map__get(groups, &key, sizeof(key), sizeof(*group));

	group->sum.key = key;
	row__merge(&group->sum, row);
	if (!group->nr_rows++ || row->wait.total > group->most_ns) {
		group->hottest = row->key;
		group->most_ns = row->wait.total;
	}
}

void lock_groups__fold(struct profile *profile)
{
	struct map groups = {};
	struct group *group;
	struct row *row;

	if (!(profile->sources & BIT(SOURCE_PTHREAD)) ||
	    (profile->dims & (DIM_CALLER | DIM_LOCK | DIM_ADDR)) != (DIM_CALLER | DIM_LOCK))
		return;
	profile__for_each_row(row, profile) {
		add_to_group(&groups, row);
		row__release(row);
	}
	map__clear(&profile->rows);
	map__for_each(group, &groups) {
		struct row *sum = &group->sum;

		/* Saved rows may be groups already, and nothing tells which locks those share. */
		if (group->nr_rows > 1)
			sum->nr_locks = MAX(sum->nr_locks, group->nr_rows);
		if (group->nr_rows == 1 || !sum->key.lock)
			sum->key = group->hottest;
		*profile__row(profile, &sum->key) = *sum;
	}
	map__clear(&groups);
}
