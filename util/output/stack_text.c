// SPDX-License-Identifier: GPL-2.0
#include "output/stack_text.h"
#include "base/alloc.h"
#include "base/text.h"
#include "model/finding.h"
#include "output/wrap.h"

#include <string.h>

#define LONGEST_FUNCTION 60 /* without -v */

void frame__put(FILE *text, const struct frame *frame, bool verbose)
{
	size_t length = verbose || frame__is_offset(frame) ? strlen(frame->name) :
							     name_without_offset(frame->name);
	const char *line = frame__line(frame);
	char *name = xformat("%.*s", (int)length, frame->name);
	char *shown = text__shorten(name, verbose ? length : LONGEST_FUNCTION);

	fputs(shown, text);
	free(shown);
	free(name);
	if (line)
		fprintf(text, " (%s)", verbose ? line : basename(line));
}

/* The frame to know, if the first ones are an extension's, or have no names. */
static size_t telling_frame(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		if (name_is_python(stack->frames[i].name))
			return i;
	}
	for (size_t i = 0; i < stack->depth && !frame__is_startup(&stack->frames[i]); i++) {
		if (!frame__is_offset(&stack->frames[i]))
			return stack->frames[i].is_library > stack->frames->is_library ? 0 : i;
	}
	return 0;
}

/* The libraries' frames between the first and the program's own are folded. */
static void put_from_own_frame(FILE *text, const struct stack *stack, size_t own, size_t few)
{
	frame__put(text, stack->frames, false);
	fputs(own > 1 ? " ← …" : "", text);
	for (size_t i = own; i < MIN(stack->depth, own + few - 1); i++) {
		if (i > own &&
		    (stack->frames[i].is_library || frame__is_startup(&stack->frames[i])))
			break;
		fputs(" ← ", text);
		frame__put(text, &stack->frames[i], false);
	}
}

void stack__put(FILE *text, const struct stack *stack, size_t few, size_t own, bool verbose)
{
	size_t shown;

	if (!own && !verbose && stack__own_frame(stack)) {
		put_from_own_frame(text, stack, stack__own_frame(stack), few);
		return;
	}
	for (shown = 0; shown < stack->depth; shown++) {
		if (shown && !verbose && (shown == few || frame__is_startup(&stack->frames[shown])))
			break;
		fputs(shown ? " ← " : "", text);
		frame__put(text, &stack->frames[shown], verbose);
	}
	own = own ? own : telling_frame(stack);
	if (own >= shown && own < stack->depth) {
		fputs(own > shown ? " ← … ← " : " ← ", text);
		frame__put(text, &stack->frames[own], verbose);
	}
}

void stack__write(const char *lead, const char *words, const struct stack *stack, size_t own_frame,
		  bool verbose, FILE *out)
{
	struct text_buffer line;

	if (!stack)
		return;
	fputs(words, text__open(&line));
	stack__put(line.file, stack, FEW_FRAMES, own_frame, verbose);
	wrap__write(out, lead, text__close(&line));
	free(line.data);
}
