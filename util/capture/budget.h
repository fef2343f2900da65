/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps the cost of a trace under a share of each CPU's time, by having the probes shed detail. */
#ifndef PERF_LOCKS_CAPTURE_BUDGET_H
#define PERF_LOCKS_CAPTURE_BUDGET_H

#include "base/vec.h"
#include "model/overhead.h"

/* Of one BPF object: see meter.bpf.h. */
struct meter {
	const volatile struct cpu_state *cpus;
	volatile u32 *shedding;
	u64 trap_ns; /* what a hit of a uprobe costs outside its program */
};

struct budget {
	double share; /* 0 for no limit */
	VEC(struct meter) meters;
	u64_vec probes_ns; /* so far, by CPU */
	u64 reader_ns;
	u64 settled;
	double credit_ns;
	enum shedding level;
};

/* With @has_savings, it begins as if it had been idle for long. */
void budget__start(struct budget *budget, u64 now, u64 reader_ns, bool has_savings);
void budget__add_meter(struct budget *budget, struct meter meter, int nr_cpus);
void budget__remove_meter(struct budget *budget, const volatile struct cpu_state *cpus);
/*
 * Charges what was spent since the last call, adds that to @into, and chooses what to shed.
 * @reader_ns is our own CPU time so far, for each CPU of the machine.
 */
void budget__settle(struct budget *budget, u64 now, u64 reader_ns, struct overhead *into);
void budget__release(struct budget *budget);

#endif
