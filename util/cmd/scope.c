// SPDX-License-Identifier: GPL-2.0
#include "cmd/scope.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "capture/families.h"

#include <string.h>

const char *scope__name_task(u32 id)
{
	struct task_stat stat;

	return internf("%s[%u]", proc__stat(id, &stat) ? stat.comm : "process", id);
}

static const char *describe(const struct target *target, const struct evlist *evlist)
{
	size_t nr = evlist->watched.nr ?: target->cgroups.nr;
	const char *first = NULL;

	if (evlist->watched.nr)
		first = scope__name_task(evlist->watched.at->id);
	else if (target->cgroups.nr)
		first = internf("cgroup %s", target->cgroups.at[0]);
	if (first)
		return nr > 1 ? internf("%s and %zu more", first, nr - 1) : first;
	if (target->cpu_list)
		return internf("CPUs %s", target->cpu_list);
	if (!target->system_wide && target->command)
		return internf("%s[%d]", basename(target->command[0]), evlist->workload.pid);
	return "This machine";
}

int scope__settle(struct evlist *evlist, struct options *opts, struct profile *profile,
		  const char **words)
{
	struct targeting targeting = { &opts->target,
				       &opts->trace,
				       evlist,
				       profile,
				       .is_for_snapshot = opts->command == CMD_STUCK,
				       .names_source = opts->names_source };
	int err = 0;

	*words = describe(&opts->target, evlist);
	if (evlist->pid_ns && !evlist->pids.nr && !evlist->tids.nr && !evlist->cgroups.nr)
		profile__note_gap(profile, OWN_PID_NS_LACK ". " OWN_PID_NS_REMEDY);
	for_each_family(family, opts->trace.sources) {
		if (!err && family->live->choose_target)
			err = family->live->choose_target(&targeting);
	}
	if (targeting.server)
		*words = scope__name_task(targeting.server);
	return err;
}
