/* SPDX-License-Identifier: GPL-2.0 */
/* The table of top, which fits any width of screen. */
#ifndef PERF_LOCKS_OUTPUT_FITTED_H
#define PERF_LOCKS_OUTPUT_FITTED_H

#include "model/view.h"

#include <stdio.h>

/* A line for the header, and one for each row. */
void fitted__write(const struct view *view, size_t width, FILE *out);

#endif
