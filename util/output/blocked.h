/* SPDX-License-Identifier: GPL-2.0 */
/* The answer of "stuck". */
#ifndef PERF_LOCKS_OUTPUT_BLOCKED_H
#define PERF_LOCKS_OUTPUT_BLOCKED_H

#include "model/blocked.h"

#include <stdio.h>

void hangs__write_text(const struct hangs *hangs, bool verbose, FILE *out);
void hangs__write_json(const struct hangs *hangs, FILE *out);

#endif
