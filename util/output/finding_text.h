/* SPDX-License-Identifier: GPL-2.0 */
/* Findings in words. */
#ifndef PERF_LOCKS_OUTPUT_FINDING_TEXT_H
#define PERF_LOCKS_OUTPUT_FINDING_TEXT_H

#include "model/finding.h"

#include <stdio.h>

/* One sentence, not escaped, which the caller frees. */
char *finding__summary(const struct finding *finding);
/* The chain, from the waiters down to the cause. */
void finding__write_chain(const struct finding *finding, bool verbose, FILE *out);
/* What to call the lock of a link; the caller frees it. */
char *link__lock_name(const struct link *link);

#endif
