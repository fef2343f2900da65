/* SPDX-License-Identifier: GPL-2.0 */
/* Takes values out of the JSON of a saved run. What is absent is 0 or NULL; text is interned. */
#ifndef PERF_LOCKS_INPUT_SAVED_READER_H
#define PERF_LOCKS_INPUT_SAVED_READER_H

#include "model/stack.h"

#include <jansson.h>

/* Remembers the first field that is not what it should be. */
struct reader {
	const char *wrong;
};

void reader__reject(struct reader *r, const char *name);
/* A null counts as absent. */
const json_t *reader__get(const json_t *object, const char *name);
const json_t *reader__member(struct reader *r, const json_t *object, const char *name,
			     json_type type, bool required);
u64 reader__whole(struct reader *r, const json_t *value, const char *name);
u64 reader__number(struct reader *r, const json_t *object, const char *name);
u64 reader__required_number(struct reader *r, const json_t *object, const char *name);
const char *reader__text(struct reader *r, const json_t *object, const char *name);
u64 reader__address(struct reader *r, const json_t *object, const char *name);
/* From "stack", "stack_addrs" and "lines", each after @prefix; without one, also from "caller". */
const struct stack *reader__stack(struct reader *r, const json_t *object, const char *prefix);

#endif
