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
	IN_SUPER,
	NR_REACHABLE,
};

/* A key's label is the object << 16 | the lock's offset in it. */
#define LABEL_OFFSET_BITS 16

/* Only the freezing of a file system holds up the readers of those locks. */
static inline int is_freeze_wait(__u32 flags, __u64 label)
{
	return flags == (LCB_F_PERCPU | LCB_F_READ) && label >> LABEL_OFFSET_BITS == IN_SUPER;
}

/* The label of a wait for a folio. */
enum folio_wait {
	FOLIO_IS_HELD,
	FOLIO_IS_READ, /* it is locked until its contents have come */
	FOLIO_IS_WRITTEN,
};

/* Of the waits that have no tracepoint. */
enum silent_bit {
	SILENT_FOLIO_LOCK = 1 << 0,
	SILENT_FOLIO_IO = 1 << 1,
	SILENT_VMA = 1 << 2,
};

static inline __u32 silent_bit(__u32 type, __u64 label)
{
	if (type == TYPE_VMA)
		return SILENT_VMA;
	return label == FOLIO_IS_HELD ? SILENT_FOLIO_LOCK : SILENT_FOLIO_IO;
}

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
