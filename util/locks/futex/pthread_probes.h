/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the runtimes' lock functions in the traced programs, and puts uprobes on them.
 *
 * Limits:
 * - Probes are set for each process, so that no other pays for them; with -a, for each file as it
 *   turns up. So holds are missed in a child's first milliseconds. They are also missed before the
 *   first wait of a command that has its own libc and, with -a, of a static program or a container.
 * - The kernel sets a process's uprobes by its main thread. If that has ended, holds are timed only
 *   with -a.
 */
#ifndef PERF_LOCKS_LOCKS_FUTEX_PTHREAD_PROBES_H
#define PERF_LOCKS_LOCKS_FUTEX_PTHREAD_PROBES_H

#include "capture/user/user.h"

struct pthread_probes {
	struct user_source *user;
	bool wanted;
	bool per_process; /* otherwise, a file is probed in every process that maps it */
	struct mapped_file *own_libc;
	struct map covered; /* by process id; 0 stands for all */
	size_t nr_attached, nr_blind_spots;
	bool has_started;
	pid_t command;	     /* until its first exec, for which it is probed beforehand */
	const char *refusal; /* why the latest attach failed */
};

int pthread_probes__start(struct pthread_probes *probes, struct user_source *user,
			  const struct evlist *evlist);
/* A traced process has forked this one, or this one has run a program. */
void pthread_probes__follow(struct pthread_probes *probes, pid_t pid);
/* Probes what the process has mapped, unless that is done. */
int pthread_probes__cover(struct pthread_probes *probes, struct process *process);
/* Lets go of the processes that have ended. */
void pthread_probes__sweep(struct pthread_probes *probes);
void pthread_probes__release(struct pthread_probes *probes);

#endif
