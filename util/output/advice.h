/* SPDX-License-Identifier: GPL-2.0 */
/* What to do about a finding. */
#ifndef PERF_LOCKS_OUTPUT_ADVICE_H
#define PERF_LOCKS_OUTPUT_ADVICE_H

#include "model/finding.h"

#include <stdio.h>

/* A paragraph, if there is any to give. @advised has the kinds of cause that have had theirs. */
void finding__write_advice(const struct finding *finding, u32 *advised, FILE *out);

#endif
