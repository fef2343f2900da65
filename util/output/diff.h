/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_OUTPUT_DIFF_H
#define PERF_LOCKS_OUTPUT_DIFF_H

#include "model/diff.h"

#include <stdio.h>

/* At most @max_rows, unless that is 0. */
void diff__write_table(const struct diff *diff, u64 max_rows, FILE *out);
void diff__write_json(const struct diff *diff, u64 max_rows, FILE *out);
/* Such as "mutex pipe_read". The caller frees it. */
char *change__name(const struct diff *diff, const struct change *change);

#endif
