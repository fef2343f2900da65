/* SPDX-License-Identifier: GPL-2.0 */
/* The command after "--": forked early so that it can be named as a target, and run later. */
#ifndef PERF_LOCKS_TARGET_WORKLOAD_H
#define PERF_LOCKS_TARGET_WORKLOAD_H

#include "base/types.h"

#include <signal.h>

struct workload {
	const char *name;
	pid_t pid;  /* 0 when there is none, or it has been reaped */
	int gate;   /* one byte lets it exec; an errno comes back if that fails */
	int status; /* of waitpid() */
	bool started;
	bool ended_by_us;
};

int workload__prepare(struct workload *workload, char *const *argv);
int workload__start(struct workload *workload);
/* Reaps it if it has exited. */
bool workload__has_exited(struct workload *workload);
/* Ends it if it still runs. */
void workload__finish(struct workload *workload);
/* An interned sentence on how it failed, or NULL. */
const char *workload__failure(const struct workload *workload);

#endif
