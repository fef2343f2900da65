/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up the source of cycles: the reader of bpf_skel/threads/. */
#ifndef PERF_LOCKS_CAPTURE_SCHED_THREADS_H
#define PERF_LOCKS_CAPTURE_SCHED_THREADS_H

#include "bpf_skel/threads/threads_data.h"
#include "capture/user/unwinder.h"

struct threads_bpf;

struct threads_source {
	struct source source;
	struct lock_contention con;
	struct threads_bpf *skel;
	const struct trace_opts *opts;
	struct unwinder *unwinder;
	struct unwinder_client client;
	struct kernel_symbols *symbols, *own_symbols;
	struct task_cache snapshots; /* of the stacks of sleeps that began unfollowed, by thread */
	struct map peers;	     /* see threads__find_peer() */
	struct task_cache clients;   /* their addresses, by backend */
	VEC(int) samplers;	     /* their descriptors, which their links own */
	bool counts_time;	     /* for a verdict, until the last sleeps have been added */
	u64 next_unwinding;
	u32 gated_pid;	 /* of the command, until it has left the sleep in which we keep it */
	const char *gap; /* what cannot be told on this machine, or NULL */
};

typedef VEC(struct thread_report) report_vec;

/* cycles.c: names records. */
struct named_stack threads__name_kernel_stack(struct lock_contention *con, const u64 *words,
					      size_t nr);
struct cycle threads__name_cycle(struct threads_source *ts, const struct cycle_record *record);
/* Of a thread in the target, for the verdict. */
void threads__add_time(struct threads_source *ts, const struct cycle_record *record,
		       const struct cycle *cycle);
void threads__take_record(struct lock_contention *con, const struct stream_record *record);

/* present.c: looks at threads as they are now. */
void threads__seed(struct threads_source *ts);
/* From now on the process's threads get user stacks, and so do the sleeps that they are in. */
void threads__follow(struct threads_source *ts, u32 pid);
/* The stack that threads__follow() found for this cycle; all zeros if there is none. */
struct named_stack threads__snapshot_of(struct threads_source *ts,
					const struct cycle_record *record);
/* If it is time, finds the stacks that the probes left out of sleeps which have proved long. */
void threads__unwind_long_sleeps(struct threads_source *ts);
/* After the stop: adds the sleeps that the target's threads are still in to its times. */
void threads__add_last_sleeps(struct threads_source *ts);
void threads__look_at(struct source *src, u32 id, struct present *present);

/* pause.c: starts or stops recording, as the window asks. */
void threads__pause_or_resume(struct threads_source *ts);

/* peers.c: who has the other end of a pipe or local socket that nobody has woken its sleeper from.
 */
struct thread threads__find_peer(struct threads_source *ts, const struct cycle_record *record);

#endif
