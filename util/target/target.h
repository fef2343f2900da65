/* SPDX-License-Identifier: GPL-2.0 */
/* What the user asked to trace. */
#ifndef PERF_LOCKS_TARGET_TARGET_H
#define PERF_LOCKS_TARGET_TARGET_H

#include "base/vec.h"

struct target {
	bool system_wide;
	const char *cpu_list; /* as typed */
	u64_vec pids, tids;
	bool with_children; /* those that the processes have already, too */
	str_vec cgroups;
	char *const *command; /* NULL-terminated; NULL for none */
};

/* Whether anything but a command was named. */
bool target__is_set(const struct target *target);
void target__release(struct target *target);

/* Appends the numbers of a list such as "0,2-4". False if it is not one, or passes @limit. */
bool cpu_map__parse(const char *list, u64 limit, u64_vec *cpus);

#endif
