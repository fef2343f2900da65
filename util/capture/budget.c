// SPDX-License-Identifier: GPL-2.0
/*
 * Costs come in bursts: a library's symbols are read, or a stall is explained. To shed detail at
 * each would spoil just the moments that matter.
 *
 * So the limit is an income, which may be saved for a while. Detail goes, a level at a time, while
 * the savings are spent and the cost is still above the income. It comes back when there is plenty
 * of room, or the savings are full again. Over any long stretch, the cost is then at most the
 * income, unless even the last level costs more.
 */
#include "capture/budget.h"
#include "base/units.h"

/* In the time that it takes to earn them. */
#define MOST_SAVINGS_NS (30 * NSEC_PER_SEC)
#define MOST_DEBT_NS (5 * NSEC_PER_SEC)

void budget__start(struct budget *budget, u64 now, u64 reader_ns, bool has_savings)
{
	budget->settled = now;
	budget->reader_ns = reader_ns;
	budget->credit_ns = has_savings ? budget->share * MOST_SAVINGS_NS : 0;
}

static u64 meter__read(const struct meter *meter, size_t cpu)
{
	return meter->cpus[cpu].timed_ns * METER_EVERY + meter->cpus[cpu].traps * meter->trap_ns;
}

void budget__add_meter(struct budget *budget, struct meter meter, int nr_cpus)
{
	while (budget->probes_ns.nr < (size_t)nr_cpus)
		vec__push(&budget->probes_ns, 0);
	/* The probes have been attached for a while. */
	for (int cpu = 0; cpu < nr_cpus; cpu++)
		budget->probes_ns.at[cpu] += meter__read(&meter, cpu);
	*meter.shedding = budget->level;
	vec__push(&budget->meters, meter);
}

void budget__remove_meter(struct budget *budget, const volatile struct cpu_state *cpus)
{
	for (size_t i = 0; i < budget->meters.nr; i++) {
		if (budget->meters.at[i].cpus != cpus)
			continue;
		for (size_t cpu = 0; cpu < budget->probes_ns.nr; cpu++)
			budget->probes_ns.at[cpu] -= MIN(budget->probes_ns.at[cpu],
							 meter__read(&budget->meters.at[i], cpu));
		budget->meters.at[i] = budget->meters.at[--budget->meters.nr];
	}
}

/* On a large machine, a mean would hide all that the target's few CPUs pay. */
static u64 take_dearest_cpu(struct budget *budget)
{
	u64 most = 0;

	for (size_t cpu = 0; cpu < budget->probes_ns.nr; cpu++) {
		u64 *before = &budget->probes_ns.at[cpu], total = 0;

		vec__for_each(meter, &budget->meters)
			total += meter__read(meter, cpu);
		most = MAX(most, total - MIN(*before, total));
		*before = total;
	}
	return most;
}

static enum shedding next_level(const struct budget *budget, double spent, double income)
{
	if (budget->credit_ns < 0)
		return budget->level + (spent > income && budget->level < NR_SHEDDINGS - 1);
	return budget->level -
	       (budget->level &&
		(spent < income / 2 || budget->credit_ns >= budget->share * MOST_SAVINGS_NS));
}

void budget__settle(struct budget *budget, u64 now, u64 reader_ns, struct overhead *into)
{
	u64 elapsed = now - budget->settled;
	u64 spent = take_dearest_cpu(budget) + reader_ns - budget->reader_ns;
	double income = budget->share * elapsed;
	enum shedding level;

	into->allowed_ns += income;
	into->spent_ns += spent;
	for (level = SHED_STACKS; level <= budget->level; level++)
		into->shed_ns[level] += elapsed;
	budget->settled = now;
	budget->reader_ns = reader_ns;
	budget->credit_ns =
		MIN(budget->credit_ns + income - spent, budget->share * MOST_SAVINGS_NS);
	budget->credit_ns = MAX(budget->credit_ns, -budget->share * MOST_DEBT_NS);
	level = next_level(budget, spent, income);
	/* Every CPU reads it, so it is written only to change it. */
	if (level == budget->level)
		return;
	budget->level = level;
	vec__for_each(meter, &budget->meters)
		*meter->shedding = level;
}

void budget__release(struct budget *budget)
{
	vec__free(&budget->meters);
	vec__free(&budget->probes_ns);
}
