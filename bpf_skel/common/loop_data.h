/* SPDX-License-Identifier: GPL-2.0 */
/* What loop.bpf.h reads of a thread's epoll sets. */
#ifndef PERF_LOCKS_BPF_SKEL_LOOP_DATA_H
#define PERF_LOCKS_BPF_SKEL_LOOP_DATA_H

#include <linux/types.h>

#define MAX_READY 128
/* In place of a descriptor: it asks which of the first 64 are epoll sets. */
#define ANY_EPOLL_SET (~0ULL)

struct loop_args {
	__u64 task, kernel_id, fd;
};

struct ready_socket {
	__u64 token;  /* it changes when the program reads from it, or accepts */
	__u64 queued; /* the connections to be accepted; 0 if it is no listener */
};

struct loop_reading {
	__u64 sets;	  /* a bit for each descriptor */
	__u32 nr_threads; /* of the process; 0 if the thread or the set is gone */
	__u16 is_polled, nr_ready;
	struct ready_socket ready[MAX_READY];
};

#endif
