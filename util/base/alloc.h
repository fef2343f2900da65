/* SPDX-License-Identifier: GPL-2.0 */
/* Allocators that end the program when memory runs out. libiberty has taken the usual names. */
#ifndef PERF_LOCKS_BASE_ALLOC_H
#define PERF_LOCKS_BASE_ALLOC_H

#include "base/types.h"

#include <stdlib.h>

#define __never_null __attribute__((returns_nonnull))

/* From now on, a large block goes back to the kernel when it is freed. */
void alloc__return_large_blocks(void);
_Noreturn void out_of_memory(void);
void *xzalloc(size_t count, size_t size) __never_null;
void *xreallocarray(void *ptr, size_t count, size_t size) __never_null;
char *xstrcopy(const char *s) __never_null;
char *xformat(const char *fmt, ...) __printf(1, 2) __never_null;

#endif
