// SPDX-License-Identifier: GPL-2.0
#include "cmd/scope.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "source/postgres/cluster.h"
#include "target/cgroup.h"

#include <errno.h>
#include <string.h>

static const char *name_task(pid_t id)
{
	struct task_stat stat;

	return internf("%s[%d]", proc__stat(id, &stat) ? stat.comm : "", id);
}

static const char *describe(const struct target *target, const struct evlist *evlist)
{
	size_t nr = evlist->watched.nr ?: target->cgroups.nr;
	const char *first = NULL;

	if (evlist->watched.nr)
		first = name_task(evlist->watched.at->id);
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

static bool is_in_cgroups(pid_t pid, const u64_vec *ids)
{
	const char *own = ids->nr ? cgroup__of_task(pid) : NULL;

	vec__for_each(id, ids) {
		const char *path = cgroup__path(*id);

		if (own && (own == path || !path[1] || starts_with(own, internf("%s/", path))))
			return true;
	}
	return !ids->nr;
}

/* For a target that is not a list of tasks: the one cluster in it, or 0. */
static pid_t find_only_cluster(struct session *session)
{
	u64_vec running = {};
	size_t nr = 0;
	pid_t found = 0;

	cluster__list(&running);
	vec__for_each(pid, &running) {
		if (is_in_cgroups(*pid, &session->evlist.cgroups)) {
			found = *pid;
			nr++;
		}
	}
	vec__free(&running);
	if (nr > 1)
		profile__note(
			&session->profile,
			"several PostgreSQL clusters are running, and their own locks are left "
			"out; choose one with --pgdata");
	return nr == 1 ? found : 0;
}

static void target_cluster(struct session *session, const struct options *opts, pid_t postmaster)
{
	struct evlist *evlist = &session->evlist;

	if (opts->target.system_wide || evlist->cgroups.nr)
		return;
	/* A command only sets how long. */
	if (!opts->target.pids.nr)
		evlist->pids.nr = 0;
	cluster__list_processes(postmaster, &evlist->pids);
	session->target = name_task(postmaster);
}

int scope__settle(struct session *session, struct options *opts)
{
	const struct target *target = &opts->target;
	struct trace_opts *trace = &opts->trace;
	struct cluster cluster = {};
	int err = 0;

	session->target = describe(target, &session->evlist);
	if (!(trace->sources & BIT(SOURCE_POSTGRES)))
		return 0;
	if (trace->pgdata || trace->binary || target->pids.nr) {
		err = cluster__find(&cluster, trace, &session->evlist);
		if (!err && cluster.postmaster)
			target_cluster(session, opts, cluster.postmaster);
	} else if (!target->tids.nr && (target__is_set(target) || opts->names_source)) {
		cluster.postmaster = find_only_cluster(session);
	}
	if (err && err != -ESRCH)
		return err;
	trace->postmaster = cluster.postmaster;
	if (!cluster.postmaster && (trace->optional_sources & BIT(SOURCE_POSTGRES))) {
		trace->sources &= ~BIT(SOURCE_POSTGRES);
		session->profile.sources = trace->sources;
	}
	return 0;
}
