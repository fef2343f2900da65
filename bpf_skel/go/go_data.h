/* SPDX-License-Identifier: GPL-2.0 */
/* What go.bpf.c shares with user space. */
#ifndef PERF_LOCKS_BPF_SKEL_GO_DATA_H
#define PERF_LOCKS_BPF_SKEL_GO_DATA_H

#include "bpf_skel/common/stream_data.h"

/* The calls in the runtime that are probed; also the probes' cookies. */
enum go_site {
	GO_PARK,   /* a goroutine joins a semaphore's queue */
	GO_WAKE,   /* another has taken it off the queue, and makes it runnable */
	GO_RESUME, /* it runs again */
	NR_GO_SITES,
};

/* The functions by which a stack tells what a semaphore is part of. */
enum go_function {
	GO_MUTEX_SEMAPHORE, /* before Go 1.20, an RWMutex's too */
	GO_READER_SEMAPHORE,
	GO_WRITER_SEMAPHORE,
	GO_MUTEX_LOCK,
	GO_RWMUTEX_LOCK,
	NR_GO_FUNCTIONS,
};

enum go_lock_type {
	GO_NO_LOCK,
	GO_MUTEX,
	GO_READ_LOCK,
	GO_WRITE_LOCK,
};

/* Addresses are the file's own. */
struct go_code {
	__u64 sites[NR_GO_SITES];
	struct go_range {
		__u64 start, size; /* 0 for a function that the program lacks */
	} functions[NR_GO_FUNCTIONS];
	__u32 start_offset; /* in a goroutine, of the address of its function */
	__u32 shares_semaphore_function;
};

struct go_target {
	struct go_code code;
	__u64 ended_at; /* when it last ran another program, or exited */
	__u32 has_exited;
	__u32 outcome; /* of the waits that were open then */
};

/* Open waits are counted by process. Two that share a counter are looked at for each other. */
#define NR_GO_COUNTERS 1024

/* What a goroutine has for a comm in struct task_name. */
struct go_name {
	__u64 space, start;
};

/* A wait that is older than the probes. */
struct go_seed {
	struct timed timed;
	__u64 is_withdrawn;
};

/* An RWMutex begins with the Mutex that orders its writers. */
#define GO_MUTEX_SEMAPHORE_OFFSET 4
#define GO_WRITER_SEMAPHORE_OFFSET 8
#define GO_READER_SEMAPHORE_OFFSET 12

/* With nothing inlined, RWMutex.Lock is the fifth. */
#define GO_TELLING_FRAMES 5
/* The most frames that the runtime and the package sync have above a caller. */
#define GO_LOCKING_FRAMES 8

static inline int go_is_in(const struct go_code *code, enum go_function function, __u64 addr)
{
	return addr - 1 - code->functions[function].start < code->functions[function].size;
}

/*
 * Turns the address of a semaphore into that of its lock. @callers are the return addresses from
 * that of runtime.semacquire1 on, and @bias leads from the file's addresses to those.
 */
static inline enum go_lock_type go_find_lock(const struct go_code *code, const __u64 *callers,
					     __u64 bias, __u64 *addr)
{
	__u64 first = callers[0] - bias, second = callers[1] - bias;
	int is_common = go_is_in(code, GO_MUTEX_SEMAPHORE, first);

	if (is_common && go_is_in(code, GO_MUTEX_LOCK, second)) {
		*addr -= GO_MUTEX_SEMAPHORE_OFFSET;
		for (int i = 2; i < GO_TELLING_FRAMES; i++) {
			if (go_is_in(code, GO_RWMUTEX_LOCK, callers[i] - bias))
				return GO_WRITE_LOCK;
		}
		return GO_MUTEX;
	}
	is_common = is_common && code->shares_semaphore_function;
	if (go_is_in(code, GO_WRITER_SEMAPHORE, first) ||
	    (is_common && go_is_in(code, GO_RWMUTEX_LOCK, second))) {
		*addr -= GO_WRITER_SEMAPHORE_OFFSET;
		return GO_WRITE_LOCK;
	}
	/* RLock is inlined, so nothing else marks a reader. */
	if (!is_common && !go_is_in(code, GO_READER_SEMAPHORE, first))
		return GO_NO_LOCK;
	*addr -= GO_READER_SEMAPHORE_OFFSET;
	return GO_READ_LOCK;
}

SAME_LAYOUT(struct go_target, 128);
SAME_LAYOUT(struct go_name, COMM_LEN);
SAME_LAYOUT(struct go_seed, 120);

#endif
