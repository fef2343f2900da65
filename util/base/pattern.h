/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_BASE_PATTERN_H
#define PERF_LOCKS_BASE_PATTERN_H

#include "base/types.h"

/* By fnmatch(), extended and in any case. @pattern is a constant. For the main thread only. */
bool name_is_like(const char *name, const char *pattern);

#endif
