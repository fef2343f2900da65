/* SPDX-License-Identifier: GPL-2.0 */
/* The reader's half of bpf_skel/common/object.bpf.h. */
#ifndef PERF_LOCKS_CAPTURE_BPF_OBJECT_NAMES_H
#define PERF_LOCKS_CAPTURE_BPF_OBJECT_NAMES_H

#include "base/map.h"
#include "bpf_skel/common/object_data.h"

/* All zeros is an empty one. */
struct object_names {
	struct map by_id;
	struct map mounts; /* by device */
};

/*
 * The interned name of an object in the map @fd, or NULL. A file system that is not mounted here is
 * looked for where the task @user is, if that is not 0.
 */
const char *object_names__get(struct object_names *names, int fd, u64 id, u32 user);
void object_names__release(struct object_names *names);

struct object;

/* Of a socket or a pipe. Interned, or NULL. */
const char *object__name_end(const struct object *object);

#endif
