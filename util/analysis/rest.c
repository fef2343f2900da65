// SPDX-License-Identifier: GPL-2.0
#include "analysis/rest.h"
#include "base/intern.h"
#include "base/pattern.h"
#include "bpf_skel/common/lock_data.h"
#include "model/time_group.h"

#include <string.h>

/* From the thread's start, for one that is alone; and for one that asks for work. */
#define FEW_FRAMES 3
#define MOST_FRAMES 8
#define LONGEST_NAME 128

#define WORK "@(task|job|work|event|message|request)?(s)"
#define ASKS_FOR_WORK \
	"@(*@(get|next|pop|take|fetch|for|await|process*)?(_)" WORK "|*queue*@(pop|take)*)"
#define RESOURCE "permit|slot|token|conn|buffer|lock"
#define OF_RESOURCE "*@(acquire|borrow|reserve|alloc|" RESOURCE ")*"
#define ASKS_FOR_RESOURCE \
	"*@(acquire|borrow|@(get|take|wait)*@(" RESOURCE ")|pool?(_|::|.)@(get|take))*"

static bool is_like(const char *pattern, const struct frame *frame)
{
	const char *function = function_of(frame->name);

	return !frame__is_offset(frame) && strlen(function) < LONGEST_NAME &&
	       name_is_like(function, pattern);
}

/* 0 if its start is out of sight. */
static size_t count_frames(const struct stack *stack)
{
	size_t nr = stack && !stack->is_cut ? stack->depth : 0;

	while (nr && frame__is_startup(&stack->frames[nr - 1]))
		nr--;
	return nr;
}

static bool naps(const struct time_group *part)
{
	return part->doing.type == intern(TIMER_TYPE) ||
	       (part->doing.activity == ACTIVITY_TIMER && !part->doing.type);
}

static bool may_rest(const struct time_group *part)
{
	const char *type = part->doing.type;

	if (part->doing.is_understood || !part->ns)
		return false;
	/* A main thread may have work at its base. But a server's often only naps until the end. */
	if (naps(part) || part->who.tid == part->who.pid)
		return naps(part);
	if (is_goroutine(part->who.tid))
		return part->doing.activity == ACTIVITY_FUTEX && !type;
	return part->doing.activity == ACTIVITY_IDLE ||
	       type == lock_kind__type(KIND_PTHREAD_CONDVAR) ||
	       type == lock_kind__type(KIND_PTHREAD_SEMAPHORE);
}

static bool rests(const struct time_group *part, u32 nr_alike)
{
	const struct place *place = &part->who.place;
	size_t nr = count_frames(place->stack);
	bool asks_for_work = false;

	if (!nr || nr > MOST_FRAMES)
		return false;
	/* The thread's own function may be named after anything that it serves. */
	for (size_t i = 0; i + 1 < nr || !i; i++) {
		if (is_like(nr_alike > 1 && nr > 1 ? OF_RESOURCE : ASKS_FOR_RESOURCE,
			    &place->stack->frames[i]))
			return false;
		asks_for_work |= i < 2 && is_like(ASKS_FOR_WORK, &place->stack->frames[i]);
	}
	if (is_goroutine(part->who.tid) && place->call) {
		if (strstr(place->call, "send"))
			return false;
		/* The second is that of a loop over a channel. */
		asks_for_work |= nr <= FEW_FRAMES + 1 &&
				 (strstr(place->call, "select") || strstr(place->call, "recv2"));
	}
	if (naps(part))
		return nr_alike == 1 && is_like("*wait*", &place->stack->frames[nr > 2]) &&
		       !is_like(OF_RESOURCE, &place->stack->frames[nr > 2]);
	/* No lock is waited for in other calls. And each goroutine begins with a wrapper. */
	if (part->doing.activity == ACTIVITY_IDLE)
		return nr_alike == 1;
	return asks_for_work ||
	       (nr_alike == 1 && nr <= FEW_FRAMES + (size_t)is_goroutine(part->who.tid));
}

static u32 *alike(struct map *counts, const struct time_group *part)
{
	const u64 key[] = { part->who.pid, (u64)part->who.place.stack,
			    (u64)name_without_number(part->who.comm) };

	return map__get(counts, key, sizeof(key), sizeof(u32));
}

void rest__find(struct map *parts)
{
	struct time_group *part;
	struct map counts = {};

	map__for_each(part, parts) {
		if (may_rest(part))
			++*alike(&counts, part);
	}
	map__for_each(part, parts) {
		if (may_rest(part))
			part->doing.is_understood = rests(part, *alike(&counts, part));
	}
	map__clear(&counts);
}
