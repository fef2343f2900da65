/* SPDX-License-Identifier: GPL-2.0 */
/* A target resolved against this machine: the CPUs, tasks and cgroups that probes filter by. */
#ifndef PERF_LOCKS_TARGET_EVLIST_H
#define PERF_LOCKS_TARGET_EVLIST_H

#include "target/target.h"
#include "target/workload.h"

struct watched_task {
	pid_t id;
	bool is_thread;
	u64 start_time; /* tells it from a later task with the same id */
};

struct evlist {
	/* An empty map lets everything pass. */
	u64_vec cpus;
	u64_vec pids, tids;
	bool with_children;
	u64_vec cgroups;
	u32 pid_ns; /* the inode of our pid namespace; 0 for the initial one */
	struct workload workload;
	VEC(struct watched_task) watched;
};

#define OWN_PID_NS_LACK "we run in a container, and the processes outside it have no ids or stacks"
#define OWN_PID_NS_REMEDY "Start it with --pid=host, or with hostPID in Kubernetes."

/* The inode of our pid namespace; 0 for the initial one, in which all processes are seen. */
u32 evlist__own_pid_ns(void);
/* Forks the target's command too, which waits for workload__start(). */
int evlist__create_maps(struct evlist *evlist, const struct target *target);
/* With with_children: adds the descendants that its processes have by now, other than ours. */
void evlist__add_children(struct evlist *evlist);
/* Whether the command has exited, or every task named with -p and --tid. */
bool evlist__has_ended(struct evlist *evlist);
/* The same, but it changes nothing, so another thread may ask. */
bool evlist__is_gone(const struct evlist *evlist);
void evlist__release(struct evlist *evlist);

#endif
