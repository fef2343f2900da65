// SPDX-License-Identifier: GPL-2.0
#include "model/stack.h"
#include "base/alloc.h"
#include "base/intern.h"

#include <string.h>

static const struct stack *intern_stack(const struct frame *frames, size_t depth, bool is_cut)
{
	union {
		struct stack stack;
		char room[sizeof(struct stack) + STACK_MAX_DEPTH * sizeof(struct frame)];
	} draft;

	if (!depth)
		return NULL;
	depth = MIN(depth, STACK_MAX_DEPTH);
	/* The padding is compared too. */
	memset(draft.room, 0, sizeof(struct stack));
	draft.stack.depth = depth;
	draft.stack.is_cut = is_cut;
	memcpy(draft.stack.frames, frames, depth * sizeof(*frames));
	return intern_bytes(&draft, sizeof(struct stack) + depth * sizeof(*frames));
}

const struct stack *stack__intern(const struct frame *frames, size_t depth)
{
	return intern_stack(frames, depth, false);
}

const struct stack *stack__mark_cut(const struct stack *stack)
{
	return stack ? intern_stack(stack->frames, stack->depth, true) : NULL;
}

const struct stack *stack__top(const struct stack *stack, size_t depth)
{
	if (!stack || (stack->depth <= depth && !stack->is_cut))
		return stack;
	return stack__intern(stack->frames, MIN(depth, stack->depth));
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
	return CMP(stack__depth(a), stack__depth(b)) ?: CMP(a && a->is_cut, b && b->is_cut);
}

size_t stack__own_frame(const struct stack *stack)
{
	size_t i = 0;

	while (i < stack__depth(stack) && stack->frames[i].is_library)
		i++;
	/* A library's name says more than an offset, or than the program's _start. */
	if (i == stack__depth(stack) || frame__is_offset(&stack->frames[i]) ||
	    !strncmp(stack->frames[i].name, "_start", strlen("_start")))
		return 0;
	return i;
}

size_t name_without_offset(const char *name)
{
	const char *plus = strrchr(name, '+');

	if (plus && !strncmp(plus, "+0x", 3) && !plus[3 + strspn(plus + 3, "0123456789abcdef")])
		return plus - name;
	return strlen(name);
}

bool name_is_python(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon && !strcmp(colon + 1 + strspn(colon + 1, "0123456789"), ")");
}

const char *function_of(const char *name)
{
	if (name_is_python(name))
		return internf("%.*s)", (int)(strrchr(name, ':') - name), name);
	return intern_n(name, name_without_offset(name));
}

bool frame__is_offset(const struct frame *frame)
{
	const char *offset = frame->name + name_without_offset(frame->name);

	return *offset && frame->addr && strtoull(offset + 1, NULL, 0) == frame->addr;
}

const char *frame__function(const struct frame *frame)
{
	return frame__is_offset(frame) ? frame->name : function_of(frame->name);
}

const char *frame__line(const struct frame *frame)
{
	const char *last = frame->lines ? strrchr(frame->lines, '\n') : NULL;

	return last ? last + 1 : frame->lines;
}
