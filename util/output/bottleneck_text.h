/* SPDX-License-Identifier: GPL-2.0 */
/* Bottlenecks in words. The texts that are returned are not escaped, and the caller frees them. */
#ifndef PERF_LOCKS_OUTPUT_BOTTLENECK_TEXT_H
#define PERF_LOCKS_OUTPUT_BOTTLENECK_TEXT_H

#include "model/bottleneck.h"

#include <stdio.h>

/* Its lock, and what is wrong with it. @duration is that of the run. */
char *bottleneck__summary(const struct bottleneck *bottleneck, u64 duration);
/* Completes "the holder was ...". */
char *bottleneck_cause__words(const struct bottleneck_cause *cause);
/* The holder with its states, and the tree of those behind it. */
void bottleneck__write(const struct bottleneck *bottleneck, const finding_list *findings,
		       bool verbose, FILE *out);

#endif
