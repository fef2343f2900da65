/* SPDX-License-Identifier: GPL-2.0 */
/* For the files of the source of Go's locks. */
#ifndef PERF_LOCKS_LOCKS_GO_GO_H
#define PERF_LOCKS_LOCKS_GO_GO_H

#include "capture/seen_waits.h"
#include "capture/user/user.h"
#include "runtime/go/go.h"

struct go_bpf;

/* A process that has our probes. */
struct go_tracee {
	u32 pid;
	u64 space; /* its first; 0 for a command that has not been seen to run */
	u64 start_time;
	struct mapped_file *file;
	struct go_program program;
	bool is_gone;

	goroutine_vec seeds;
	goroutine_vec parks, new_parks; /* of the last look and of this one: see calls.c */
	struct pacer calls;
	u64 seed_time;
	struct pacer looks, surveys; /* of its goroutines: see looks.c */
	u64 last_turn, timed_until;
	u64 cpu_ns, places;  /* at the last survey */
	struct map own_ids;  /* our ids of its threads, by their own */
	struct map suspects; /* the goroutines that may be waiting for pools */
	u64 looks_until;     /* for their sake */
};

struct go_source {
	struct user_source user;
	struct unwinder_observer observer;
	const struct evlist *evlist;
	struct window *window;
	struct go_bpf *skel; /* NULL until there is a program to trace */
	bool has_failed;
	struct map tracees;	/* by their ids */
	struct task_cache seen; /* first spaces */
	u64_vec found;		/* those of them that are still to be probed */
	u32 nr_named;		/* programs, in notes */
	struct seen_waits pool_waits;
};

/* looks.c */
/* Opens the waits of the goroutines that are parked on a lock already. */
void go_tracee__seed(struct go_source *go, struct go_tracee *tracee);
/* Takes back those that had ended before they were opened. */
void go_tracee__check_seeds(struct go_source *go, struct go_tracee *tracee);
/* If it is time, and somebody waits, tells the window what all goroutines are doing. */
void go_tracee__look(struct go_source *go, struct go_tracee *tracee);
/* Looks for waits for pools; for a verdict, charges the time since the last call to where its
 * goroutines are parked. */
void go_tracee__survey(struct go_source *go, struct go_tracee *tracee);

/* calls.c: a look has found a goroutine in a new state. @use may be NULL. */
void go_tracee__note_park(struct go_tracee *tracee, const struct goroutine *goroutine,
			  enum cause_kind kind, const struct pool_use *use);
/* At the end of that look. */
void go_tracee__follow_calls(struct go_source *go, struct go_tracee *tracee,
			     const struct go_process *process);

/* pools.c: a look has found a goroutine at a new place; with no stack, at an unknown one. */
void go_tracee__see(struct go_source *go, struct go_tracee *tracee, const struct sighting *sighting,
		    const struct pool_wait *wait);
/* Or it has ended. */
void go_tracee__forget(struct go_source *go, struct go_tracee *tracee, u32 id, u64 time);
/* Has the looks go on for a while, even if no goroutine waits for a mutex. */
void go_tracee__suspect_pool(struct go_tracee *tracee, u64 time);
/* At the end of the look that began at @time. */
void go_tracee__judge_pools(struct go_source *go, struct go_tracee *tracee, u64 time);
/* When its process is gone. */
void go_tracee__leave_pools(struct go_source *go, struct go_tracee *tracee);

#endif
