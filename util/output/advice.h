/* SPDX-License-Identifier: GPL-2.0 */
/* What to do about a finding or a bottleneck. A command to paste follows on a line of its own. */
#ifndef PERF_LOCKS_OUTPUT_ADVICE_H
#define PERF_LOCKS_OUTPUT_ADVICE_H

#include "model/bottleneck.h"

#include <stdio.h>

/* The caller frees these two. NULL if there is none to give. */
char *finding__advice(const struct finding *finding);
/* With what that is worth. @duration is that of the run. */
char *bottleneck__advice(const struct bottleneck *bottleneck, u64 duration);
/* As a paragraph; nothing for NULL. */
void advice__write(const char *advice, FILE *out);

#endif
