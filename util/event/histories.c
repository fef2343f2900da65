// SPDX-License-Identifier: GPL-2.0
#include "event/histories.h"

/* With its entry in the table, and what malloc() adds. */
#define SUBJECT_BYTES (sizeof(struct subject) + 112)
/* A history is not cut to fewer items than this. */
#define FEW_ITEMS 16

struct subject *histories__find(const struct histories *all, u64 id)
{
	return map__find(&all->subjects, &id, sizeof(id));
}

struct subject *histories__get(struct histories *all, u64 id)
{
	struct subject *subject = histories__find(all, id);

	if (subject) {
		map__move_to_end(&all->subjects, subject);
		return subject;
	}
	subject = map__add(&all->subjects, &id, sizeof(id), sizeof(*subject));
	subject->history.item_size = all->item_size;
	subject->cut_at = all->forgotten_at;
	all->bytes += SUBJECT_BYTES;
	return subject;
}

void histories__add(struct histories *all, struct subject *subject, const void *item)
{
	all->bytes -= history__bytes(&subject->history);
	history__add(&subject->history, item);
	all->bytes += history__bytes(&subject->history);
}

static void cut(struct histories *all, struct subject *subject, size_t nr)
{
	u64 last_gone;

	all->bytes -= history__bytes(&subject->history);
	last_gone = history__trim(&subject->history, nr);
	subject->cut_at = MAX(subject->cut_at, last_gone);
	all->bytes += history__bytes(&subject->history);
}

static void forget(struct histories *all, struct subject *subject)
{
	cut(all, subject, 0);
	all->forgotten_at = MAX(all->forgotten_at, subject->cut_at);
	all->bytes -= history__bytes(&subject->history) + SUBJECT_BYTES;
	history__release(&subject->history);
	map__remove(&all->subjects, subject);
}

void histories__trim(struct histories *all)
{
	/* Well under the limit, so that this is done seldom. */
	size_t goal = all->max_bytes / 4 * 3, longest = 0;
	struct subject *subject;

	if (all->bytes <= all->max_bytes)
		return;
	/* Those that have come and gone must not squeeze the histories of the living. */
	while (map__size(&all->subjects) * (SUBJECT_BYTES + FEW_ITEMS * all->item_size) > goal / 2)
		forget(all, map__next(&all->subjects, NULL));
	map__for_each(subject, &all->subjects)
		longest = MAX(longest, subject->history.nr);
	for (size_t nr = longest / 2; all->bytes > goal && nr >= FEW_ITEMS / 2; nr /= 2) {
		map__for_each(subject, &all->subjects)
			cut(all, subject, nr);
	}
}

void histories__expire(struct histories *all, u64 time)
{
	struct subject *subject, *next;

	map__for_each_safe(subject, next, &all->subjects) {
		size_t nr = subject->history.nr - history__find(&subject->history, time);

		if (nr)
			cut(all, subject, nr);
		else
			forget(all, subject);
	}
}

void histories__release(struct histories *all)
{
	struct subject *subject;

	while ((subject = map__next(&all->subjects, NULL)))
		forget(all, subject);
}
