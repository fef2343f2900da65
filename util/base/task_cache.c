// SPDX-License-Identifier: GPL-2.0
#include "base/task_cache.h"
#include "base/proc.h"

#define LEAST_GROWTH 256

bool task_cache__is_due(const struct task_cache *all)
{
	return map__size(&all->map) >= all->kept + all->kept / 8 + LEAST_GROWTH;
}

void task_cache__sweep(struct task_cache *all)
{
	struct task_entry *entry, *next;

	if (!task_cache__is_due(all))
		return;
	map__for_each_safe(entry, next, &all->map) {
		bool was_gone = entry->is_gone;

		entry->is_gone = entry->id && proc__is_gone(entry->id);
		if (was_gone && entry->is_gone)
			map__remove(&all->map, entry);
	}
	all->kept = map__size(&all->map);
}

void task_cache__limit(struct task_cache *all, size_t most)
{
	for (; map__size(&all->map) > most; all->kept -= !!all->kept)
		map__remove(&all->map, map__next(&all->map, NULL));
}
