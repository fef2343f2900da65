/* SPDX-License-Identifier: GPL-2.0 */
/* The records that stream to user space, and the rings that carry them: see stream.bpf.h. */
#ifndef PERF_LOCKS_BPF_SKEL_STREAM_DATA_H
#define PERF_LOCKS_BPF_SKEL_STREAM_DATA_H

#include "bpf_skel/common/lock_data.h"

/* In the order that facts of the same nanosecond are taken in. */
enum fact_kind {
	FACT_RELEASED, /* the other thread let go of the lock */
	FACT_WOKEN,   /* the waiter was made runnable: by the other thread, if that may be a release
		       */
	FACT_RESUMED, /* the waiter got a CPU, and is the other thread too: it may take the lock */
	FACT_BLOCKED, /* the waiter found the lock taken: by the other thread, if the lock tells */
	/* These are made in user space. */
	FACT_ACQUIRED, /* the waiter got the lock: alone, if it is the other thread too */
	FACT_LOST,     /* facts may be missing between the one before and this time */
};

/*
 * In the stream, a thread that has no id in our pid namespace goes by the kernel's own id plus
 * MAX_PIDS, so that no two are taken for one.
 */
static inline __u32 visible_id(__u32 id)
{
	return id < MAX_PIDS ? id : 0;
}

struct fact_record {
	__u64 time;
	__u64 stack; /* of a release */
	struct task_name other;
	__u32 waiter;
	__u32 kind;
};

struct wait_record {
	__u64 begin, end;
	struct timed timed;
	__u32 waiter;
	__u32 is_counted; /* if not, the filters leave it out, and it only tells of the lock */
};

enum stream_kind {
	STREAM_FACT,
	STREAM_WAIT,
};

struct stream_record {
	__u64 position; /* in its ring, from 1; written last */
	__u64 lock;	/* the same for all that use the lock, whatever address they know it by */
	__u64 lost_at;	/* when a record that may have been of this lock was last dropped */
	__u64 kind;
	union {
		struct fact_record fact;
		struct wait_record wait;
	};
};

/* Each side writes a cache line of its own. */
struct stream_cursor {
	__u64 head __attribute__((aligned(64)));
	__u64 tail __attribute__((aligned(64)));
};

/* With this bit, a lock lies in memory that processes share. */
#define LOCK_IS_SHARED 1ULL

/* Stands for any lock that cannot be told from others. Facts about it say nothing. */
#define UNKNOWN_LOCK LOCK_IS_SHARED

#define LOCK_BUCKETS 16384

/* What the locks that hash to it have in common. */
struct lock_bucket {
	__u64 waiters; /* open waits that are counted; with none, no fact is of use */
	__u64 lost_at;
	__u32 period, records; /* how many were sent in that period */
};

SAME_LAYOUT(struct stream_record, 168);
SAME_LAYOUT(struct stream_cursor, 128);

#endif
