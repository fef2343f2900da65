/* SPDX-License-Identifier: GPL-2.0 */
/* Pieces of JSON for every output. Each function takes over the values that it is given. */
#ifndef PERF_LOCKS_OUTPUT_JSON_H
#define PERF_LOCKS_OUTPUT_JSON_H

#include "model/profile.h"

#include <jansson.h>
#include <stdio.h>

void json__set(json_t *object, const char *name, json_t *value);
/* Does nothing for NULL. */
void json__set_text(json_t *object, const char *name, const char *s);
void json__append(json_t *array, json_t *value);
void json__dump(json_t *json, size_t flags, FILE *out);
/* The fields that say which row this is. */
json_t *json__of_key(const struct row *row, u32 dims);

#endif
