/* SPDX-License-Identifier: GPL-2.0 */
/* Paths and ids in the cgroup v2 hierarchy. */
#ifndef PERF_LOCKS_TARGET_CGROUP_H
#define PERF_LOCKS_TARGET_CGROUP_H

#include "base/vec.h"

/* NULL if it is not mounted. */
const char *cgroup__mount_point(void);
/* Says why, and fails, if the hierarchy is not mounted. */
int cgroup__require(const char *option);
/* @name is relative to the hierarchy's root, or a full path below its mount point. */
int cgroup__id(const char *name, u64 *id);
/* The interned path from the root; "cgroup:ID" for one that is gone or out of our sight. */
const char *cgroup__path(u64 id);
/* The same of the cgroup that a process is in; NULL if that cannot be read. */
const char *cgroup__of_task(u32 pid);
/* Whether the task is in one of these cgroups or below it; true if there are none. */
bool cgroup__has_task(const u64_vec *ids, u32 pid);

#endif
