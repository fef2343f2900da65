/* SPDX-License-Identifier: GPL-2.0 */
/* What is timed. Waits always are, so a mask of measures has bits only for the others. */
#ifndef PERF_LOCKS_MODEL_MEASURE_H
#define PERF_LOCKS_MODEL_MEASURE_H

#include "base/types.h"
#include "bpf_skel/common/lock_data.h"

struct measure_info {
	const char *name;   /* in events, and in a saved run's rows and "grouped_by" */
	const char *option; /* that asks for it, or NULL */
	const char *plural; /* the title of its histogram */
	const char *pprof_count, *pprof_time; /* the names of its sample types */
	/* Offsets in struct row; 0 if rows have no such member. */
	size_t timing, longest;
};

extern const struct measure_info measure_info[NR_MEASURES];

#define ALL_MEASURES (BIT(NR_MEASURES) - 1)

/* Whether the rows of a profile with these @measures have figures for @measure. */
bool measures__have(u32 measures, enum measure measure);
/* The first such measure from @from on, or NR_MEASURES. */
enum measure measures__next(u32 measures, enum measure from);

#define measures__for_each(measure, measures)                            \
	for (enum measure measure = MEASURE_WAIT; measure < NR_MEASURES; \
	     measure = measures__next(measures, measure + 1))

#endif
