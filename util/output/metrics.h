/* SPDX-License-Identifier: GPL-2.0 */
/* Running totals in Prometheus's text format, with a bounded number of series. */
#ifndef PERF_LOCKS_OUTPUT_METRICS_H
#define PERF_LOCKS_OUTPUT_METRICS_H

#include "model/filter.h"

#include <stdio.h>

struct metrics {
	struct profile totals;
	/* Of label sets; later ones are added to the caller "other" of their type. */
	size_t max_callers;
	u32 sources_with_causes;
	u64 ns_by_cause[NR_SOURCES][NR_CAUSE_KINDS];
};

void metrics__add(struct metrics *metrics, const struct profile *profile,
		  const struct filter *filter);
void metrics__write(const struct metrics *metrics, FILE *out);

#endif
