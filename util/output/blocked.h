/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_OUTPUT_BLOCKED_H
#define PERF_LOCKS_OUTPUT_BLOCKED_H

#include "model/blocked.h"

#include <stdio.h>

void snapshot__write_text(const struct snapshot *snapshot, FILE *out);
void snapshot__write_json(const struct snapshot *snapshot, FILE *out);

#endif
