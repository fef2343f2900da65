// SPDX-License-Identifier: GPL-2.0
#include "model/blocked.h"
#include "base/intern.h"

struct thread_snapshot *snapshot__add(struct snapshot *snapshot, u32 tid)
{
	size_t *index = map__get(&snapshot->by_tid, &tid, sizeof(tid), sizeof(*index));

	*index = snapshot->threads.nr;
	vec__push(&snapshot->threads, (struct thread_snapshot){ .party.tid = tid });
	return &snapshot->threads.at[*index];
}

void snapshot__note(struct snapshot *snapshot, const char *note)
{
	note = intern(note);
	vec__for_each(known, &snapshot->notes) {
		if (*known == note)
			return;
	}
	vec__push(&snapshot->notes, note);
}

struct blockers *snapshot__add_blockers(struct snapshot *snapshot, u32 tid)
{
	return map__get(&snapshot->blockers, &tid, sizeof(tid), sizeof(struct blockers));
}

const struct blockers *snapshot__blockers(const struct snapshot *snapshot, u32 tid)
{
	return map__find(&snapshot->blockers, &tid, sizeof(tid));
}

void snapshot__release(struct snapshot *snapshot)
{
	struct blockers *blockers;

	map__for_each(blockers, &snapshot->blockers)
		vec__free(&blockers->ids);
	map__clear(&snapshot->blockers);
	vec__free(&snapshot->threads);
	vec__free(&snapshot->notes);
	map__clear(&snapshot->by_tid);
}

struct thread_snapshot *snapshot__thread(const struct snapshot *snapshot, u32 tid)
{
	const size_t *index = map__find(&snapshot->by_tid, &tid, sizeof(tid));

	return index ? &snapshot->threads.at[*index] : NULL;
}

bool thread__is_blocked(const struct thread_snapshot *thread)
{
	return thread->wait.key.type && !(thread->wait.flags & WAIT_IS_IDLE);
}

bool thread__is_in_call(const struct thread_snapshot *thread)
{
	return thread->wait.key.type == lock_kind__type(KIND_PTHREAD_CALL);
}

/* The name of a table may come late. */
bool snapshot_wait__has_same_lock(const struct snapshot_wait *a, const struct snapshot_wait *b)
{
	return a->key.type && a->key.type == b->key.type && a->key.addr == b->key.addr &&
	       a->key.lock == b->key.lock &&
	       (a->key.object == b->key.object || source__is_database(a->key.source));
}

size_t snapshot__find_deadlocks(struct snapshot *snapshot)
{
	size_t nr = snapshot->threads.nr, found = 0, *walk = xzalloc(nr, sizeof(*walk));

	/* Each thread waits for one other, so a walk that meets its own track has found a cycle. */
	for (size_t start = 0; start < nr; start++) {
		struct thread_snapshot *at = &snapshot->threads.at[start], *member;
		bool is_lasting = true;
		u32 lowest = ~0U;

		for (; at && !walk[at - snapshot->threads.at];
		     at = snapshot__thread(snapshot, at->wait.holder))
			walk[at - snapshot->threads.at] = start + 1;
		if (!at || walk[at - snapshot->threads.at] != start + 1)
			continue;
		member = at;
		do {
			is_lasting &= member->is_steady && !(member->wait.flags & WAIT_HAS_TIMEOUT);
			lowest = MIN(lowest, member->party.tid);
			member = snapshot__thread(snapshot, member->wait.holder);
		} while (member && member != at);
		for (; is_lasting && member && !member->cycle;
		     member = snapshot__thread(snapshot, member->wait.holder))
			member->cycle = lowest;
		found += is_lasting;
	}
	free(walk);
	return found;
}

enum verdict_kind hangs__verdict(const struct hangs *hangs)
{
	const struct time_group *group;

	if (hangs->ranked.nr)
		return VERDICT_LOCKS;
	map__for_each(group, &hangs->groups) {
		if (!group->doing.is_understood)
			return VERDICT_CANNOT_TELL;
	}
	return hangs->snapshot->notes.nr ? VERDICT_CANNOT_TELL : VERDICT_NOT_LOCKS;
}

void hangs__release(struct hangs *hangs)
{
	map__clear(&hangs->groups);
	vec__for_each(hang, &hangs->ranked) {
		vec__free(&hang->waiters);
		vec__free(&hang->findings);
	}
	vec__free(&hangs->ranked);
}
