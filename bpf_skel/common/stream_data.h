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
	FACT_UNSEEN, /* the lock may have changed hands before this time, with no release to see */
	FACT_LOST,   /* facts may be missing between the one before and this time */
};

/*
 * In the stream, a thread that has no id in our pid namespace goes by the kernel's own id plus
 * MAX_PIDS, so that no two are taken for one.
 */
static inline __u32 visible_id(__u32 id)
{
	return id < MAX_PIDS ? id : 0;
}

enum fact_flag {
	FACT_IS_COUNTED = 1 << 0, /* the waiter is in the target */
	FACT_HAS_OWN_ID = 1 << 1, /* the other thread's id is in the waiter's own pid namespace */
	FACT_IS_OF_PROCESS = 1 << 2, /* a file lock that a child does not inherit */
	FACT_IS_WANTED = 1 << 3,     /* a file lock whose holder is worth following */
};

struct fact_record {
	__u64 time;
	__u64 stack; /* of a release, or of a program's waiter that blocks */
	struct task_name other;
	__u32 waiter;
	__u32 kind;
	__u32 waiter_pid, flags; /* only of FACT_BLOCKED */
	union {
		/* Only of a file lock: see struct file_blocker. */
		struct {
			__u64 file;
			__u32 taker_pid;
		};
		/* Only of a program's lock: see parking.bpf.h. */
		struct {
			__u64 copy;
			union {
				__u64 unseen_at; /* of a release */
				__u64 vm_owner;	 /* of FACT_BLOCKED: see struct vm_wait */
			};
		};
	};
};

struct wait_record {
	__u64 begin, end;
	struct timed timed;
	__u32 waiter;
	__u16 is_counted; /* if not, the filters leave it out */
	__u16 is_wanted;  /* if not, it only tells of the lock */
};

enum cycle_flag {
	CYCLE_TIMED_OUT = 1 << 0,
	CYCLE_WAS_CALLED = 1 << 1, /* a task woke it from a poll, and not an interrupt */
	CYCLE_HAS_FAULTED = 1 << 2,
	CYCLE_NAMES_MAPPING = 1 << 3,	/* its object is the file that it faulted in */
	CYCLE_IS_OPEN = 1 << 4,		/* set in user space: it still sleeps */
	CYCLE_IS_OLDER = 1 << 5,	/* than the trace */
	CYCLE_MAY_BE_RELEASED = 1 << 6, /* its waker may have let go of a lock that it waited for */
	CYCLE_IS_OF_TARGET = 1 << 7,
	CYCLE_POLLS_MANY = 1 << 8,
	CYCLE_IS_OF_KERNEL = 1 << 9, /* its thread runs no program */
	CYCLE_ENDS_THREAD = 1 << 10,
};

/* See struct cycle. */
struct cycle_record {
	__u64 since, arrived, left, woken, end;
	__u64 began; /* when it left; after a retry, when it left for the first sleep of its wait */
	__u64 throttled;
	__u64 user_stack, kernel_stack, waker_stack;
	__u64 object, cgroup;
	struct task_name task, waker, rival;
	__u32 gap; /* if a look met its first part: the time since the look before. Else 0 */
	__u16 flags;
	__u8 activity;
	__u8 outcome;	     /* of a wait that it slept in, as far as its signals tell */
	__s16 call;	     /* the number of the system call that it slept in, or -1 */
	__u32 waking_thread; /* the waker may name only its process */
};

struct sample_record {
	__u64 time;
	__u64 user_stack, kernel_stack;
	__u64 kernel_ip; /* in place of that stack's first frame: see samples.bpf.h */
	struct task_name task;
	__u32 weight;	 /* the ticks that it stands for */
	__u32 goroutine; /* if that process is in Go */
	__u16 is_target;
	__u16 is_of_look; /* it has the look's time, and the clock's samples stand for it too */
};

enum stream_kind {
	STREAM_FACT,
	STREAM_WAIT,
	STREAM_CYCLE,
	STREAM_SAMPLE,
};

struct stream_record {
	__u64 position; /* in its ring, from 1; written last */
	__u64 lock;	/* the same for all that use the lock, whatever address they know it by */
	__u64 lost_at;	/* when a record that may have been of this lock was last dropped */
	__u64 kind;
	union {
		struct fact_record fact;
		struct wait_record wait;
		struct cycle_record cycle;
		struct sample_record sample;
	};
};

/* Each side writes a cache line of its own. */
struct stream_cursor {
	__u64 head __attribute__((aligned(64)));
	__u64 tail __attribute__((aligned(64)));
};

/* With this bit, a lock lies in memory that processes share. */
#define LOCK_IS_SHARED 1ULL
/* The id of such a lock has the lock's own remainder by this. */
#define LEAST_PAGE_BYTES 4096ULL

/* Stands for any lock that cannot be told from others. Facts about it say nothing. */
#define UNKNOWN_LOCK LOCK_IS_SHARED

#define LOCK_BUCKETS 16384

/* What the locks that hash to it have in common. */
struct lock_bucket {
	__u64 waiters; /* open waits that are wanted; with none, no fact is of use */
	__u64 lost_at;
	__u32 period;
	__u16 records; /* that were offered in that period */
	__u16 lively_periods;
};

SAME_LAYOUT(struct stream_record, 216);
SAME_LAYOUT(struct stream_cursor, 128);

#endif
