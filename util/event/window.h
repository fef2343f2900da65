/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The recent past: what happened to each lock, what each thread did, and the waits that are still
 * to be explained.
 *
 * Sources add events to it in any order, and the analysis reads it in order of time. Its memory is
 * bounded. Wherever facts are missing, because the kernel dropped them or the window gave them up,
 * it says so: silence always means that nothing happened.
 */
#ifndef PERF_LOCKS_EVENT_WINDOW_H
#define PERF_LOCKS_EVENT_WINDOW_H

#include "event/event.h"
#include "event/histories.h"
#include "event/pressure.h"
#include "event/writer.h"

#define WINDOW_BYTES (32 << 20)

struct past_wait {
	struct stamp stamp; /* its end */
	struct wait wait;
};

/*
 * Who was seen in the way of a wait, at each look from the first to the stamp's time. The stamp's
 * kind is CAUSE_UNKNOWN, or the cause if the blocker is no thread.
 */
struct blocking {
	struct stamp stamp;
	u64 first;
	u64 wait_id; /* the source's own, which tells the waiter's waits apart */
	const char *object;
	struct backend waiter;
	struct party blocker;
	u64 since; /* the blocker has had its state and statement from then on */
};

/* A backend has run that statement from @since until the stamp's time, at least. */
struct statement_sample {
	struct stamp stamp;
	u64 since;
	const char *query;
};

enum request_kind {
	REQUEST_WAIT,	   /* for a thread's EVENT_OPEN_WAIT */
	REQUEST_CYCLE,	   /* and its EVENT_OPEN_CYCLE */
	REQUEST_CONTAINER, /* for an EVENT_PROCESS */
	REQUEST_NAME,	   /* and one with the name */
};

struct request {
	enum request_kind kind;
	u32 id;
};

struct window {
	struct event_writer *writer; /* if not NULL, it gets all that is added */
	struct histories locks;	     /* of struct fact */
	wait_vec waits;

	/* The rest is filled only where causes are asked for. These are by thread. */
	struct histories cycles, samples, past_waits, blockings, statements;
	struct histories go_looks, goroutines; /* see goroutines.h */
	struct history looks;		       /* of struct stamp */
	VEC(struct wait_sum) sums;
	VEC(struct target_sleep) sleeps; /* these two are for the verdict */
	VEC(struct time_group) times;
	struct pressure pressure;
	u64 shed_until[NR_SHEDDINGS]; /* when each level was last in force */
	struct map open_waits, open_cycles, processes;
	u32 own_pid; /* the profiler's; or 0 */
	u64 expired_at;

	/* What the analysis asks of a live capture. No answer depends on these. */
	u64_vec to_follow; /* processes */
	u64 attends_until; /* a capture that rests between stalls looks often until then */
	bool takes_requests;
	VEC(struct request) requests; /* of this step */
	size_t nr_answered;	      /* of those; the capture counts them */
	struct map requested;	      /* to one more than the index in requests */
	u64 nr_misses;		      /* the times that a wait or cycle was still to be answered */
};

/* The facts of one lock between two times, both included. They last until the window is changed. */
struct fact_range {
	const struct fact *at, *end;
	u64 cut_at; /* up to this time, the window has given facts up */
};

struct blocking_range {
	const struct blocking *at, *end;
	u64 cut_at;
};

struct look_range {
	const struct stamp *at, *end;
};

struct sample_range {
	const struct cpu_sample *at, *end;
};

static inline void window__record(struct window *window, enum event_kind kind, u64 subject,
				  const void *data)
{
	if (window->writer)
		event_writer__add(window->writer, &(struct event){ kind, subject, data });
}

/* Gives an event of a recording to the function below that it was made by. */
void window__add(struct window *window, const struct event *event);

/* @max_bytes is for the locks. The threads get half as much again. */
void window__init(struct window *window, size_t max_bytes);
/* One id for each lock of each source, from the source's own. */
u64 window__lock_id(enum lock_source source, u64 id);
void window__add_fact(struct window *window, u64 lock, const struct fact *fact);
/* The latest fact of the lock that went missing so far did so at @time; 0 for never. */
void window__add_loss(struct window *window, u64 lock, u64 time);
void window__add_wait(struct window *window, const struct wait *wait);
void window__add_sum(struct window *window, const struct wait_sum *sum);
/* A thread of the target begins to wait, or sleeps again; or it ends its wait. */
void window__add_blocked(struct window *window, u32 id, u64 time);
void window__add_unblocked(struct window *window, u32 id, u64 time);
/* What every thread did at that time is in its cycles. */
void window__add_look(struct window *window, u64 time);
/* From @from up to just before @until. They last until the next is added. */
struct look_range window__looks(struct window *window, u64 from, u64 until);
void window__add_shedding(struct window *window, u64 until, enum shedding level);
/* Those that have ended by then, which the caller frees. */
wait_vec window__take_waits(struct window *window, u64 until);
struct fact_range window__facts(struct window *window, u64 lock, u64 from, u64 until);
/* Whether the lock named no owner when the waiter blocked, as it does not while readers hold it. */
bool window__met_readers(struct window *window, const struct wait *wait);
/* Asks for the stacks and waits of a process from now on, wherever the target is. */
void window__follow(struct window *window, u32 pid);
/* Gives up what is older than that time. It does so only now and then. */
void window__expire(struct window *window, u64 time);
/* Ends a step: drops its sums, sleeps and times, and gets back under the limit on memory. */
void window__trim(struct window *window);
void window__release(struct window *window);

/* threads.c */
void window__add_cycle(struct window *window, u32 id, const struct cycle *cycle);
void window__add_sample(struct window *window, u32 id, const struct cpu_sample *sample);
void window__add_past_wait(struct window *window, const struct wait *wait);
void window__add_sleep(struct window *window, const struct target_sleep *sleep);
/* @part is of one thread. If that runs, its ns is only a weight. */
void window__add_time(struct window *window, const struct time_group *part);
/* In order of time. One that says nothing new makes the one before last longer. */
void window__add_blocking(struct window *window, u32 id, const struct blocking *blocking);
/* These last until the next call on the window. The first is NULL if there is none. */
struct blocking *window__last_blocking(struct window *window, u32 id);
struct blocking_range window__blockings(struct window *window, u32 id, u64 from, u64 until);
void window__add_statement(struct window *window, u32 id, const struct statement_sample *sample);
/* The thread's first at @time or later; all zeros if there is none. */
struct statement_sample window__statement_from(struct window *window, u32 id, u64 time);
/* The thread's first cycle that ends after @time. If records are missing, it begins later. */
bool window__cycle_after(struct window *window, u32 id, u64 time, struct cycle *cycle);
/* The same of those that have ended, or NULL. It lasts until the next call on the window. */
const struct cycle *window__past_cycle(struct window *window, u32 id, u64 time);
/* From @from up to just before @until. They last until the next call on the window. */
struct sample_range window__samples(struct window *window, u32 id, u64 from, u64 until);
/*
 * Replaces @waits by the thread's waits that reach into that stretch, by their begins. Returns the
 * time up to which some may have been given up for room.
 */
u64 window__waits_of(struct window *window, u32 id, u64 from, u64 until, bool with_open,
		     wait_vec *waits);

/* requests.c: the latest answer, or all zeros. In a dry run, each also requests a new one. */
const struct open_wait *window__open_wait(struct window *window, u32 id);
const struct open_cycle *window__open_cycle(struct window *window, u32 id);
const struct container *window__container(struct window *window, u32 pid);
const char *window__process_name(struct window *window, u32 pid);
void window__add_open_wait(struct window *window, u32 id, const struct open_wait *open);
void window__add_open_cycle(struct window *window, u32 id, const struct open_cycle *open);
/* Without a name, it keeps the one that it has. */
void window__add_process(struct window *window, u32 pid, struct process_info info);
/* At the end of a step. It keeps the latest answers of each kind. */
void window__forget_requests(struct window *window, size_t most_answers);

#endif
