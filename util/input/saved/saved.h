/* SPDX-License-Identifier: GPL-2.0 */
/* Reads back what --format json wrote. */
#ifndef PERF_LOCKS_INPUT_SAVED_SAVED_H
#define PERF_LOCKS_INPUT_SAVED_SAVED_H

#include "input/input.h"

#include <jansson.h>

bool saved__has_magic(struct input *in);
int saved__replay(struct input *in, const struct replay *replay);

/* These return NULL, or the name of the field that is wrong. */
const char *saved__add_row(struct profile *profile, const json_t *row);
const char *saved__add_head(struct profile *profile, const json_t *head);
const char *saved__add_finding(struct profile *profile, const json_t *finding);
const char *saved__add_group(struct profile *profile, const json_t *json);
const char *saved__add_slice(struct profile *profile, const json_t *slice);
/* After all findings and slices. */
const char *saved__add_verdict(struct profile *profile, const json_t *head);

#endif
