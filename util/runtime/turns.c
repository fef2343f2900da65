// SPDX-License-Identifier: GPL-2.0
#include "runtime/turns.h"
#include "bpf_skel/user/user_data.h"

#define MAX_PLACES 4096
#define MAX_WAITS 65536
#define LEAST_WAKE_UPS 2
#define ENOUGH_WAKE_UPS 256
/* Some wake-up of a real lock may come from code that none of its waiters was seen in. */
#define STRAYS_IN_100 3

struct wakers {
	const struct stack *path;
	u32 count;
};

struct place_of_waits {
	VEC(struct wakers) wakers;
	VEC(const struct stack *) releases; /* the tops of the paths that pass a turn on */
	u32 nr_wake_ups;
	bool has_turns;
};

struct past_wait_key {
	const void *where; /* a path; or with an object, the name of its first frame */
	u64 object, thread;
};

const struct stack *turns__path(const struct user_frame *const *frames, size_t nr, size_t caller)
{
	struct frame path[NEAR_FRAMES] = {};
	size_t depth = 0;

	for (size_t i = caller; i < nr && depth < NEAR_FRAMES && frames[i]->function_start; i++) {
		if (depth && !frames[i]->calls_directly)
			break;
		path[depth].name = frames[i]->frame.name;
		path[depth++].addr = frames[i]->function_start;
	}
	return stack__intern(path, depth);
}

/* The top of @wake, down to the first function that @wait is in too; NULL if there is none. */
static const struct stack *top_until_meeting(const struct stack *wake, const struct stack *wait)
{
	for (size_t i = 0; i < stack__depth(wake); i++) {
		for (size_t k = 0; k < stack__depth(wait); k++) {
			if (wake->frames[i].addr == wait->frames[k].addr)
				return stack__top(wake, i + 1);
		}
	}
	return NULL;
}

static bool is_release(const struct place_of_waits *place, const struct stack *path)
{
	vec__for_each(top, &place->releases) {
		if (stack__depth(path) >= (*top)->depth && stack__top(path, (*top)->depth) == *top)
			return true;
	}
	return false;
}

static const struct stack **past_wait(struct turns *turns, const void *where, u64 object,
				      u32 thread)
{
	const struct past_wait_key key = { where, object, thread };

	if (map__size(&turns->waits) >= MAX_WAITS)
		map__remove(&turns->waits, map__next(&turns->waits, NULL));
	return map__get(&turns->waits, &key, sizeof(key), sizeof(const struct stack *));
}

/* The stages of a pipeline share their code for waiting, but neither a path nor an object. */
static void look_for_turn(struct turns *turns, struct place_of_waits *place,
			  const struct wake_up *wake_up)
{
	const struct stack *path = wake_up->waiter_path, *own, *top;
	const char *instruction = stack__caller(path);

	*past_wait(turns, path, 0, wake_up->waiter) = path;
	*past_wait(turns, instruction, wake_up->object, wake_up->waiter) = path;
	own = *past_wait(turns, path, 0, wake_up->waker);
	own = own ?: *past_wait(turns, instruction, wake_up->object, wake_up->waker);
	top = top_until_meeting(wake_up->waker_path, own);
	if (top && !is_release(place, top))
		vec__push(&place->releases, top);
}

static void count_waker(struct place_of_waits *place, const struct stack *path)
{
	place->nr_wake_ups++;
	vec__for_each(wakers, &place->wakers) {
		if (wakers->path == path) {
			wakers->count++;
			return;
		}
	}
	vec__push(&place->wakers, (struct wakers){ path, 1 });
}

static void forget_place(struct turns *turns, struct place_of_waits *place)
{
	vec__free(&place->wakers);
	vec__free(&place->releases);
	map__remove(&turns->places, place);
}

void turns__add(struct turns *turns, const struct wake_up *wake_up)
{
	const struct stack *path = wake_up->waiter_path;
	struct place_of_waits *place;
	u32 strays = 0;

	if (turns__are_settled_at(turns, path))
		return;
	if (map__size(&turns->places) >= MAX_PLACES)
		forget_place(turns, map__next(&turns->places, NULL));
	place = map__get(&turns->places, &path, sizeof(path), sizeof(*place));
	look_for_turn(turns, place, wake_up);
	count_waker(place, wake_up->waker_path);
	vec__for_each(wakers, &place->wakers)
		strays += is_release(place, wakers->path) ? 0 : wakers->count;
	place->has_turns = place->nr_wake_ups >= LEAST_WAKE_UPS &&
			   strays * 100 <= place->nr_wake_ups * STRAYS_IN_100;
}

bool turns__are_taken_at(const struct turns *turns, const struct stack *path)
{
	const struct place_of_waits *place = map__find(&turns->places, &path, sizeof(path));

	return place && place->has_turns;
}

bool turns__are_settled_at(const struct turns *turns, const struct stack *path)
{
	const struct place_of_waits *place = map__find(&turns->places, &path, sizeof(path));

	if (!place)
		return !path;
	return place->nr_wake_ups >= ENOUGH_WAKE_UPS;
}

void turns__release(struct turns *turns)
{
	struct place_of_waits *place;

	while ((place = map__next(&turns->places, NULL)))
		forget_place(turns, place);
	map__clear(&turns->waits);
	followers__release(&turns->followers);
}
