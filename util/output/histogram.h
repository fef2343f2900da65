/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_OUTPUT_HISTOGRAM_H
#define PERF_LOCKS_OUTPUT_HISTOGRAM_H

#include "model/timing.h"

#include <stdio.h>

/* Draws a bar for each power of two, under "@title: N in all". */
void histogram__write(const struct timing *timing, const char *title, FILE *out);

#endif
