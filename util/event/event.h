/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Everything that the analysis learns is an event, and it calls back into nothing. So the same
 * events give the same answer, whether they come from the probes or from a recording.
 *
 *   SETUP   FACT WAIT CYCLE ... STEP   FACT ... STEP   ...   NOTE TOTALS   END
 *
 * Most events only add to the window. At a STEP, all that happened up to its time has come, and the
 * analysis runs. TOTALS ends a report. Recordings store the kinds by number: see layout.h.
 */
#ifndef PERF_LOCKS_EVENT_EVENT_H
#define PERF_LOCKS_EVENT_EVENT_H

#include "event/cycle.h"
#include "model/blocked.h"
#include "model/filter.h"
#include "model/stripped.h"

/* Each with its subject, and the type of its data. */
enum event_kind {
	EVENT_SETUP,	  /* struct setup */
	EVENT_STEP,	  /* struct step */
	EVENT_NOTE,	  /* struct note */
	EVENT_TOTALS,	  /* struct totals */
	EVENT_END,	  /* struct stamp */
	EVENT_FACT,	  /* lock; struct fact */
	EVENT_LOSS,	  /* lock; struct stamp */
	EVENT_WAIT,	  /* struct wait */
	EVENT_PAST_WAIT,  /* struct wait */
	EVENT_SUM,	  /* struct wait_sum */
	EVENT_BLOCKED,	  /* thread; struct stamp */
	EVENT_UNBLOCKED,  /* thread; struct stamp */
	EVENT_CYCLE,	  /* thread; struct cycle */
	EVENT_SAMPLE,	  /* thread; struct cpu_sample */
	EVENT_SLEEP,	  /* struct target_sleep */
	EVENT_TIME,	  /* struct time_group */
	EVENT_BLOCKING,	  /* thread; struct blocking */
	EVENT_STATEMENT,  /* thread; struct statement_sample */
	EVENT_GO_PROCESS, /* process; struct stamp */
	EVENT_GO_LOOK,	  /* process; struct goroutine_look */
	EVENT_GOROUTINE,  /* goroutine; struct goroutine_state */
	EVENT_OPEN_WAIT,  /* thread; struct open_wait */
	EVENT_OPEN_CYCLE, /* thread; struct open_cycle */
	EVENT_PROCESS,	  /* process; struct process_info */
	EVENT_LOOK,	  /* struct stamp */
	EVENT_SHEDDING,	  /* struct stamp, whose kind is the enum shedding in force until then */
	EVENT_THREAD,	  /* struct thread_snapshot */
	EVENT_BLOCKERS,	  /* thread; struct blockers */
	EVENT_SNAPSHOT,	  /* struct snapshot_time, after its threads and blockers */
	EVENT_STRIPPED,	  /* struct stripped_file */
	NR_EVENT_KINDS,
};

struct event {
	enum event_kind kind;
	u64 subject;
	const void *data;
};

/* What the events are gathered for. */
enum purpose {
	FOR_TABLES,
	FOR_FINDINGS,
	FOR_STALLS,
	FOR_HANGS,
	NR_PURPOSES,
};

struct setup {
	u64 time, epoch; /* see wall_clock_epoch() */
	enum purpose purpose;
	u32 sources, dims, measures; /* of the profile */
	u64 max_rows;
	struct filter filter;
	const char *target; /* in words */
	bool is_of_machine;
	bool by_caller;		  /* findings are kept apart by that */
	bool gives_verdict;	  /* so the threads' time is added up */
	u32 own_pid;		  /* the profiler's */
	u32 max_overhead;	  /* in millionths of a CPU; 0 for no limit */
	u64 threshold, attention; /* see struct stalls */
	u32 pid;		  /* that "stuck" was given, or 0 */
};

struct step {
	u64 time, epoch;
	bool is_last; /* the trace has stopped, at that time */
};

struct note {
	u64 time;
	const char *text;
	bool is_gap; /* see profile__note_gap() */
};

/* What the sources have counted since the report before, beside the waits. */
struct totals {
	u64 time;
	u64 start_time, duration, hidden_ns; /* see struct profile */
	bool has_filtered;
	struct losses lost;
	struct overhead overhead;
	u64 time_in[NR_ACTIVITIES]; /* see struct diagnosis */
	u32 nr_threads;
	u64 cpu_ns, idle_cpu_ns;
};

/* A cycle of a thread in the target, for the verdict. */
struct target_sleep {
	struct thread thread;
	struct cycle cycle;
	bool is_last; /* the end of the trace cut it short, so the window does not have it */
};

/* The wait that a thread was in when it was looked at. */
struct open_wait {
	u64 time;
	struct wait wait; /* none if its end is 0 */
};

/* The same of its cycle, as if that had ended then. */
struct open_cycle {
	u64 time;
	struct cycle cycle;  /* none if its time is 0 */
	struct cycle untold; /* the one before, if the probes did not see it end */
};

struct process_info {
	u64 time;
	const struct container *container;
	const char *name; /* as in "shopd[4021]"; NULL unless it was requested */
};

struct snapshot_time {
	u64 traced_from, time;
};

#endif
