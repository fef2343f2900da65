/* SPDX-License-Identifier: GPL-2.0 */
/* Paragraphs for a terminal. */
#ifndef PERF_LOCKS_OUTPUT_WRAP_H
#define PERF_LOCKS_OUTPUT_WRAP_H

#include "base/types.h"

#include <stdio.h>

/* 100, unless top has set that of its screen. */
extern size_t wrap__width;

/* Of UTF-8 with no control characters. It may err on the wide side. */
size_t wrap__columns(const char *text);
/* How much of it fits in that many columns. */
size_t wrap__bytes_in(const char *text, size_t room);
/* Writes @text, escaped, after @lead. Further lines begin with as many spaces as that is wide. */
void wrap__write(FILE *out, const char *lead, const char *text);

#endif
