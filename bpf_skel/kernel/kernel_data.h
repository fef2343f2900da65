/* SPDX-License-Identifier: GPL-2.0 */
/* What the BPF programs for kernel locks share with user space, to name a lock. */
#ifndef PERF_LOCKS_BPF_SKEL_KERNEL_DATA_H
#define PERF_LOCKS_BPF_SKEL_KERNEL_DATA_H

#include "bpf_skel/common/lock_data.h"

/*
 * Objects that can be reached from the waiting task, or from the file that its system call names.
 */
enum reachable {
	IN_NOTHING,
	IN_TASK,
	IN_MM,
	IN_FILES,
	IN_FS,
	IN_SIGNAL,
	IN_SIGHAND,
	IN_FILE,
	IN_INODE,
	IN_PIPE,
	IN_SOCKET,
	IN_SOCK,
	NR_REACHABLE,
};

/* A key's label is the object << 16 | the lock's offset in it. */
#define LABEL_OFFSET_BITS 16

/* A key's detail is the slab cache's address << 16 | the lock's offset in its object. */
struct slab_cache {
	char name[48];
	__u32 object_size;
	__s32 users; /* above 1, other types share the cache */
};

struct lock_place {
	__u64 detail, label;
};

#define MAX_DELAYS 8

struct delay {
	__u64 start, size, ns;
};

struct naming_config {
	__u32 size[NR_REACHABLE];
	__u8 wanted, has_slab_lookup, filters;
};

#endif
