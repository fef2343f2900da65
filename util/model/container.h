/* SPDX-License-Identifier: GPL-2.0 */
/* The container that a process runs in, and its id there. */
#ifndef PERF_LOCKS_MODEL_CONTAINER_H
#define PERF_LOCKS_MODEL_CONTAINER_H

#include "base/intern.h"

/* It is interned, as its texts are. Each part may be unknown. */
struct container {
	const char *id; /* the runtime's own, whole */
	const char *name;
	const char *pod; /* "namespace/name" */
	u64 pid;	 /* 0 if it shares our pid namespace */
};

/* NULL if nothing is known. */
static inline const struct container *container__intern(struct container container)
{
	if (!container.id && !container.name && !container.pod && !container.pid)
		return NULL;
	return intern_bytes(&container, sizeof(container));
}

/* What all its processes have in common. NULL for the host. */
static inline const char *container__identity(const struct container *container)
{
	return container ? container->id ?: container->name : NULL;
}

#endif
