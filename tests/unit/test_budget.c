// SPDX-License-Identifier: GPL-2.0
/* The budget, against made-up probes whose cost depends on what is shed. */
#include "base/units.h"
#include "helpers.h"
#include "capture/budget.h"

#define NR_CPUS 256
#define STEP_NS (100 * NSEC_PER_MSEC)

struct machine {
	struct cpu_state cpus[NR_CPUS];
	struct budget budget;
	u32 shedding;
	u64 now;
};

static void start(struct machine *m, double share, bool has_savings)
{
	*m = (struct machine){ .budget.share = share };
	budget__add_meter(&m->budget, (struct meter){ m->cpus, &m->shedding, 0 }, NR_CPUS);
	budget__start(&m->budget, 0, 0, has_savings);
}

/* Only one CPU pays, at each level that share of its time. */
static struct overhead run(struct machine *m, int seconds, const double costs[NR_SHEDDINGS])
{
	struct overhead overhead = {};

	for (u64 end = m->now + seconds * NSEC_PER_SEC; m->now < end;) {
		m->cpus[7].timed_ns += costs[m->shedding] * STEP_NS / METER_EVERY;
		m->now += STEP_NS;
		budget__settle(&m->budget, m->now, 0, &overhead);
	}
	return overhead;
}

static void stays_within_any_budget_that_can_be_kept(void **state __maybe_unused)
{
	static struct machine m;
	unsigned short seed[3] = { 20 };

	for (int i = 0; i < 200; i++) {
		double least = 0.019 * erand48(seed), middle = least + 0.05 * erand48(seed);
		const double costs[] = { middle + 0.2 * erand48(seed), middle, least };
		struct overhead overhead;

		start(&m, 0.02, false);
		overhead = run(&m, 300, costs);
		assert_true(overhead.spent_ns <= overhead.allowed_ns * 1.02);
		assert_true(overhead.shed_ns[SHED_STACKS] >= overhead.shed_ns[SHED_INTERVALS]);
		assert_int_equal(overhead.shed_ns[SHED_STACKS] > 0, costs[0] > 0.02);
		if (middle < 0.02)
			assert_int_equal(overhead.shed_ns[SHED_INTERVALS], 0);
		budget__release(&m.budget);
	}
}

static void savings_carry_a_burst_and_detail_comes_back(void **state __maybe_unused)
{
	const double storm[] = { 0.2, 0.15, 0.1 }, calm[] = { 0.001, 0.001, 0.001 };
	static struct machine m;

	start(&m, 0.02, true);
	assert_int_equal(run(&m, 2, storm).shed_ns[SHED_STACKS], 0);
	assert_true(run(&m, 600, storm).shed_ns[SHED_INTERVALS] > 590 * NSEC_PER_SEC);
	run(&m, 6, calm);
	assert_int_equal(m.shedding, SHED_NOTHING);
	budget__release(&m.budget);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stays_within_any_budget_that_can_be_kept),
		cmocka_unit_test(savings_carry_a_burst_and_detail_comes_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
