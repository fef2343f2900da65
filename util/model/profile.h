/* SPDX-License-Identifier: GPL-2.0 */
/* What sources fill and outputs read: rows of statistics, each under a key. */
#ifndef PERF_LOCKS_MODEL_PROFILE_H
#define PERF_LOCKS_MODEL_PROFILE_H

#include "base/map.h"
#include "base/vec.h"
#include "model/dimension.h"
#include "model/finding.h"
#include "model/loss.h"
#include "model/measure.h"
#include "model/overhead.h"
#include "model/stack.h"
#include "model/timing.h"

/* Of the JSON that a profile is saved as. */
#define SAVED_VERSION 1

/* Whose fault a part of a wait is. */
enum blame {
	BLAME_NONE, /* not asked */
	BLAME_HOLDER,
	BLAME_UNKNOWN,
	BLAME_SCHEDULER, /* the lock had been let go, and the waiter that was woken had not run */
	NR_BLAMES,
};

/*
 * Compared as bytes: it has no padding, its pointers are interned, and what is unused is zero.
 * Each member has an entry in field_table.c.
 */
struct row_key {
	const char *type;
	const struct stack *stack;
	const char *lock;  /* NULL if it has no name; see row_key__lock() */
	const char *cache; /* the slab cache that it lies in */
	const char *cgroup;
	u64 addr;
	u32 pid, tid;
	const char *mode; /* of a heavyweight lock */
	const char *query;
	const struct stack *init_stack;
	const struct stack *holder_stack;
	const struct stack *user_stack;		  /* of a wait in the kernel */
	const char *object;			  /* what the lock guards: a file, a table */
	const char *runtime;			  /* whose lock it is, in a program */
	const char *goroutine, *holder_goroutine; /* their functions, in place of threads */
	u32 holder_tid;
	u16 blame;  /* enum blame */
	u16 source; /* enum lock_source */
};

/* Who waited or held for longest, and for which lock. */
struct longest {
	const char *comm, *lock; /* comm is NULL if that is unknown */
	u64 addr;
	u32 pid, tid;
};

struct row {
	struct row_key key;
	const char *comm; /* the latest: a thread that is renamed stays one row */
	u64 comm_time;
	const char *backend; /* what kind of PostgreSQL process the thread is */
	const char *holder_comm;
	u32 nr_locks; /* if not 0, it is for at least so many: see lock_group.h */
	struct timing wait, hold;
	struct timing unslept; /* futex calls that returned without sleeping */
	struct longest longest_wait, longest_hold;
};

/* All zeros is an empty one. */
struct profile {
	struct map rows;
	u32 sources; /* bits of enum lock_source */
	u32 dims;
	u32 measures;	/* bits of enum measure */
	u64 start_time; /* nanoseconds since 1970; in a recording, since its start */
	u64 duration;
	u64 nr_waits;		  /* for showing progress */
	u64 unmatched;		  /* releases of locks that were not seen taken */
	u64 probe_hits, probe_ns; /* the cost of timing holds */
	u64 hidden_ns;		  /* of the waits that were left out as idle */
	bool lacks_hidden;	  /* it is from a run that was saved without that */
	bool has_filtered;	  /* some wait did not pass the filters */
	bool had_readers;	  /* at some lock, whether or not the rows show them */
	const char *filters;	  /* that its rows have passed, as options; interned, or NULL */
	struct losses lost;
	struct overhead overhead;
	struct diagnosis *diagnosis; /* NULL unless causes were asked for */
	size_t max_rows;	     /* if not 0, rows lose detail as their number comes near it */
	struct map notes;	     /* what else a reader must know to trust the figures */
};

#define profile__for_each_row(row, profile) map__for_each(row, &(profile)->rows)

#define profile__for_each_note(note, profile) \
	for (const char *note = NULL; (note = profile__next_note(profile, note));)

struct row *profile__row(struct profile *profile, const struct row_key *key);
/* Keeps a copy. False if it has that note already. */
bool profile__note(struct profile *profile, const char *note);
/* The same for a note on locks or programs that could not be seen, which forbids an all-clear. */
bool profile__note_gap(struct profile *profile, const char *note);
bool profile__is_gap(const struct profile *profile, const char *note);
bool profile__has_gaps(const struct profile *profile);
void profile__merge_notes(struct profile *into, const struct profile *from);
/* The note after this one of its own; the first for NULL. */
const char *profile__next_note(const struct profile *profile, const char *note);
/* Adds what @from says of the run as a whole, but not its rows. */
void profile__merge_totals(struct profile *into, const struct profile *from);
void profile__merge(struct profile *into, const struct profile *from);
/* Frees everything, and leaves an empty profile of the same sources, dimensions and measures. */
void profile__clear(struct profile *profile);

#define ADDRESS_TEXT_SIZE 19
/* Of the name of a lock that goes by where it was initialised. */
#define INIT_PREFIX "init@"

/* A pthread lock with no name is shown as its address. Those are too many to be interned. */
bool row_key__goes_by_address(const struct row_key *key);
/* What to call the lock, which may be put in @text; or NULL. */
const char *row_key__lock(const struct row_key *key, char text[ADDRESS_TEXT_SIZE]);

/* Where the waiters of the row stand. */
struct place row_key__place(const struct row_key *key);

/* As with strchr(), the result may be written if @row may. NULL if rows have none for @measure. */
struct timing *row__timing(const struct row *row, enum measure measure);
struct longest *row__longest(const struct row *row, enum measure measure);
/* The holder's thread name, or what stands for time that is no holder's. */
const char *row__holder(const struct row *row);
void row__set_comm(struct row *row, const char *comm, u64 time);
void row__merge(struct row *into, const struct row *from);
void row__release(struct row *row);

/* As outputs and saved runs spell them. */
extern const char *const blame_names[NR_BLAMES];

/* One wait or hold, for --events. */
struct lock_event {
	struct row row; /* with no statistics */
	enum measure measure;
	u64 time; /* of its end, on the monotonic clock */
	u64 duration;
	bool failed;
};

#endif
