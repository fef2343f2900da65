/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the PostgreSQL server to trace. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_CLUSTER_H
#define PERF_LOCKS_LOCKS_POSTGRES_CLUSTER_H

#include "capture/source.h"

#include <sys/stat.h>

struct cluster {
	pid_t postmaster;   /* 0 if --binary names a file that nothing runs yet */
	bool whole_binary;  /* every server that runs from the file, and not just this one */
	const char *binary; /* a path to open it by */
};

/* What the source of a trace shares with the finder. */
struct pg_traced {
	const struct cluster *cluster;
	struct pg_servers *servers;
};

/* Whether the process runs a server's program. */
bool cluster__is_server(pid_t pid);
/* Whether the cluster of that postmaster is the chosen one, or one of them. */
bool cluster__has(const struct cluster *cluster, pid_t postmaster);
#define SEVERAL_CLUSTERS \
	"several PostgreSQL clusters are running, and their own locks are left out; choose one with --pgdata"

/* The postmaster of the one cluster in the target, or 0; and how many it has. */
pid_t cluster__only_one_in(const struct evlist *evlist, size_t *nr);
/* Whether the trace goes on without a server, and takes up one that starts. */
bool cluster__is_awaited(const struct trace_opts *opts, const struct evlist *evlist);
/* The postmaster that has claimed this data directory, or 0. */
pid_t cluster__started_on(const char *directory);
/* Appends the id of each running cluster's first process. */
void cluster__list(u64_vec *postmasters);
/* Appends the ids of a cluster's processes. */
void cluster__list_processes(pid_t postmaster, u64_vec *pids);
/* The postmaster of a cluster that runs from this file, or 0. */
pid_t cluster__run_from(const struct stat *file);
/* By -p, --pgdata or --binary; without those, the one that runs. -ESRCH, unsaid, if none does. */
int cluster__find(struct cluster *cluster, const struct trace_opts *opts,
		  const struct evlist *evlist);

#endif
