/* SPDX-License-Identifier: GPL-2.0 */
/* Stacks in words: "write ← flush_journal ← main". */
#ifndef PERF_LOCKS_OUTPUT_STACK_TEXT_H
#define PERF_LOCKS_OUTPUT_STACK_TEXT_H

#include "model/stack.h"

#include <stdio.h>

#define FEW_FRAMES 3 /* without -v */

/* These two do not escape. */
void frame__put(FILE *text, const struct frame *frame, bool verbose);
/* Its first @few frames, and that of index @own. If that is 0, the frame that tells the most. */
void stack__put(FILE *text, const struct stack *stack, size_t few, size_t own, bool verbose);
/* Its first frames after @lead and @words, and that of index @own_frame. Nothing for NULL. */
void stack__write(const char *lead, const char *words, const struct stack *stack, size_t own_frame,
		  bool verbose, FILE *out);

#endif
