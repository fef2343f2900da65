// SPDX-License-Identifier: GPL-2.0
/*
 * By its innermost frames, a hold that does real work falls apart into dozens of small functions,
 * and none of them is the answer. So a function stands out only with a tenth of the samples. The
 * samples of the others go to their callers, deepest first, until enough have met.
 *
 *   compact ← merge ← {compare 8%, copy 7%, checksum 60%}    gives    checksum 60%, merge 15%
 *
 * Every sample ends up in just one spot, whose function was on its stack.
 */
#include "analysis/hot_spots.h"
#include "analysis/tally.h"

#define STANDS_OUT 10 /* one in so many */

struct group {
	struct tally places;
	u64 kind, weight;
	bool stands_out;
};

static struct group *group_of(struct map *groups, const struct spot *spot)
{
	const struct {
		const char *function;
		u64 kind;
	} key = { place__function(&spot->place), spot->kind };

	return map__get(groups, &key, sizeof(key), sizeof(struct group));
}

static void move_to_caller(struct map *groups, struct spot *spot)
{
	const struct stack *stack = spot->place.stack;

	group_of(groups, spot)->weight -= spot->weight;
	spot->place = (struct place){ .stack = stack__intern(stack->frames + 1, stack->depth - 1) };
	group_of(groups, spot)->weight += spot->weight;
}

/* A thread has no user stacks until it is followed, and that says nothing of where it ran. */
static void drop_stackless(spot_vec *spots)
{
	size_t kept = 0;

	vec__for_each(spot, spots)
		kept += spot->place.stack != NULL;
	if (!kept)
		return;
	kept = 0;
	vec__for_each(spot, spots) {
		if (spot->place.stack)
			spots->at[kept++] = *spot;
	}
	spots->nr = kept;
}

static void gather(spot_vec *spots, struct map *groups, u64 total)
{
	size_t deepest = 0;
	struct group *group;

	vec__for_each(spot, spots)
		deepest = MAX(deepest, stack__depth(spot->place.stack));
	for (size_t depth = deepest; depth > 1; depth--) {
		map__for_each(group, groups)
			group->stands_out = group->weight * STANDS_OUT >= total;
		vec__for_each(spot, spots) {
			if (stack__depth(spot->place.stack) == depth &&
			    !group_of(groups, spot)->stands_out &&
			    !frame__is_startup(&spot->place.stack->frames[1]))
				move_to_caller(groups, spot);
		}
	}
}

u64 hot_spots__find(spot_vec *spots)
{
	struct map groups = {};
	struct group *group;
	u64 total = 0;

	drop_stackless(spots);
	vec__for_each(spot, spots) {
		group_of(&groups, spot)->weight += spot->weight;
		total += spot->weight;
	}
	gather(spots, &groups, total);
	vec__for_each(spot, spots) {
		group = group_of(&groups, spot);
		group->kind = spot->kind;
		tally__add(&group->places, &spot->place, sizeof(spot->place), 0, spot->weight);
	}
	spots->nr = 0;
	map__for_each(group, &groups) {
		struct spot spot = { .kind = group->kind, .weight = group->weight };

		tally__winner(&group->places, &spot.place, sizeof(spot.place));
		tally__release(&group->places);
		if (spot.weight)
			vec__push(spots, spot);
	}
	map__clear(&groups);
	return total;
}
