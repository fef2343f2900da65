/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A table whose entries are of use for only as long as some task lives.
 *
 * Tasks come and go for as long as we trace, and under a cap alone the table would fill with the
 * dead. But a task's last records are read after its end. So one sweep marks the entries of the
 * tasks that are gone, and the next removes those that nobody has claimed since. An owner that
 * reads all its records between two sweeps never misses an entry.
 */
#ifndef PERF_LOCKS_BASE_TASK_CACHE_H
#define PERF_LOCKS_BASE_TASK_CACHE_H

#include "base/map.h"

/* Every value begins with this. To assign it afresh is to claim the entry. */
struct task_entry {
	u32 id; /* of the process or thread; 0 for an entry that is never swept */
	bool is_gone;
};

/* All zeros is an empty one. */
struct task_cache {
	struct map map;
	size_t kept; /* by the last sweep */
};

/* Whether it has grown by enough to pay for a sweep. */
bool task_cache__is_due(const struct task_cache *all);
/* Does nothing unless it is due. */
void task_cache__sweep(struct task_cache *all);
/* Removes the entries that come first, until at most @most are left. */
void task_cache__limit(struct task_cache *all, size_t most);

#endif
