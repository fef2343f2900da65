/* SPDX-License-Identifier: GPL-2.0 */
/* Named call stacks. They are interned: equal stacks have equal pointers, and last forever. */
#ifndef PERF_LOCKS_MODEL_STACK_H
#define PERF_LOCKS_MODEL_STACK_H

#include "base/types.h"

#define STACK_MAX_DEPTH 127
#define UNKNOWN_NAME "Unknown"

/* Its strings are interned. */
struct frame {
	u64 addr;
	const char *name; /* "function+0x1c", or an address */
	/*
	 * With --lines, one place to a line: "function at file:line" for each inlined call from the
	 * innermost on, and last the "file:line" in the frame's own function.
	 */
	const char *lines;
	u64 is_library; /* it came with the language, or was installed apart from the program */
};

struct stack {
	size_t depth;
	bool is_cut;	       /* it may go on past its last frame */
	struct frame frames[]; /* the caller first */
};

/* NULL, the unknown stack, if @depth is 0. */
const struct stack *stack__intern(const struct frame *frames, size_t depth);
const struct stack *stack__mark_cut(const struct stack *stack);
/* Its first frames, with no mark: what all stacks that begin so have in common. */
const struct stack *stack__top(const struct stack *stack, size_t depth);
size_t stack__depth(const struct stack *stack);
const char *stack__caller(const struct stack *stack);
/* The first frame, with its source line if that is known; allocated. */
char *stack__describe_caller(const struct stack *stack);
int stack__compare(const struct stack *a, const struct stack *b);
/* The index of the first frame that the program's authors can change; 0 if it has none, or that has
 * no name. */
size_t stack__own_frame(const struct stack *stack);

/* The length of a frame's or lock's name without its "+0x1c". */
size_t name_without_offset(const char *name);
/* Whether it is like "function (file.py:12)". */
bool name_is_python(const char *name);
/* It without its offset, or without Python's line; interned. */
const char *function_of(const char *name);
/* Whether it has no symbol, and so goes by its file and its address there. */
bool frame__is_offset(const struct frame *frame);
/* What all frames in its function have in common, as far as that can be told. Interned. */
const char *frame__function(const struct frame *frame);
/* The "file:line" in the frame's own function, or NULL. */
const char *frame__line(const struct frame *frame);

#endif
