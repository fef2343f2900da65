// SPDX-License-Identifier: GPL-2.0
#include "model/stack.h"
#include "base/alloc.h"
#include "base/intern.h"

#include <string.h>

const struct stack *stack__intern(const struct frame *frames, size_t depth)
{
	struct {
		size_t depth;
		struct frame frames[STACK_MAX_DEPTH];
	} draft;

	if (!depth)
		return NULL;
	draft.depth = MIN(depth, STACK_MAX_DEPTH);
	memcpy(draft.frames, frames, draft.depth * sizeof(*frames));
	return intern_bytes(&draft, sizeof(struct stack) + draft.depth * sizeof(*frames));
}

const struct stack *stack__top(const struct stack *stack, size_t depth)
{
	return stack && stack->depth > depth ? stack__intern(stack->frames, depth) : stack;
}

size_t stack__depth(const struct stack *stack)
{
	return stack ? stack->depth : 0;
}

const char *stack__caller(const struct stack *stack)
{
	return stack ? stack->frames[0].name : UNKNOWN_NAME;
}

char *stack__describe_caller(const struct stack *stack)
{
	const char *line = stack ? frame__line(stack->frames) : NULL;

	if (!line)
		return xstrcopy(stack__caller(stack));
	return xformat("%s (%s)", stack__caller(stack), line);
}

int stack__compare(const struct stack *a, const struct stack *b)
{
	for (size_t i = 0; a != b && i < stack__depth(a) && i < stack__depth(b); i++) {
		int order = strcmp(a->frames[i].name, b->frames[i].name);

		order = order ?: CMP(a->frames[i].addr, b->frames[i].addr);

		if (order)
			return order;
	}
	return CMP(stack__depth(a), stack__depth(b));
}

size_t name_without_offset(const char *name)
{
	const char *plus = strrchr(name, '+');

	if (plus && !strncmp(plus, "+0x", 3) && !plus[3 + strspn(plus + 3, "0123456789abcdef")])
		return plus - name;
	return strlen(name);
}

const char *function_of(const char *name)
{
	return intern_n(name, name_without_offset(name));
}

const char *frame__line(const struct frame *frame)
{
	const char *last = frame->lines ? strrchr(frame->lines, '\n') : NULL;

	return last ? last + 1 : frame->lines;
}
