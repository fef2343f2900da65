/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the probes cost, for util/capture/budget.c.
 *
 * The kernel's own statistics would need CAP_SYS_ADMIN, and slow every BPF program on the machine.
 * So each CPU times one run in METER_EVERY itself. That takes in one reading of the clock, which is
 * about what the kernel spends on calling a program.
 */
#ifndef PERF_LOCKS_BPF_SKEL_METER_BPF_H
#define PERF_LOCKS_BPF_SKEL_METER_BPF_H

#include "bpf_skel/common/count.bpf.h"

/* A run that seems longer has lost its CPU. */
#define LONGEST_RUN_NS 200000

static __always_inline bool sheds(enum shedding level)
{
	return cfg.is_metered && shedding >= level;
}

static __always_inline bool sheds_stacks(void)
{
	return cfg.least_stack && sheds(SHED_STACKS);
}

/* Returns the time, or 0 if this run is not timed. */
static __always_inline __u64 start_meter(bool is_uprobe)
{
	struct cpu_state *state = cfg.is_metered ? this_cpu() : NULL;

	if (!state)
		return 0;
	if (is_uprobe)
		state->traps++;
	if (state->untimed_runs++ < METER_EVERY - 1)
		return 0;
	state->untimed_runs = 0;
	return bpf_ktime_get_ns();
}

__noinline int stop_meter(__u64 start)
{
	__u64 ns = bpf_ktime_get_ns() - start;
	struct cpu_state *state = this_cpu();

	if (state)
		state->timed_ns += ns < LONGEST_RUN_NS ? ns : LONGEST_RUN_NS;
	return 0;
}

/* Each of these stands for a program's head, which has its arguments in ctx[]. */
#define METERED(section, name)                              \
	static __always_inline int name##_body(__u64 *ctx); \
	SEC(section) int name(__u64 *ctx)                   \
	{                                                   \
		__u64 start = start_meter(false);           \
                                                            \
		name##_body(ctx);                           \
		return start ? stop_meter(start) : 0;       \
	}                                                   \
	static __always_inline int name##_body(__u64 *ctx)

#define TRACEPOINT(event, name) METERED("tp_btf/" #event, name)

#endif
