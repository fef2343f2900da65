// SPDX-License-Identifier: GPL-2.0
#include "runtime/followers.h"
#include "base/proc.h"
#include "base/units.h"
#include "runtime/runtime.h"

#define MAX_ENTRIES 4096
/* A short wait is one vote, and a long one is enough. */
#define ENOUGH_VOTES 8
#define LONG_WAIT_NS (20 * NSEC_PER_MSEC)
#define MOST_VOTES 256
/* Those that start a thread, with its language's own; and those of a stripped lock, and the worker.
 */
#define BASE_FRAMES 6
#define FOLLOWER_FRAMES 2
#define LEADER_FRAMES 8
#define STANDARD_FRAMES 3
#define NEAR_BYTES 1024

struct place_of_followers {
	u64 next_search;
	u32 nr_for, nr_against;
	bool has_leader;
};

/* Code that is not optimised has a dozen frames of its standard library in place of a few. */
static bool is_at_base(const struct stack *stack, size_t nr_above)
{
	size_t nr = 0, nr_standard = 0;

	if (!stack || stack->is_cut)
		return false;
	for (size_t i = 0; i < stack->depth && nr <= BASE_FRAMES + nr_above; i++) {
		if (!stack->frames[i].is_library || !runtime__is_standard(stack->frames[i].name) ||
		    nr_standard++ < STANDARD_FRAMES)
			nr++;
	}
	return nr <= BASE_FRAMES + nr_above;
}

static void *entry_of(struct map *map, const void *key, size_t key_size, size_t size)
{
	if (map__size(map) >= MAX_ENTRIES)
		map__remove(map, map__next(map, NULL));
	return map__get(map, key, key_size, size);
}

void followers__see_idler(struct followers *all, const struct base_sleep *sleep)
{
	if (is_at_base(sleep->stack, LEADER_FRAMES))
		*(struct base_sleep *)entry_of(&all->leaders, &sleep->tid, sizeof(u32),
					       sizeof(*sleep)) = *sleep;
}

/* A follower's frames above @at, less the innermost if that is how the leader sleeps too. */
static size_t nr_lock_frames(const struct stack *follower, const struct frame *at,
			     const struct stack *leader)
{
	size_t nr = at - follower->frames;

	return nr - (nr && follower->frames->name == leader->frames->name);
}

/* Where the function of one of its frames starts; or 0. */
static u64 start_of(const struct base_sleep *sleep, const struct frame *frame)
{
	size_t i = frame - sleep->stack->frames;

	return i < stack__depth(sleep->path) && sleep->path->frames[i].name == frame->name ?
		       sleep->path->frames[i].addr :
		       0;
}

/* Whether the two stacks part in one function, in which the first takes its lock. */
static bool part_in_one_function(const struct base_sleep *waiter, const struct base_sleep *idler)
{
	const struct stack *follower = waiter->stack, *leader = idler->stack;
	const struct frame *a = follower->frames + follower->depth - 1;
	const struct frame *b = leader->frames + leader->depth - 1;

	for (; a->name == b->name; a--, b--) {
		if (a == follower->frames || b == leader->frames)
			return false;
	}
	if (!frame__is_offset(a))
		return a == follower->frames && function_of(a->name) == function_of(b->name);
	return nr_lock_frames(follower, a, leader) < FOLLOWER_FRAMES &&
	       function_of(a->name) == function_of(b->name) &&
	       (a->addr - b->addr + NEAR_BYTES <= 2 * NEAR_BYTES ||
		(start_of(waiter, a) && start_of(waiter, a) == start_of(idler, b)));
}

static bool has_one_leader(struct followers *all, const struct base_sleep *waiter, u32 owner)
{
	struct base_sleep *leader, *next;
	struct task_status status;
	bool is_fit = false;
	size_t nr = 0;

	map__for_each_safe(leader, next, &all->leaders) {
		if (leader->pid != waiter->pid || !part_in_one_function(waiter, leader))
			continue;
		if (!proc__status(leader->tid, &status) || status.switches != leader->switches) {
			map__remove(&all->leaders, leader);
			continue;
		}
		if (nr++)
			return false;
		is_fit = !owner || owner == leader->tid;
	}
	return is_fit;
}

void followers__see_waiter(struct followers *all, const struct base_sleep *sleep, u32 owner)
{
	struct place_of_followers *place;
	u64 now = now_ns();

	if (!is_at_base(sleep->stack, FOLLOWER_FRAMES))
		return;
	place = entry_of(&all->places, &sleep->stack, sizeof(u64), sizeof(*place));
	if (place->has_leader || now < place->next_search)
		return;
	if (has_one_leader(all, sleep, owner))
		place->nr_for += sleep->since + LONG_WAIT_NS <= now ? ENOUGH_VOTES : 1;
	else
		place->nr_against++;
	place->has_leader = place->nr_for >= ENOUGH_VOTES && place->nr_for >= 3 * place->nr_against;
	/* The waiters of one look are one vote. */
	place->next_search = place->nr_against < MOST_VOTES ? now + NSEC_PER_MSEC : ~0ULL;
}

bool followers__wait_at(const struct followers *all, const struct stack *stack)
{
	const struct place_of_followers *place = map__find(&all->places, &stack, sizeof(u64));

	return place && place->has_leader;
}

void followers__release(struct followers *all)
{
	map__clear(&all->leaders);
	map__clear(&all->places);
}
