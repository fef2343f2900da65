/* SPDX-License-Identifier: GPL-2.0 */
/* Sources fill a profile and a window, and know nothing of what becomes of those. */
#ifndef PERF_LOCKS_CAPTURE_SOURCE_H
#define PERF_LOCKS_CAPTURE_SOURCE_H

#include "capture/bpf/chain.h"
#include "capture/budget.h"
#include "capture/families.h"
#include "event/window.h"
#include "model/filter.h"
#include "model/profile.h"
#include "runtime/native/home_made.h"
#include "symbol/kernel.h"
#include "target/evlist.h"

#define DEFAULT_MAX_STACK 32

struct lock_delay {
	const char *lock;
	u64 ns;
};

/* What a source must find out, beyond how long each wait was. */
enum capture {
	CAPTURE_CALLER = 1 << 0,
	CAPTURE_STACK = 1 << 1, /* the frames above the caller too */
	CAPTURE_LOCK = 1 << 2,	/* its name */
	CAPTURE_ADDR = 1 << 3,	/* which of the locks of one name */
	CAPTURE_THREAD = 1 << 4,
	CAPTURE_CGROUP = 1 << 5,
	CAPTURE_HOLDER = 1 << 6,
	CAPTURE_INIT_STACK = 1 << 7,
	CAPTURE_QUERY = 1 << 8,
	CAPTURE_HOLDS = 1 << 9,	      /* every acquisition and release */
	CAPTURE_UNSLEPT = 1 << 10,    /* futex calls that return without sleeping */
	CAPTURE_USER_STACK = 1 << 11, /* of a wait in the kernel */
	CAPTURE_CAUSES = 1 << 12,     /* what the holders did; always with CAPTURE_HOLDER */
};

struct trace_opts {
	u32 sources;
	u32 optional_sources; /* those of them that are left out, with a note, if they fail */
	u32 called_sources;   /* servers that are not traced, but into which a chain may lead */
	u32 capture;	      /* bits of enum capture; see trace_opts__set_view() */
	const struct filter *filter; /* the view applies it anyway; a source may, to save work */
	struct symbol_opts symbols;
	u64 map_entries; /* 0 for the default */
	u64 max_stack;
	u64 stack_skip;
	bool idle;
	struct budget *budget;	   /* the session's */
	struct probe_chain *chain; /* the same; NULL unless causes are traced */
	u64 threshold, attention;  /* for stalls: see struct stalls */
	enum purpose purpose;
	double max_overhead; /* a share of a CPU's time; 0 for no limit */
	/* If not 0, the time between two looks while no wait has attention. It then only samples.
	 */
	u64 resting_period;
	/* With CAPTURE_CAUSES: the rows matter as much as the findings, and lose nothing to those.
	 */
	bool keeps_rows, keeps_holders;
	bool draws_timeline; /* with CAPTURE_CAUSES */
	bool gives_verdict;  /* the same; once, at its end */
	bool has_intervals;  /* each with a report of its own */
	struct function_lists functions;
	VEC(struct lock_delay) delays; /* -J */
	const char *pgdata, *binary;
	pid_t postmaster;    /* if the cluster has been chosen already */
	bool awaits_restart; /* of a server, so that neither its absence nor its end is the trace's
			      */
	/* With --events, gets each wait and hold. */
	void (*on_event)(const struct lock_event *event, void *context);
	void *event_context;
};

struct unwinder;

/* What the sources of one trace have in common. */
struct source_context {
	struct window *window;
	struct unwinder *unwinder;	       /* made by the first source that needs it */
	struct kernel_symbols *kernel_symbols; /* those of the kernel source, if it has any */
	void *for_finder[NR_SOURCES];	       /* what a family's source shares with its finder */
	/* The waits that a quick finder can tell are left to the looks: see sched/looks.c. */
	bool is_sampling;
};

/* What a thread is in the middle of, which no record has told yet. */
struct present {
	bool wants_only_wait;	    /* set by who asks; else only the cycles are filled in */
	u32 kernel_id;		    /* the thread's id in the initial pid namespace */
	struct wait wait;	    /* none if its end is 0 */
	struct cycle cycle, untold; /* see struct open_cycle */
};

struct source {
	const struct source_ops *ops;
	u32 kind;	 /* its family's, as SOURCE_KERNEL */
	int wake_fd;	 /* if not 0, poll() is called as soon as it can be read */
	bool has_ended;	 /* what it traces is gone */
	bool needs_read; /* now, and not in its turn */
	bool is_done;	 /* see hand_over() */
	/* Of the source of cycles: when its next look is due, and when its last one was. */
	u64 due, looked_at;
};

/* The target as the user has named it, which a family of servers may widen to a whole server. */
struct targeting {
	const struct target *target;
	struct trace_opts *trace;
	struct evlist *evlist;
	struct profile *profile;
	bool is_for_snapshot, names_source;
	pid_t server; /* set to its first process, if the target has become that server */
};

/* Prints one line of "check", and returns @works. */
typedef bool check_line_fn(bool works, const char *name, const char *lack, const char *remedy);

struct source_ops {
	/* Optional: before prepare(), or a snapshot. It may take its source out of the trace. */
	int (*choose_target)(struct targeting *targeting);
	/* Optional: whether the servers that run could be traced. */
	void (*check)(bool has_uprobes, check_line_fn *line);
	/*
	 * Begins to load. Even on failure, a source in @out is given to finish(); on success there
	 * may be none.
	 */
	int (*prepare)(const struct trace_opts *opts, const struct evlist *evlist,
		       struct source_context *context, struct source **out);
	/* Optional: the rest, in the same order, once every source has begun. */
	int (*attach)(struct source *src, const struct evlist *evlist,
		      struct source_context *context);
	/* With CAPTURE_HOLDER, single waits and the facts about their locks go to @window. */
	void (*start)(struct source *src, struct window *window);
	/* Optional: called at its due time, before anything else is done. */
	void (*look)(struct source *src);
	/* Called every few milliseconds: for upkeep, and to bring the window up to date. */
	void (*poll)(struct source *src);
	/* Adds what was counted since the last read; after stop(), the unfinished waits too. */
	int (*read)(struct source *src, struct profile *into);
	/* With CAPTURE_CAUSES: adds what it knows of that thread's present. */
	void (*look_at)(struct source *src, u32 id, struct present *present);
	/*
	 * Optional, and quick: the trace begins to sample. Returns whether the source is done with
	 * after the read that follows.
	 */
	bool (*hand_over)(struct source *src);
	void (*stop)(struct source *src);
	void (*finish)(struct source *src);
};

/* It comes after the families' sources, and has the waits of theirs that began before the trace. */
extern const struct source_ops preexisting_source;
/* With CAPTURE_CAUSES, it comes after the others. It has no locks, but tells what threads do. */
extern const struct source_ops threads_source;

/* Asks for all that it takes to apply @filter, and then to show @measures grouped by @dims. */
void trace_opts__set_view(struct trace_opts *opts, u32 dims, u32 measures,
			  const struct filter *filter);
/* After that, asks for causes too. */
void trace_opts__ask_why(struct trace_opts *opts, bool names_sources);
/* A profile with no rows, of the dimensions and measures that are captured. */
struct profile trace_opts__empty_profile(const struct trace_opts *opts);
/* How many frames to keep from the caller on: none, the caller alone, or --max-stack. */
u32 trace_opts__depth(const struct trace_opts *opts);

#endif
