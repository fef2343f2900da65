/* SPDX-License-Identifier: GPL-2.0 */
/* What is timed. Waits always are, so a mask of measures has bits only for the others. */
#ifndef PERF_LOCKS_MODEL_MEASURE_H
#define PERF_LOCKS_MODEL_MEASURE_H

#include "base/types.h"
#include "bpf_skel/common/lock_data.h"

struct measure_info {
	const char *name;   /* in events, and in a saved run's rows and "grouped_by" */
	const char *option; /* that asks for it, or NULL */
};

extern const struct measure_info measure_info[NR_MEASURES];

static inline bool measures__have(u32 measures, enum measure measure)
{
	return measure == MEASURE_WAIT || (measures & BIT(measure));
}

#endif
