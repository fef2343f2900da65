/* SPDX-License-Identifier: GPL-2.0 */
/* What sched.bpf.c shares with user space, beside the records of the stream. */
#ifndef PERF_LOCKS_BPF_SKEL_SCHED_DATA_H
#define PERF_LOCKS_BPF_SKEL_SCHED_DATA_H

#include "bpf_skel/common/activity.h"
#include "bpf_skel/common/marks_data.h"
#include "bpf_skel/common/stream_data.h"
#include "bpf_skel/common/task_data.h"

#define MAX_CALLS 512

/* What a sleep in a system call is for. */
enum call_class {
	CALL_OTHER,
	CALL_IO,       /* on the descriptor that is its first argument */
	CALL_NAMES_FD, /* the same, but it may sleep for any reason */
	CALL_PATH,     /* on the path that is its first argument */
	CALL_PATH_AT,  /* or its second */
	CALL_DISK,
	CALL_POLL,
	CALL_SELECT,
	CALL_EPOLL,
	CALL_TIMER,
	CALL_FUTEX,
	CALL_EVENT,
};

#define QUOTA_LEVELS 2
#define ARRIVAL_COUNTERS 16384
#define REPORTS_AT_ONCE 256
/* The most that a waiter may run between two sleeps of one wait. */
#define LONGEST_RETRY_NS 1000000

struct thread_state {
	/* So far. Its left is 0 while the thread is on a CPU, and its arrived while it is skipped.
	 */
	struct cycle_record cycle;
	__u64 task, regs;	       /* the addresses of the task, and of its saved registers */
	__u64 switches;		       /* of the task, when it last left or arrived */
	__u64 sleep_sp, sleep_arg;     /* of its latest sleep, to tell a retry by */
	__u64 file;		       /* that it sleeps on */
	__u64 fault_address, fault_ip; /* its latest fault, and where its program stood then */
	/* When it became runnable: the sums of its cgroups, and those of its own run queue. */
	__u64 throttled_before[QUOTA_LEVELS];
	__u64 queue, queue_throttled_before;
	__u32 periods_before[QUOTA_LEVELS];
	__u32 id;	/* the kernel's */
	__u32 retry_ns; /* if it sleeps again within this time, it is still in its wait */
	__u8 is_target, is_followed, has_quota;
	__u8 was_reported; /* by a look, in this cycle */
};

struct look_args {
	__u64 time, gap; /* since the look before */
	__u64 nr_threads;
};

enum report_flag {
	REPORT_IS_GONE = 1 << 0,
	REPORT_IS_OF_TARGET = 1 << 1,
	REPORT_IS_FOLLOWED = 1 << 2,
	REPORT_IS_NEW = 1 << 3,	      /* no look has met this cycle before */
	REPORT_IS_DISPLACED = 1 << 4, /* it would be running but for the look */
};

/* What a look gives for each thread, and the iterator too. */
struct thread_report {
	struct cycle_record cycle;
	struct task_record task;
	__u64 arrived;	   /* only from the iterator: since when it is on a CPU, or 0 */
	__u32 nr_arrivals; /* its counter at the time */
	__u16 cpu, flags;
};

struct sched_totals {
	__u64 time_in[NR_ACTIVITIES];
	__u64 nr_threads;
	__u64 nr_switches; /* that were passed on to the probes that time every wait */
};

SAME_LAYOUT(struct thread_state, 304);
SAME_LAYOUT(struct thread_report, 440);

#endif
