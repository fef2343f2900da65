// SPDX-License-Identifier: GPL-2.0
/* What the probes have lost and cost, from the running totals that they keep for each CPU. */
#include "capture/bpf/lock_contention.h"

u64 lock_contention__sum_at(const struct lock_contention *con, size_t offset)
{
	u64 total = 0;

	for (int cpu = 0; cpu < con->nr_cpus; cpu++)
		total += *(const volatile u64 *)((const volatile char *)&con->cpus[cpu] + offset);
	return total;
}

void lock_contention__report_loss(struct lock_contention *con, enum loss loss, u64 total,
				  struct profile *into)
{
	if (total <= con->reported.count[loss])
		return;
	into->lost.count[loss] += total - con->reported.count[loss];
	con->reported.count[loss] = total;
}

void lock_contention__report_cost(struct lock_contention *con, u64 entry_ns, struct profile *into)
{
	u64 hits = lock_contention__sum(con, probe_hits), ns = lock_contention__sum(con, probe_ns);

	into->probe_hits += hits - con->probe_hits;
	into->probe_ns += ns - con->probe_ns + (hits - con->probe_hits) * entry_ns;
	con->probe_hits = hits;
	con->probe_ns = ns;
}

static u64 ends_skipped(const struct lock_contention *con)
{
	return program__misses(con->end_probe) + con->injected_skips - con->misses_before[1];
}

bool lock_contention__misses_ends(const struct lock_contention *con)
{
	return ends_skipped(con) > lock_contention__sum(con, stale);
}

void lock_contention__report_losses(struct lock_contention *con, struct profile *into)
{
	u64 begins = program__misses(con->begin_probe) - con->misses_before[0];
	u64 ends = ends_skipped(con), stale = lock_contention__sum(con, stale);
	u64 unmatched = lock_contention__sum(con, unmatched);

	for (enum loss loss = 0; loss < NR_LOSSES; loss++) {
		size_t offset = offsetof(struct cpu_state, lost) + loss * sizeof(u64);

		lock_contention__report_loss(con, loss, lock_contention__sum_at(con, offset), into);
	}
	/* A stale wait is one of the skipped ends, found. */
	lock_contention__report_loss(con, LOSS_SKIPPED, begins + MAX(ends, stale), into);
	losses__add(&into->lost, &con->lost);
	con->lost = (struct losses){};
	into->unmatched += unmatched - con->unmatched;
	con->unmatched = unmatched;
}
