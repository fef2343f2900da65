/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_CAPTURE_CONTAINERS_H
#define PERF_LOCKS_CAPTURE_CONTAINERS_H

#include "model/container.h"

/* NULL for a process of the host. One that has ended keeps its answer for a while. */
const struct container *containers__find(u32 pid);
/* Sets the id or the name, if that line of /proc/PID/cgroup tells one. */
void container__read_cgroup(struct container *container, const char *line);
/* Sets the name and the pod of its id, from the files of the host whose root is open as @root. */
void container__read_names(struct container *container, int root);

#endif
