/* SPDX-License-Identifier: GPL-2.0 */
/* Pieces of JSON for every output. Each function takes over the values that it is given. */
#ifndef PERF_LOCKS_OUTPUT_JSON_H
#define PERF_LOCKS_OUTPUT_JSON_H

#include "model/timeline.h"
#include "model/verdict.h"

#include <jansson.h>
#include <stdio.h>

void json__set(json_t *object, const char *name, json_t *value);
/* Does nothing for NULL. */
void json__set_text(json_t *object, const char *name, const char *s);
void json__append(json_t *array, json_t *value);
json_t *json__text(const char *s);
json_t *json__number(u64 value);
json_t *json__address(u64 addr);
/* Sets "stack", "stack_addrs" and "lines", each after @prefix. Does nothing for NULL. */
void json__set_frames(json_t *json, const char *prefix, const struct stack *stack);
void json__dump(json_t *json, size_t flags, FILE *out);
/* The fields that say which row this is. */
json_t *json__of_key(const struct row *row, u32 dims);
json_t *json__of_notes(const struct profile *profile);

/* finding_json.c */
json_t *json__of_finding(const struct finding *finding, u64 waited_ns);
/* Only what it is of, and none of its figures. */
json_t *json__of_bottleneck_name(const struct bottleneck *bottleneck, u64 duration);
/* They refer to the first @nr_findings of the run's findings. */
json_t *json__of_bottleneck(const struct bottleneck *bottleneck, u64 waited_ns, u64 duration,
			    size_t nr_findings);
json_t *json__of_bottlenecks(const bottleneck_vec *all, u64 waited_ns, u64 duration,
			     size_t nr_findings);
/* The same, without its figures and waiters. */
void json__set_container(json_t *thread, const struct container *container);
json_t *json__of_chain(const struct finding *finding);
json_t *json__of_group(const struct time_group *group);
/* It has no times if @epoch is NULL. */
json_t *json__of_slice(const struct slice *slice, enum slice_kind kind, const u64 *epoch);
json_t *json__of_stall(const struct stall_time *stall);
/* All that a run has of its diagnosis, but the findings and the groups. */
void json__set_verdict(json_t *head, const struct verdict_view *verdict);

#endif
