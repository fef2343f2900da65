// SPDX-License-Identifier: GPL-2.0
#include "locks/postgres/target.h"
#include "base/intern.h"
#include "locks/postgres/cluster.h"
#include "locks/postgres/probes.h"

#include <errno.h>

static pid_t find_only_cluster(const struct targeting *t)
{
	size_t nr;
	pid_t found = cluster__only_one_in(t->evlist, &nr);

	if (nr > 1)
		profile__note_gap(t->profile, SEVERAL_CLUSTERS);
	return found;
}

static void target_cluster(struct targeting *t, pid_t postmaster)
{
	if (t->target->system_wide || t->evlist->cgroups.nr ||
	    (t->is_for_snapshot && t->target->pids.nr))
		return;
	/* A command only sets how long. */
	if (!t->target->pids.nr)
		t->evlist->pids.nr = 0;
	cluster__list_processes(postmaster, &t->evlist->pids);
	t->server = postmaster;
}

int pg_target__choose(struct targeting *t)
{
	struct trace_opts *trace = t->trace;
	struct cluster cluster = {};
	int err = 0;

	if (trace->pgdata || trace->binary || t->target->pids.nr) {
		err = cluster__find(&cluster, trace, t->evlist);
		if (!err && cluster.postmaster)
			target_cluster(t, cluster.postmaster);
		/* It may be among the children of a process that is named. */
		if (err == -ESRCH && !t->is_for_snapshot)
			cluster.postmaster = find_only_cluster(t);
	} else if (!t->is_for_snapshot && !t->target->tids.nr &&
		   (target__is_set(t->target) || t->names_source)) {
		cluster.postmaster = find_only_cluster(t);
	}
	if (err && err != -ESRCH)
		return err;
	trace->postmaster = cluster.postmaster;
	/* A snapshot takes no probes, and so has every cluster that it meets. */
	if (!cluster.postmaster && !t->is_for_snapshot && !cluster__is_awaited(trace, t->evlist) &&
	    (trace->optional_sources & BIT(SOURCE_POSTGRES))) {
		trace->sources &= ~BIT(SOURCE_POSTGRES);
		trace->called_sources |= BIT(SOURCE_POSTGRES);
		t->profile->sources = trace->sources;
	}
	return 0;
}

/* By its file alone: a check puts no probe into a server. */
static void check_server(pid_t postmaster, bool can_probe, check_line_fn *line)
{
	const char *name = internf("PostgreSQL's locks (-p %d)", postmaster);
	const char *path = internf("/proc/%d/exe", postmaster);
	struct binary *binary = binary__open(path);

	if (!can_probe || !binary)
		line(false, name, "they need uprobes and the server's file",
		     "Mend what is named above, and run it as root.");
	else
		line(!pg_probes__check(binary, path), name, "its probes cannot be placed",
		     "Use a server of version 14 or later, best one built with --enable-dtrace.");
	binary__close(binary);
}

void pg_target__check(bool can_probe, check_line_fn *line)
{
	u64_vec postmasters = {};

	cluster__list(&postmasters);
	if (!postmasters.nr)
		line(false, "PostgreSQL's locks", "no server is running that we may see",
		     "If one runs, run this as root.");
	vec__for_each(pid, &postmasters)
		check_server(*pid, can_probe, line);
	vec__free(&postmasters);
}
