/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the PostgreSQL server to trace. */
#ifndef PERF_LOCKS_SOURCE_POSTGRES_CLUSTER_H
#define PERF_LOCKS_SOURCE_POSTGRES_CLUSTER_H

#include "source/source.h"

struct cluster {
	pid_t postmaster;   /* 0 if --binary names a file that nothing runs yet */
	bool whole_binary;  /* every server that runs from the file, and not just this one */
	const char *binary; /* a path to open it by */
};

/* By -p, --pgdata or --binary; without those, the one that runs. -ESRCH, unsaid, if none does. */
int cluster__find(struct cluster *cluster, const struct trace_opts *opts,
		  const struct evlist *evlist);

#endif
