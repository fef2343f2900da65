/* SPDX-License-Identifier: GPL-2.0 */
/* Takes the looks of a trace: what each thread that has switched of late is doing just now. */
#ifndef PERF_LOCKS_CAPTURE_SCHED_LOOKS_H
#define PERF_LOCKS_CAPTURE_SCHED_LOOKS_H

#include "bpf_skel/common/loop_data.h"
#include "bpf_skel/sched/sched_data.h"
#include "capture/user/sleeper.h"

#include <pthread.h>

struct sched_bpf;

struct met_thread {
	struct thread_report report;
	struct stack_part *top; /* of its stack; NULL if that is not wanted */
};

struct look {
	u64 time, gap; /* since the one before */
	VEC(struct met_thread) threads;
};

typedef VEC(struct look) look_vec;

struct looks {
	struct sched_bpf *skel;
	struct probe_chain *chain;
	struct thread_report *reports;
	pthread_mutex_t lock; /* for the rest, since another thread may take a look that is late */
	look_vec taken;
	u64 last, due, period;
	u32 seed;
	size_t nr_unread; /* threads in those that have been taken */
	u64 taking_ns;	  /* of CPU time, for the last */
	struct pace pace;
	struct pacer pacer;
	/* Which stacks to copy: those of the followed threads, and these. */
	bool wants_target, wants_futexes, wants_older, wants_running;
	bool wants_polls; /* beside futexes */
};

/* After the object has been loaded. */
int looks__open(struct looks *looks, struct sched_bpf *skel, struct probe_chain *chain);
/* The first is due at once. */
void looks__start(struct looks *looks, const struct pace *pace, u64 now);
/* Unless it is forced, it does nothing before the next is due. */
void looks__take(struct looks *looks, bool is_forced);
/* For another thread than the main one: takes one if that has not. */
void looks__take_late(struct looks *looks);
/* Returns those that have been taken, in order. The caller releases each, and frees the list. */
look_vec looks__drain(struct looks *looks);
/* Sets when the next is due. The last has taken @cost of CPU time. */
void looks__schedule(struct looks *looks, const struct pace *pace, u64 cost);
/* Has the next one visit that thread, even if it does not switch. @id is the kernel's. */
void looks__revisit(struct looks *looks, u32 id);
bool looks__has_run_since(const struct looks *looks, const struct thread_report *report);
void looks__stop(struct looks *looks);
void looks__close(struct looks *looks);
void look__release(struct look *look);

#endif
