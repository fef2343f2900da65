/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a trace can afford to record every cycle and wait, and need not sample. */
#ifndef PERF_LOCKS_CAPTURE_SCHED_ALLOWANCE_H
#define PERF_LOCKS_CAPTURE_SCHED_ALLOWANCE_H

#include "base/proc.h"
#include "target/evlist.h"

struct allowance {
	const struct evlist *evlist;
	double share; /* how many CPUs' time the trace may take */
	double left_ns;
	u64 time, spent_ns;
	/* Before the probes were loaded. */
	struct cpu_times machine;
	u64 target_ns, own_ns;
};

/* Before the load, and at the start of the trace. The second tells whether it can begin exactly. */
void allowance__init(struct allowance *allowance, const struct evlist *evlist, double share);
bool allowance__start(struct allowance *allowance, u64 now);
/* The counts are since the start: of the cycles that were recorded, and of the machine's switches.
 */
bool allowance__covers(struct allowance *allowance, u64 now, u64 nr_cycles, u64 nr_switches);

#endif
