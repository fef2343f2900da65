/* SPDX-License-Identifier: GPL-2.0 */
/* What the BPF programs and user space share. */
#ifndef PERF_LOCKS_BPF_SKEL_LOCK_DATA_H
#define PERF_LOCKS_BPF_SKEL_LOCK_DATA_H

#include <linux/types.h>

/* The flags of lock:contention_begin. */
#define LCB_F_SPIN (1U << 0)
#define LCB_F_READ (1U << 1)
#define LCB_F_WRITE (1U << 2)
#define LCB_F_RT (1U << 3)
#define LCB_F_PERCPU (1U << 4)
#define LCB_F_MUTEX (1U << 5)
#define LCB_F_ALL 63U

/* Ours, for the locks that have no tracepoint. The kernel never sets its flags like this. */
#define TYPE_FOLIO LCB_F_PERCPU
#define TYPE_VMA (LCB_F_PERCPU | LCB_F_READ | LCB_F_WRITE)

static inline int is_silent(__u32 flags)
{
	return flags == TYPE_FOLIO || flags == TYPE_VMA;
}

static inline int only_spins(__u32 flags)
{
	return (flags & (LCB_F_SPIN | LCB_F_MUTEX)) == LCB_F_SPIN;
}

/* Only spinning locks, and what PREEMPT_RT makes of them, are waited for inside a wait. */
static inline int can_nest(__u32 flags)
{
	return only_spins(flags) || (flags & LCB_F_RT);
}

/* On PREEMPT_RT, a reader's wait is reported again for the rt-mutex inside its lock. */
static inline int is_inner_rt_mutex(__u64 outer, __u32 outer_flags, __u64 lock, __u32 flags)
{
	return flags == LCB_F_RT && outer_flags == (LCB_F_RT | LCB_F_READ) &&
	       lock - outer <= sizeof(__u64);
}

/* A goroutine stands where a thread does, under an id that no thread can have. */
#define GOROUTINE_BIT (1U << 31)

static inline int is_goroutine(__u32 id)
{
	return !!(id & GOROUTINE_BIT);
}

/* @addr is that of its struct g, which is over 256 bytes long and never moves. */
static inline __u32 goroutine_id(__u32 pid, __u64 addr)
{
	return (pid * 0x9e3779b1U + (__u32)(addr >> 8)) | GOROUTINE_BIT;
}

/* And so does a client that waits for an event loop. */
#define CLIENT_BIT (1U << 30)

static inline int is_client(__u32 id)
{
	return (id & (GOROUTINE_BIT | CLIENT_BIT)) == CLIENT_BIT;
}

static inline __u32 client_id(__u32 number)
{
	return number % CLIENT_BIT | CLIENT_BIT;
}

/* To multiply by it mixes a word into its upper bits. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

#define COMM_LEN 16
#define MAX_CPUS 8192
#define MAX_PIDS (4 * 1024 * 1024) /* the kernel's PID_MAX_LIMIT */
#define MAX_CGROUPS 32
#define MAX_LOCK_RANGES 32

/* Room in a stored stack for the tracing and locking frames above the caller. */
#define INTERNAL_FRAMES 16
#define MAX_STACK_WORDS (127 + INTERNAL_FRAMES)

enum loss {
	LOSS_NO_SLOT,
	LOSS_MAP_FULL,
	LOSS_SKIPPED,
	LOSS_NO_STACK,
	LOSS_NO_CALLER,
	LOSS_NO_KIND,
	NR_LIVE_LOSSES, /* those that any live trace of waits can have */
	LOSS_RECORDER = NR_LIVE_LOSSES,
	LOSS_UNSAID,
	LOSS_NOT_RECORDED,
	LOSS_HOLD,
	LOSS_EVENT,
	LOSS_SUMMED,
	LOSS_FACT,
	LOSS_SHORT_SPIN,
	LOSS_SHED,
	NR_LOSSES,
};

/* What the probes give up to stay within a budget. Each level includes those before it. */
enum shedding {
	SHED_NOTHING,
	SHED_STACKS,	/* all but the caller, and that too if it takes the kernel's unwinder */
	SHED_INTERVALS, /* a busy lock's facts and short waits */
	NR_SHEDDINGS,
};

/* A prime, so that programs which take turns are all timed. */
#define METER_EVERY 61

/* Read-only once loaded, so the verifier removes the code of whatever is not asked for. */
struct trace_config {
	__u64 cpu_filter[MAX_CPUS / 64];
	__u64 cgroup_filter[MAX_CGROUPS];
	__u64 lock_filter[MAX_LOCK_RANGES][2]; /* first address and size */
	__u64 type_filter;		       /* a bit for each type to leave out */
	__u64 code_mask;		       /* see arch__code_mask() */
	__u32 page_bytes;
	__u32 nr_cgroups;
	__u32 nr_lock_ranges;
	__u32 pid_ns;	   /* the inode of our pid namespace, or 0 for the initial one */
	__u32 set_mask;	   /* the size of tstamp, less one */
	__u32 ring_size;   /* records in each CPU's ring; a power of two */
	__u32 max_stack;   /* frames from the caller on; 0 for no caller */
	__u32 least_stack; /* the same while stacks are shed; 0 if a filter needs them whole */
	__u32 stack_words; /* the size of a value in stacks */
	__u32 word_type;   /* the id of a kernel type for direct.bpf.h; 0 if it cannot be used */
	__u32 task_type;   /* the same, of task_struct */
	__u8 has_cpu_filter, has_task_filter;
	__u8 children_only; /* the task filter names the parents of the tasks to trace */
	__u8 by_lock, by_thread, by_cgroup, by_holder;
	__u8 by_cause; /* the waits of holders outside the target are wanted too */
	__u8 names_tasks, names_objects, long_key, times_holds, events, is_metered;
	__u8 unwinder_client;		/* from 1; 0 if this object walks no user stacks */
	__u8 is_chained, next_in_chain; /* see marks.bpf.h */
};

enum outcome {
	OUTCOME_ACQUIRED,
	OUTCOME_FAILED,
	OUTCOME_UNFINISHED,
};

/* With this bit, a stack id is the caller's own address and not a key of the stacks map. */
#define STACK_IS_ADDRESS (1ULL << 63)
#define STACK_WAS_SHED STACK_IS_ADDRESS
/* Otherwise, this one tells a program's stack from the kernel's. */
#define STACK_IS_USER (1ULL << 62)

enum measure {
	MEASURE_WAIT,
	MEASURE_HOLD,
	MEASURE_UNMATCHED, /* a release of a lock that was not seen taken */
	MEASURE_UNSLEPT,   /* a futex call that returned without sleeping */
	NR_MEASURES,
};

/* What is not grouped by is zero. */
struct contention_key {
	__u64 stack; /* 0 if unknown */
	__u64 lock;
	__u64 cgroup;
	__u32 pid, tid;
	__u16 cpu; /* so that no two CPUs write one entry */
	__u8 type; /* the source's own code */
	__u8 measure, outcome;
	__u8 bucket; /* as a part of the key, a histogram takes room only where it has counts */
	__u8 epoch;  /* the reader flips it, and takes away the entries of the other one */
	__u8 is_short_spin; /* a spin that is only timed, while spins are few */
	/* The map's key ends here unless cfg.long_key is set: a short one is quicker to hash. */
	__u64 space;		  /* of a user program: see user_data.h */
	__u64 detail;		  /* the source's own: an init stack, or a statement */
	__u64 label;		  /* the source's own: a tranche, or a kind of lock */
	__u64 user_stack, object; /* of a wait in the kernel; see object_data.h */
};

#define SHORT_KEY_SIZE __builtin_offsetof(struct contention_key, space)

struct task_name {
	__u32 pid, tid;
	char comm[COMM_LEN];
};

/* One wait or hold, less its times. */
struct timed {
	struct contention_key key;
	__u64 lock;
	struct task_name task; /* with cfg.names_tasks */
};

struct contention_data {
	__u64 count, total, min, max;
	/* Of the longest. The map's value ends here unless cfg.names_tasks is set. */
	__u64 time, lock;
	struct task_name task;
};

#define SHORT_DATA_SIZE __builtin_offsetof(struct contention_data, time)

struct cpu_state {
	__u64 busy;			     /* programs that may be writing statistics */
	__u64 nr_entries;		     /* that it has added to lock_stat */
	__u64 untimed_runs, timed_ns, traps; /* see meter.bpf.h */
	__u64 stack_demand; /* how often a stack was not in the map; the reader makes room by it */
	__u64 nr_records;   /* for their ids */
	__u64 lost[NR_LOSSES];
	__u64 stale; /* waits whose end was never seen */
	__u64 unmatched;
	__u64 probe_hits, probe_ns; /* of the probes that time holds */
} __attribute__((aligned(128)));

struct hold_key {
	__u64 lock;
	__u64 id; /* of the thread */
};

struct open_hold {
	struct timed timed;
	__u64 begin;
	__u32 depth;  /* of a read lock that is taken again */
	__u32 unsure; /* only a release would prove that the lock was got */
};

/* Bits of 64 thread ids in a row. */
struct task_bits {
	__u64 processes, threads;
};

/* A program's wait has these for flags: see vm_waits.bpf.h and timeouts.bpf.h. */
#define SLOT_SPANS_SLEEPS (1U << 8) /* while it is not asleep, it may have ended */
#define SLOT_IS_ASIDE (1U << 9)
#define SLOT_HAS_TIMED_OUT (1U << 10)
#define SLOT_IS_TIMED (1U << 11)

struct wait_slot {
	/* All that the end of a wait touches comes first, in one cache line. */
	__u64 lock;
	__u64 begin, end;
	__u64 task;
	__u64 switches; /* of the task, when it was last seen in this wait */
	__u32 flags;	/* of the last begin */
	__u8 outcome;
	__u8 is_counted, is_wanted; /* see describe_wait() */
	__u8 is_asleep;		    /* known only where the scheduler is probed */
	struct timed timed;
	/* Of a futex wait: the id of the word itself, and a copied stack that may tell another
	 * lock. */
	__u64 word, copy;
} __attribute__((aligned(64)));

#define SET_WAYS 8

/* See slots.bpf.h. */
enum slot_state {
	SLOT_FREE,
	SLOT_DONE, /* ended, and not counted yet */
	SLOT_BUSY, /* claimed: being filled or counted */
	SLOT_OPEN,
};

/* A thread's id picks the set; each of its open waits takes one way. */
struct wait_set {
	__u64 owner[SET_WAYS]; /* thread id << 32 | enum slot_state */
	struct wait_slot slot[SET_WAYS];
};

/* The arguments of the flush program. */
struct flush_args {
	__u64 first_set, nr_sets;
	__u64 stop_time;    /* if not 0, waits still open are counted as unfinished */
	__u64 ends_missing; /* the kernel has skipped more end probes than are accounted for */
};

#define SAME_LAYOUT(type, size) \
	_Static_assert(sizeof(type) == (size), "BPF and user space must agree on " #type)

SAME_LAYOUT(struct trace_config, 1872);
SAME_LAYOUT(struct contention_key, 80);
SAME_LAYOUT(struct timed, 112);
SAME_LAYOUT(struct contention_data, 72);
SAME_LAYOUT(struct cpu_state, 256);
SAME_LAYOUT(struct open_hold, 128);
SAME_LAYOUT(struct wait_set, 1600);
SAME_LAYOUT(struct flush_args, 32);

#endif
