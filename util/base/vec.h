/* SPDX-License-Identifier: GPL-2.0 */
/* Growing arrays. */
#ifndef PERF_LOCKS_BASE_VEC_H
#define PERF_LOCKS_BASE_VEC_H

#include "base/alloc.h"

/* All zeros is an empty one. */
#define VEC(type)               \
	struct {                \
		type *at;       \
		size_t nr, cap; \
	}

void *vec__grow(void *items, size_t nr, size_t *cap, size_t size) __never_null;

#define vec__push(v, ...)                                                           \
	do {                                                                        \
		(v)->at = vec__grow((v)->at, (v)->nr, &(v)->cap, sizeof(*(v)->at)); \
		(v)->at[(v)->nr] = (__VA_ARGS__);                                   \
		(v)->nr++;                                                          \
	} while (0)

#define vec__for_each(item, v) \
	for (__typeof__(*(v)->at) *item = (v)->at; item && item < (v)->at + (v)->nr; item++)

#define vec__sort(v, compare)                                               \
	do {                                                                \
		if ((v)->at)                                                \
			qsort((v)->at, (v)->nr, sizeof(*(v)->at), compare); \
	} while (0)

#define vec__free(v)                    \
	do {                            \
		free((v)->at);          \
		(v)->at = NULL;         \
		(v)->nr = (v)->cap = 0; \
	} while (0)

typedef VEC(u64) u64_vec;
typedef VEC(const char *) str_vec;

bool u64_vec__has(const u64_vec *vec, u64 value);

#endif
