// SPDX-License-Identifier: GPL-2.0
#include "cmd/scope.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "locks/postgres/cluster.h"

#include <errno.h>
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

static pid_t find_only_cluster(const struct evlist *evlist, struct profile *profile)
{
	size_t nr;
	pid_t found = cluster__only_one_in(evlist, &nr);

	if (nr > 1)
		profile__note_gap(profile, SEVERAL_CLUSTERS);
	return found;
}

/* False if the target stays as it is. */
static bool target_cluster(struct evlist *evlist, const struct options *opts, pid_t postmaster)
{
	if (opts->target.system_wide || evlist->cgroups.nr ||
	    (opts->command == CMD_STUCK && opts->target.pids.nr))
		return false;
	/* A command only sets how long. */
	if (!opts->target.pids.nr)
		evlist->pids.nr = 0;
	cluster__list_processes(postmaster, &evlist->pids);
	return true;
}

int scope__settle(struct evlist *evlist, struct options *opts, struct profile *profile,
		  const char **words)
{
	const struct target *target = &opts->target;
	struct trace_opts *trace = &opts->trace;
	struct cluster cluster = {};
	int err = 0;

	*words = describe(target, evlist);
	if (evlist->pid_ns && !evlist->pids.nr && !evlist->tids.nr && !evlist->cgroups.nr)
		profile__note_gap(profile, OWN_PID_NS_LACK ". " OWN_PID_NS_REMEDY);
	if (!(trace->sources & BIT(SOURCE_POSTGRES)))
		return 0;
	if (trace->pgdata || trace->binary || target->pids.nr) {
		err = cluster__find(&cluster, trace, evlist);
		if (!err && cluster.postmaster && target_cluster(evlist, opts, cluster.postmaster))
			*words = scope__name_task(cluster.postmaster);
		/* It may be among the children of a process that is named. */
		if (err == -ESRCH && opts->command != CMD_STUCK)
			cluster.postmaster = find_only_cluster(evlist, profile);
	} else if (opts->command != CMD_STUCK && !target->tids.nr &&
		   (target__is_set(target) || opts->names_source)) {
		cluster.postmaster = find_only_cluster(evlist, profile);
	}
	if (err && err != -ESRCH)
		return err;
	trace->postmaster = cluster.postmaster;
	/* A snapshot takes no probes, and so has every cluster that it meets. */
	if (!cluster.postmaster && opts->command != CMD_STUCK &&
	    !cluster__is_awaited(trace, evlist) &&
	    (trace->optional_sources & BIT(SOURCE_POSTGRES))) {
		trace->sources &= ~BIT(SOURCE_POSTGRES);
		profile->sources = trace->sources;
	}
	return 0;
}
