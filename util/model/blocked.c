// SPDX-License-Identifier: GPL-2.0
#include "model/blocked.h"

void snapshot__add(struct snapshot *snapshot, const struct thread_snapshot *thread)
{
	size_t *index = map__get(&snapshot->by_tid, &thread->tid, sizeof(u32), sizeof(*index));

	*index = snapshot->threads.nr;
	vec__push(&snapshot->threads, *thread);
}

void snapshot__release(struct snapshot *snapshot)
{
	vec__free(&snapshot->threads);
	map__clear(&snapshot->by_tid);
}

struct thread_snapshot *snapshot__thread(const struct snapshot *snapshot, u32 tid)
{
	const size_t *index = map__find(&snapshot->by_tid, &tid, sizeof(tid));

	return index ? &snapshot->threads.at[*index] : NULL;
}

size_t snapshot__find_deadlocks(struct snapshot *snapshot, const struct snapshot *before)
{
	size_t nr = snapshot->threads.nr, found = 0, *walk = xzalloc(nr, sizeof(*walk));

	/* Each thread waits for one other, so a walk that comes back to a thread that it has
	 * visited has found a cycle. */
	for (size_t start = 0; start < nr; start++) {
		struct thread_snapshot *at = &snapshot->threads.at[start], *member;
		bool lasting = true;
		u32 lowest = ~0U;

		for (; at && !walk[at - snapshot->threads.at];
		     at = snapshot__thread(snapshot, at->holder))
			walk[at - snapshot->threads.at] = start + 1;
		if (!at || walk[at - snapshot->threads.at] != start + 1)
			continue;
		member = at;
		do {
			const struct thread_snapshot *earlier =
				snapshot__thread(before, member->tid);

			lasting &= earlier && earlier->switches == member->switches &&
				   earlier->holder == member->holder && !member->has_timeout;
			lowest = MIN(lowest, member->tid);
			member = snapshot__thread(snapshot, member->holder);
		} while (member && member != at);
		for (; lasting && member && !member->cycle;
		     member = snapshot__thread(snapshot, member->holder))
			member->cycle = lowest;
		found += lasting;
	}
	free(walk);
	return found;
}
