/* SPDX-License-Identifier: GPL-2.0 */
/* What threads.bpf.c shares with user space, beside the records of the stream. */
#ifndef PERF_LOCKS_BPF_SKEL_THREADS_DATA_H
#define PERF_LOCKS_BPF_SKEL_THREADS_DATA_H

#include "bpf_skel/common/activity.h"
#include "bpf_skel/common/stream_data.h"
#include "bpf_skel/user/user_data.h"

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

/* A cycle is sent, chosen or not, if it takes this long up to its wake-up, or from there on. */
#define LONG_CYCLE_NS 5000000

struct thread_state {
	struct cycle_record cycle; /* so far; its left is 0 while the thread is on a CPU */
	__u64 switches;		   /* of the task, when it left */
	__u64 long_places; /* a bit for each place where its last sleep was long: see choice.bpf.h
			    */
	__u64 file;	   /* that it sleeps on */
	__u64 fault_address, fault_ip; /* its latest fault, and where its program stood then */
	__u64 throttled_before[QUOTA_LEVELS]; /* of its cgroups, when it became runnable */
	__u64 queue, queue_throttled_before;  /* its own group's run queue on its CPU then, and the
						 same */
	__u32 periods_before[QUOTA_LEVELS];   /* in which they had been throttled by then */
	__u32 looked_up;		      /* the epoch in which the flags were */
	__u8 is_target, is_followed, has_quota;
	__u8 place_bit; /* of the place where it sleeps now */
};

/* Which threads the iterator reports. */
enum selection {
	SELECT_ALL,
	SELECT_OFF_CPU,	 /* of the target */
	SELECT_UNCHOSEN, /* of those, the sleepers that have no stack since their place is busy */
};

/* What the iterator gives for each thread. */
struct thread_report {
	struct thread_state state;
	/* In its program; zeros if it has run since it was seen to leave. */
	struct user_registers regs;
	__u64 on_cpu_since; /* by the scheduler's own notes; 0 if it is off its CPU */
	__u32 kernel_id;
	__u32 has_locked_memory;
};

struct activity_totals {
	__u64 time_in[NR_ACTIVITIES];
	__u64 nr_threads;
};

SAME_LAYOUT(struct thread_state, 248);
SAME_LAYOUT(struct thread_report, 296);

#endif
