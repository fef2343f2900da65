/* SPDX-License-Identifier: GPL-2.0 */
/* What the programs for file locks share with user space. */
#ifndef PERF_LOCKS_BPF_SKEL_FILE_DATA_H
#define PERF_LOCKS_BPF_SKEL_FILE_DATA_H

#include "bpf_skel/common/lock_data.h"

#define MAX_TRYING_THREADS 16384
#define MAX_SOUGHT_FILES 4096
#define NR_CALL_NUMBERS 512

/* In the order of enum lock_kind. */
enum file_lock_type {
	FILE_FLOCK,
	FILE_POSIX,
	FILE_OFD,
	FILE_LEASE,
};

/* The label of a wait. */
enum file_waiting {
	BY_QUEUEING,
	BY_POLLING,
};

/* A lock on a range of a file, as it is held or asked for. */
struct file_range {
	__u64 inode; /* its address */
	__u64 start, end;
	__u32 type;
	__u32 is_write;
};

/* A lock that is in another's way. */
struct file_blocker {
	__u64 owner;	 /* the kernel's: a table of descriptors, or an open file. 0 for none */
	__u64 file;	 /* the id of the open file that it was taken through */
	__u32 taker_pid; /* the kernel's id of the process that did so, which may be long gone */
	__u32 type;
};

/* The refused tries of one thread for one lock, with no long pause between them. */
struct file_tries {
	struct file_range range;
	__u64 demand; /* in a trace: see demands.bpf.h */
	__u64 first, last;
	__u64 has_closed; /* the file, since the last */
};

struct file_wait {
	struct file_blocker blocker;
	__u64 path; /* see object_data.h */
	__u64 inode_number;
	__u64 demand;		   /* of one in the queue: see demands.bpf.h */
	__u64 first_try, last_try; /* 0 if the thread sleeps in the kernel's queue */
	__u32 tid;
	__u32 type;
};

/* A process that has a descriptor of an open file. */
struct file_sharer {
	__u64 file;
	__u64 started;
	struct task_name name;
	__u32 kernel_pid;
	__u32 parent;
	__s64 call; /* the number of the system call that it sleeps in, or -1 */
};

SAME_LAYOUT(struct file_wait, 72);
SAME_LAYOUT(struct file_sharer, 56);

#endif
