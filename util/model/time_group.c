// SPDX-License-Identifier: GPL-2.0
#include "model/time_group.h"

#include <string.h>

struct group_key {
	const char *type, *comm, *own_function;
	const char *functions[GROUP_FRAMES];
	u32 activity, is_understood;
};

struct time_group *time_groups__get(struct map *groups, const struct time_group *part)
{
	const struct stack *stack = part->who.place.stack;
	/* A hot function is one group, whoever calls it. */
	size_t depth = part->doing.activity == ACTIVITY_RUNNING ? 1 : GROUP_FRAMES;
	struct group_key key = { .type = part->doing.type,
				 .comm = stack ? NULL : name_without_number(part->who.comm),
				 .activity = part->doing.activity,
				 .is_understood = part->doing.is_understood };

	for (size_t i = 0; stack && i < MIN(stack->depth, depth); i++)
		key.functions[i] = function_of(stack->frames[i].name);
	if (stack && part->doing.own_frame < stack->depth)
		key.own_function = function_of(stack->frames[part->doing.own_frame].name);
	return map__get(groups, &key, sizeof(key), sizeof(struct time_group));
}

struct time_group *time_groups__add(struct map *groups, const struct time_group *part)
{
	struct time_group *sum = time_groups__get(groups, part);
	const struct time_group before = *sum;

	if (part->ns >= before.ns)
		*sum = *part;
	sum->ns = before.ns + part->ns;
	sum->nr_threads = MAX(before.nr_threads, part->nr_threads);
	sum->was_woken = before.was_woken || part->was_woken;
	sum->has_mixed_names = before.has_mixed_names || part->has_mixed_names ||
			       names_differ(before.who.comm, part->who.comm);
	return sum;
}

static int compare_groups(const void *left, const void *right)
{
	const struct time_group *a = *(const struct time_group *const *)left;
	const struct time_group *b = *(const struct time_group *const *)right;

	if (a->ns != b->ns)
		return CMP(b->ns, a->ns);
	if (a->who.place.stack != b->who.place.stack)
		return stack__compare(a->who.place.stack, b->who.place.stack);
	return strcmp(a->who.comm ? a->who.comm : "", b->who.comm ? b->who.comm : "");
}

void time_groups__rank(const struct map *groups, group_list *ranked)
{
	const struct time_group *group;

	map__for_each(group, groups)
		vec__push(ranked, group);
	vec__sort(ranked, compare_groups);
}
