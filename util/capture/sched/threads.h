/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up the source of cycles: the reader of bpf_skel/sched/. */
#ifndef PERF_LOCKS_CAPTURE_SCHED_THREADS_H
#define PERF_LOCKS_CAPTURE_SCHED_THREADS_H

#include "base/proc.h"
#include "capture/sched/allowance.h"
#include "capture/sched/looks.h"
#include "capture/seen_waits.h"
#include "capture/snapshot/inspector.h"

struct threads_source {
	struct source source;
	struct lock_contention con;
	struct sched_bpf *skel;
	const struct trace_opts *opts;
	struct source_context *context;
	struct unwinder *unwinder;
	struct unwinder_client client;
	struct kernel_symbols *symbols, *own_symbols;
	struct looks looks;
	struct inspector inspector; /* of the threads that looks meet */
	struct map waits;	    /* that they have met: see waits.c */
	struct map latest_waits;    /* when each thread's latest of those began */
	struct task_cache sleeps;   /* of struct met_sleep, by thread and beginning */
	struct loops loops;
	struct seen_waits client_waits;
	struct task_cache clients; /* their addresses, by backend */
	VEC(int) samplers;	   /* their descriptors, which their links own */
	u64 start, sampling_since;
	u64 nr_exact_cycles; /* that were recorded with no look */
	struct allowance exactness;
	struct cpu_times cpus; /* at the start; once it has stopped, since then */
	double fraction;       /* see weigh() */
	bool counts_time;      /* for a verdict, until the last sleeps have been added */
	bool is_resting;
	bool follows_pools; /* and so has had the looks meet the sleeps from before the trace */
	u64 unjudged_look;  /* see threads__judge_pools() */
	u32 gated_pid;	    /* of the command, until it has left the sleep in which we keep it */
	struct profile remarks; /* only its notes, which every report gets */
};

/* What has been read from outside of a sleep whose beginning no probe has seen. */
struct met_sleep {
	struct task_entry thread;
	struct named_stack stack;
	const char *path; /* that its system call was given */
};

/* cycles.c: names records. */
struct named_stack threads__name_kernel_stack(struct lock_contention *con, const u64 *words,
					      size_t nr);
struct cycle threads__name_cycle(struct threads_source *ts, const struct cycle_record *record);
/* Of a thread in the target, for the verdict. */
void threads__add_time(struct threads_source *ts, const struct cycle_record *record,
		       const struct cycle *cycle);
void threads__add_sample(struct threads_source *ts, const struct sample_record *record,
			 const struct named_stack *user);
void threads__take_record(struct lock_contention *con, const struct stream_record *record);

/* sleeps.c: reads the threads that looks have met. */
void threads__take_looks(struct threads_source *ts);
/* Keeps what was read of the report's sleep, for its cycle. */
void threads__keep_sleep(struct threads_source *ts, const struct thread_report *report,
			 const struct sleeper_stack *stack);
/* NULL if nothing was read. */
struct met_sleep *threads__sleep_of(struct threads_source *ts, const struct cycle_record *record);

/* waits.c: follows the waits that looks have met. */
/* Before the inspector explains the look's threads: whether it is to have this one. */
bool threads__recall_wait(struct threads_source *ts, const struct thread_report *report,
			  struct thread_details *details);
/* After that. */
void threads__meet_wait(struct threads_source *ts, const struct look *look,
			const struct thread_report *report, const struct thread_snapshot *thread);
/* A cycle has ended, which may have been a sleep of one. */
void threads__end_sleep(struct threads_source *ts, const struct cycle_record *record);
/* Once all cycles up to the last look are in: adds those that have ended to the window. */
void threads__settle_waits(struct threads_source *ts);
void threads__look_at_wait(struct threads_source *ts, u32 id, struct present *present);
/* Draws the holders of pools for the last look, as late as can be: its samples come after it. */
void threads__judge_pools(struct threads_source *ts);

/* clients.c: the waits for event loops. */
void threads__open_loops(struct threads_source *ts);
/* After the threads of a look have been met. */
void threads__read_loops(struct threads_source *ts, u64 time);
/* Only a look tells which set a thread polls, so this asks for one. */
void threads__note_poll(struct threads_source *ts, const struct cycle_record *record);

/* shares.c: tells the census of pools where threads are. */
void threads__see_sleeper(struct threads_source *ts, const struct task_name *task, u64 time,
			  const struct named_stack *stack);
void threads__see_runner(struct threads_source *ts, const struct sample_record *sample,
			 const struct named_stack *stack);
void threads__see_waker(struct threads_source *ts, u64 pool, const struct cycle_record *cycle,
			const struct named_stack *stack);

/* present.c: looks at single threads, on request. */
/* Gives all threads a state, and has the next look visit them. */
void threads__seed(struct threads_source *ts);
/* From now on the process's threads get user stacks, and so do the sleeps that they are in. */
void threads__follow(struct threads_source *ts, u32 pid);
/* After the stop: adds the cycles that the target's threads are still in to its times. */
void threads__add_open_cycles(struct threads_source *ts, struct diagnosis *diagnosis);
void threads__look_at(struct source *src, u32 id, struct present *present);

/* callees.c */
bool threads__follow_calls(const struct threads_source *ts);
/* For a cycle whose sleep has been named. */
void threads__name_call(const struct threads_source *ts, const struct cycle_record *record,
			const struct named_stack *user, struct cycle *cycle);
/* For one whose sleep is open, so that no waker tells who is at the other end. */
void threads__find_callee(struct threads_source *ts, const struct thread_report *report,
			  struct cycle *cycle);
/* Its process is followed from now on. */
void threads__meet_callee(struct threads_source *ts, const struct thread_report *report);
/* Asks the finders about one sleeper outside the target, whose wait no source may have. */
void threads__inspect_wait(struct threads_source *ts, const struct thread_report *report,
			   struct present *present);

#endif
