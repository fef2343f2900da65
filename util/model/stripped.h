/* SPDX-License-Identifier: GPL-2.0 */
/* The files in which some frame has no symbol. With their build ids, those can be named later. */
#ifndef PERF_LOCKS_MODEL_STRIPPED_H
#define PERF_LOCKS_MODEL_STRIPPED_H

#include "model/stack.h"

struct stripped_file {
	const char *name;     /* as in its frames */
	const char *path;     /* where the traced program had it */
	const char *build_id; /* NULL if it has none, or if different files have that name */
};

/* The strings are interned. */
void stripped_files__add(struct stripped_file file);
/* The one that the frame is an offset in, or NULL. */
const struct stripped_file *stripped_files__find(const struct frame *frame);
/* In the order in which they were added; the first for NULL, and NULL after the last. */
const struct stripped_file *stripped_files__next(const struct stripped_file *file);

#endif
