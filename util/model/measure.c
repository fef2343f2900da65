// SPDX-License-Identifier: GPL-2.0
#include "model/measure.h"
#include "model/profile.h"

const struct measure_info measure_info[NR_MEASURES] = {
	[MEASURE_WAIT] = {
		.name = "wait",
		.plural = "waits",
		.pprof_count = "contentions",
		.pprof_time = "delay",
		.timing = offsetof(struct row, wait),
		.longest = offsetof(struct row, longest_wait),
	},
	[MEASURE_HOLD] = {
		.name = "hold",
		.option = "--hold",
		.plural = "holds",
		.pprof_count = "acquisitions",
		.pprof_time = "hold",
		.timing = offsetof(struct row, hold),
		.longest = offsetof(struct row, longest_hold),
	},
	/* It has no length: there are only its events, and a count for the whole run. */
	[MEASURE_UNMATCHED] = { .name = "unmatched" },
	[MEASURE_UNSLEPT] = {
		.name = "unslept",
		.option = "--futex-calls",
		.plural = "calls that did not sleep",
		.pprof_count = "unslept_calls",
		.pprof_time = "unslept",
		.timing = offsetof(struct row, unslept),
	},
};

bool measures__have(u32 measures, enum measure measure)
{
	if (!measure_info[measure].timing)
		return false;
	return measure == MEASURE_WAIT || (measures & BIT(measure));
}

enum measure measures__next(u32 measures, enum measure from)
{
	while (from < NR_MEASURES && !measures__have(measures, from))
		from++;
	return from;
}
