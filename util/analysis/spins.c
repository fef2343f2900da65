// SPDX-License-Identifier: GPL-2.0
#include "analysis/spins.h"
#include "base/intern.h"
#include "base/units.h"
#include "model/time_group.h"

/* Less may be the first tries of a lock that then sleeps. */
#define LEAST_NS (20 * NSEC_PER_MSEC)
#define NO_HOLDER "a lock that spins names no holder, and its release makes no call"

static void add_finding(struct diagnosis *diagnosis, const struct time_group *group, u64 running_ns)
{
	struct finding finding = { .wait_ns = group->ns,
				   .estimated_ns = group->ns,
				   .nr_threads = group->nr_threads,
				   .has_mixed_names = group->has_mixed_names,
				   .waiters = group->who,
				   .nr_links = 1,
				   .cause.reason = intern(NO_HOLDER) };
	char percent[PERCENT_TEXT_SIZE];

	finding.waiters.place.kernel_stack = NULL;
	finding.chain[0] = (struct link){ .source = SOURCE_PTHREAD,
					  .type = group->doing.type,
					  .lock = place__function(&group->who.place) };
	if (running_ns && diagnosis->cpu_ns)
		finding.chain->mode = internf(
			"%s of the CPUs", format_percent(percent, running_ns, diagnosis->cpu_ns));
	diagnosis__add(diagnosis, &finding);
}

static bool spins(const struct time_group *group)
{
	return group->doing.type == lock_kind__type(KIND_PTHREAD_SPIN);
}

static u64 running_time_in(const struct diagnosis *diagnosis, const char *function)
{
	const struct time_group *group;
	u64 ns = 0;

	map__for_each(group, &diagnosis->groups) {
		if (spins(group) && group->doing.activity == ACTIVITY_RUNNING &&
		    place__function(&group->who.place) == function)
			ns += group->ns;
	}
	return ns;
}

void spins__take(struct diagnosis *diagnosis)
{
	struct time_group *group, *next;

	map__for_each(group, &diagnosis->groups) {
		if (spins(group) && group->ns >= LEAST_NS)
			add_finding(diagnosis, group,
				    running_time_in(diagnosis, place__function(&group->who.place)));
	}
	map__for_each_safe(group, next, &diagnosis->groups) {
		if (spins(group) && group->ns >= LEAST_NS)
			map__remove(&diagnosis->groups, group);
	}
}
