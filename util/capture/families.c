// SPDX-License-Identifier: GPL-2.0
#include "capture/families.h"
#include "capture/snapshot/inspector.h"

#define LIST_FAMILY(name, source) { source, &name##_source, &name##_finder },

const struct lock_family lock_families[] = { LOCK_FAMILIES(LIST_FAMILY){} };

static enum awaited awaited_in(const struct lock_family *family, const struct stack *stack)
{
	return family->finder->awaited ? family->finder->awaited(stack) : AWAITS_UNKNOWN;
}

enum awaited families__awaited(const struct stack *stack)
{
	/* It is asked for each sleep, and stacks are interned. */
	static struct map by_stack;
	enum awaited *awaited = map__find(&by_stack, &stack, sizeof(stack));

	if (awaited)
		return *awaited;
	awaited = map__add(&by_stack, &stack, sizeof(stack), sizeof(*awaited));
	for_each_family(family, ALL_SOURCES)
		*awaited = *awaited ?: awaited_in(family, stack);
	return *awaited;
}

const char *families__client(const struct stack *stack, u32 pid)
{
	for_each_family(family, ALL_SOURCES) {
		if (awaited_in(family, stack) == AWAITS_CLIENT)
			return family->finder->client ? family->finder->client(pid) : NULL;
	}
	return NULL;
}
