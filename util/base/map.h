/* SPDX-License-Identifier: GPL-2.0 */
/* A hash table from byte strings to values that it stores itself. */
#ifndef PERF_LOCKS_BASE_MAP_H
#define PERF_LOCKS_BASE_MAP_H

#include "base/types.h"

struct map_entry;

/* All zeros is an empty one. Values never move, and are walked in the order of their making. */
struct map {
	struct map_entry *head;
};

void *map__find(const struct map *map, const void *key, size_t key_size);
/* Adds a zeroed value for a key that is not in the table yet. */
void *map__add(struct map *map, const void *key, size_t key_size, size_t value_size)
	__attribute__((returns_nonnull));
/* Finds the value, or adds a zeroed one. */
void *map__get(struct map *map, const void *key, size_t key_size, size_t value_size)
	__attribute__((returns_nonnull));
void map__remove(struct map *map, void *value);
/* Makes it the last in the order, as if it were new. */
void map__move_to_end(struct map *map, void *value);
void map__clear(struct map *map);
size_t map__size(const struct map *map);
/* The value after @value; the first one for NULL. */
void *map__next(const struct map *map, const void *value);
/* The table's own copy of the key, with a NUL after it. */
const void *map__key(const void *value);

#define map__for_each(value, map) \
	for (value = map__next(map, NULL); value; value = map__next(map, value))
/* The same for a loop that may remove @value. */
#define map__for_each_safe(value, next, map)                                              \
	for (value = map__next(map, NULL); value && (next = map__next(map, value), true); \
	     value = next)

#endif
