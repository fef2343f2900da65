// SPDX-License-Identifier: GPL-2.0
/*
 * Exactness earns its share of the CPUs' time, and may save up for a burst. It is charged by
 * counts, since our own CPU time also has the symbols that must be read in any case.
 *
 * A machine that is far too busy for it would be slowed just while the reader is at its slowest,
 * and leave that with seconds of work. So the switches during the load are a forecast. The target's
 * part of them is taken to be its part of the CPU time, as no process has a count for all its
 * threads.
 */
#include "capture/sched/allowance.h"
#include "base/units.h"

#include <unistd.h>

/* What it costs, with the reader's part, to record a cycle and its wait; and to pass a switch on.
 */
#define EXACT_CYCLE_NS 5000
#define PASSED_SWITCH_NS 400
#define SAVINGS_NS (600 * NSEC_PER_MSEC)
/* Exactness that would end sooner is not begun. */
#define SHORTEST_NS (200 * NSEC_PER_MSEC)

static u64 target_cpu_ns(const struct evlist *evlist)
{
	u64 ns = 0;

	vec__for_each(pid, &evlist->pids)
		ns += process_cpu_ns(*pid);
	return ns;
}

static u64 cost_of(const struct allowance *allowance, u64 nr_cycles, u64 nr_switches)
{
	bool names_tasks = allowance->evlist->pids.nr || allowance->evlist->tids.nr;

	/* Where the target is the machine, every sleep on a futex has its stack walked. */
	return nr_cycles * EXACT_CYCLE_NS +
	       nr_switches * (names_tasks ? PASSED_SWITCH_NS : EXACT_CYCLE_NS / 2);
}

void allowance__init(struct allowance *allowance, const struct evlist *evlist, double share)
{
	*allowance = (struct allowance){ evlist,
					 share,
					 .time = now_ns(),
					 .machine = proc__cpu_times(),
					 .target_ns = target_cpu_ns(evlist),
					 .own_ns = process_cpu_ns(getpid()) };
}

bool allowance__start(struct allowance *allowance, u64 now)
{
	const struct cpu_times before = allowance->machine, after = proc__cpu_times();
	double busy_ns = (s64)(after.all_ns - after.idle_ns - (before.all_ns - before.idle_ns));
	double own_ns = process_cpu_ns(getpid()) - allowance->own_ns;
	double target_ns = (s64)(target_cpu_ns(allowance->evlist) - allowance->target_ns);
	double part = target_ns > 0 ? target_ns / MAX(busy_ns - own_ns, target_ns) : 0;
	u64 switches = after.nr_switches - MIN(before.nr_switches, after.nr_switches);
	double rate = (double)cost_of(allowance, switches * part, switches) /
		      MAX(now - allowance->time, 1);

	allowance->time = now;
	allowance->left_ns = allowance->share * SAVINGS_NS;
	return (rate - allowance->share) * SHORTEST_NS < allowance->left_ns;
}

bool allowance__covers(struct allowance *allowance, u64 now, u64 nr_cycles, u64 nr_switches)
{
	u64 spent = cost_of(allowance, nr_cycles, nr_switches);
	double income = allowance->share * (now - allowance->time);

	allowance->left_ns = MIN(allowance->left_ns + income - (spent - allowance->spent_ns),
				 allowance->share * SAVINGS_NS);
	allowance->time = now;
	allowance->spent_ns = spent;
	return allowance->left_ns > 0;
}
