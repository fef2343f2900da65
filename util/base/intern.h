/* SPDX-License-Identifier: GPL-2.0 */
/* One lasting copy of each distinct value, so that equal values have equal pointers. */
#ifndef PERF_LOCKS_BASE_INTERN_H
#define PERF_LOCKS_BASE_INTERN_H

#include "base/types.h"

/* Past this, a long trace does without the details that it could go on adding for ever. */
#define MAX_INTERNED_BYTES (32 << 20)

const void *intern_bytes(const void *bytes, size_t size);
/* NULL stays NULL. */
const char *intern(const char *s);
/* Up to the first NUL, or @max bytes. */
const char *intern_n(const char *s, size_t max);
const char *internf(const char *fmt, ...) __printf(1, 2);
/* About how much memory they all take. */
size_t intern__bytes(void);

#endif
