/* SPDX-License-Identifier: GPL-2.0 */
/* Where a lock lives, and what kind it is. */
#ifndef PERF_LOCKS_MODEL_LOCK_TYPE_H
#define PERF_LOCKS_MODEL_LOCK_TYPE_H

#include "base/types.h"

enum lock_source {
	SOURCE_KERNEL,
	SOURCE_PTHREAD,
	SOURCE_POSTGRES,
	NR_SOURCES,
};

extern const char *const source_names[NR_SOURCES];

/* -1 if there is none of that name. */
int source__by_name(const char *name);

/* The interned type for the flags of lock:contention_begin, such as "rwsem:W". */
const char *lock_type__of_kernel_flags(u32 flags);
/* The interned type without its mode: "rwsem". */
const char *lock_type__family(const char *type);
/* Whether several threads can hold such a lock at once. */
bool lock_type__can_be_shared(const char *type);
/* The interned type or family that -Y means by @word, or NULL if no source in @sources has it. */
const char *lock_type__parse(const char *word, u32 sources);
/* Whether @type is @wanted, or one of its modes. */
bool lock_type__matches(const char *type, const char *wanted);
/* All the names that -Y takes for these sources; the caller frees it. */
char *lock_type__list(u32 sources);

#endif
