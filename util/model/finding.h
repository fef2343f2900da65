/* SPDX-License-Identifier: GPL-2.0 */
/* Findings: chains from the threads that waited to the reason why the last holder was slow. */
#ifndef PERF_LOCKS_MODEL_FINDING_H
#define PERF_LOCKS_MODEL_FINDING_H

#include "base/map.h"
#include "base/vec.h"
#include "bpf_skel/common/activity.h"
#include "bpf_skel/common/lock_data.h"
#include "model/container.h"
#include "model/lock_type.h"
#include "model/stack.h"

#define MAX_LINKS 8
/* In place of one of PostgreSQL's transactions, rows or keys. */
#define SEVERAL_OBJECTS "(several)"
/* The names of the waiters that are no threads: see is_client(). */
#define CLIENT_WAITER "client"
#define REQUEST_WAITER "request"
/* What a link of the type "call" has in place of a lock's name. */
#define CALL_ON_SOCKET "socket"
#define CALL_ON_PIPE "pipe"
#define CALL_ON_CHILD "child"
#define CALL_ON_THREAD "thread"
#define CALL_ON_FUTURE "future"
#define CALL_ON_CHANNEL "channel"
#define CALL_ON_CLIENT "client"

enum cause_kind {
	CAUSE_UNKNOWN,
	CAUSE_RUNNING,
	CAUSE_RUNQUEUE,
	CAUSE_THROTTLED,
	CAUSE_DISK,
	CAUSE_PAGE_FAULT,
	CAUSE_MEMORY,
	CAUSE_NETWORK,
	CAUSE_PIPE,
	CAUSE_SLEEP,
	CAUSE_CONDITION,
	CAUSE_STOPPED,
	CAUSE_CLIENT,
	CAUSE_GONE,
	CAUSE_DEADLOCK,
	CAUSE_WAKEUP,
	CAUSE_OTHER,
	CAUSE_SAFEPOINT,
	CAUSE_PINNED,
	CAUSE_TERMINAL,
	CAUSE_PROFILER,
	NR_CAUSE_KINDS,
};

struct cause_info {
	const char *name;  /* in JSON */
	const char *doing; /* completes "the holder was ..." */
	const char *peer;  /* what the peer did, after its name */
	const char *advice;
};

extern const struct cause_info cause_info[NR_CAUSE_KINDS];

struct activity_info {
	const char *name;  /* in JSON */
	const char *label; /* completes "the thread is ..." */
};

extern const struct activity_info activity_info[NR_ACTIVITIES];

/* The structures below are compared as bytes: no padding, interned pointers, zero for unknown. */

/* Where in its code a thread is. */
struct place {
	const struct stack *stack; /* in its program, from the program's own frame on */
	const struct stack *kernel_stack;
	const char *call; /* the C library's function, or the system call, that it is in */
};

/* What a database says of one of its sessions. */
struct backend {
	const char *query, *state;
	const char *client; /* its address */
	u64 transaction_ns; /* the age of its transaction */
	u64 is_sample;	    /* see analysis/statements.c */
	u64 connection;	    /* its id, where that is not its process's */
};

struct party {
	const char *comm;
	u32 pid, tid; /* see is_goroutine() */
	struct place place;
	struct backend backend;
	const struct container *container;
};

struct link {
	const char *type, *lock, *mode, *object, *runtime;
	const char *inferred; /* the evidence, if its holder is deduced */
	u64 addr;
	u16 source; /* enum lock_source */
	u16 has_holder;
	u32 nr_locks;	     /* if not 0, it stands for at least so many, and has no address */
	struct party holder; /* its place is where it waits for the next lock */
	const struct stack *release; /* where it let go */
};

struct cause {
	struct place place;
	const char *object;
	const char *reason; /* why it is unknown; or why the chain ends at a call */
	struct party peer;  /* none if it has no name */
	u64 kind;	    /* enum cause_kind */
};

struct finding {
	u64 wait_ns, max_ns;
	u64 before_ns;	  /* how long before the trace its oldest wait began, or 0 */
	u64 estimated_ns; /* of wait_ns, what was not seen but is its share by a sample */
	u64 error_ns;	  /* of that: two standard deviations */
	u64 count;	  /* of the waits that have a part in it */
	u32 nr_threads;
	u32 nr_links;
	u32 nr_omitted;	      /* links of a longer chain that lay before the last one */
	bool has_mixed_names; /* its waiters' names differ, and not only in a number at the end */
	const struct stack *caller; /* of all its waiters, where findings are kept apart by that */
	struct party waiters;
	struct cause cause;
	struct link chain[MAX_LINKS];
};

typedef VEC(const struct finding *) finding_list;

/* What makes waits one finding. Only the first finding_key__size() bytes count. */
struct finding_key {
	u32 kind, nr_links;
	const char *function;
	const struct stack *caller;
	const char *container; /* of the waiters */
	u64 blocker;	       /* the last holder's id, if it is in a long transaction */
	struct link_key {
		const char *lock, *family, *holder, *object;
		u64 source;
	} links[MAX_LINKS];
};

struct timeline;

/* The time for which "watch" saw some wait last past its threshold. */
struct stall_time {
	u64 begin; /* since 1970; 0 if the run is not of one stall */
	u64 duration;
	bool is_ongoing;
	const char *process; /* that of its first waiter, in words; or NULL */
};

/* The answer of "why". */
struct diagnosis {
	struct map findings; /* by their keys */
	struct map groups;   /* see time_group.h */
	const char *target;  /* what was traced, in words */
	u64 omitted_ns;	     /* of the findings that a saved run left out */
	u64 omitted_unknown_ns;
	u64 time_in[NR_ACTIVITIES]; /* of the traced threads; their waits are a part of it */
	u64 cpu_ns, idle_cpu_ns;    /* of all the machine's CPUs; 0 if that is not known */
	u32 nr_threads, nr_waiters;
	u32 nr_goroutines;	   /* that waited. Their waits are no part of the threads' time */
	struct timeline *timeline; /* NULL unless it was asked for */
	struct stall_time stall;
	bool is_of_machine; /* and so of unrelated programs */
};

/* Whether the holder, or the waiter that was woken, has or wants a CPU. */
static inline bool cause__is_on_cpu(enum cause_kind kind)
{
	return kind == CAUSE_RUNNING || kind == CAUSE_RUNQUEUE || kind == CAUSE_WAKEUP;
}

struct link_key link__key(const struct link *link);
/* Python's GIL, or Ruby's GVL. */
bool link__is_gil(const struct link *link);

static inline bool link__is(const struct link *link, enum lock_kind kind)
{
	return link->type == lock_kind__type(kind) && link->source == lock_kinds[kind].source;
}

/* Such a transaction is a problem of its own, and not one of many that take turns. */
bool link__has_long_transaction(const struct link *link);
/* Whether it is the wait for a database's row, or for the transaction that has locked one. */
bool link__is_of_row(const struct link *link);
/* Of such a link: its table without the schema, or NULL. Interned. */
const char *finding__table_of_rows(const struct finding *finding, u32 link);
/* Whether its waiters are a loop's clients, or the requests in a queue. */
bool finding__is_of_clients(const struct finding *finding);
/* The waiters for the first link, and else the holder of the one before. */
const struct party *finding__waiter_of(const struct finding *finding, u32 link);
/* The object that stands for this one of PostgreSQL's and for others like it. */
const char *link__several(const struct link *link);
/* Whether the holder of @link is there only as it waits for that lock too, which is @next. */
bool link__is_queued(const struct link *link, const struct link *next);
/* Every thread has these at the bottom of its stacks. */
bool frame__is_startup(const struct frame *frame);
/* The function by which findings of one kind differ; NULL if none is known. */
const char *place__function(const struct place *place);
void finding__key(const struct finding *finding, struct finding_key *key);
size_t finding_key__size(const struct finding_key *key);
/* The threads of a pool may differ in a number at the end of their names. Interned; or NULL. */
const char *name_without_number(const char *name);
/* Of a table. Interned; or NULL. */
const char *name_without_schema(const char *table);
/* By more than that. A name that is not known differs from none. */
bool names_differ(const char *a, const char *b);
/* Whether the waiters of both, taken together, have mixed names. */
bool finding__mixes_names(const struct finding *a, const struct finding *b);
const struct link *finding__last_link(const struct finding *finding);
/* How many links it has up to its last lock, without the calls that may follow. */
u32 finding__nr_up_to_calls(const struct finding *finding);
/* Whether its last holder is a goroutine that reads on behalf of the one before. */
bool finding__ends_in_delegated_io(const struct finding *finding);
/* The same finding without those calls: its cause is the sleep of that lock's holder. */
struct finding finding__up_to_calls(const struct finding *finding);

/* A finding with the same key is joined with it, and the larger one gives the details. */
void diagnosis__add(struct diagnosis *diagnosis, const struct finding *finding);
/* Makes *@into if it is NULL. */
void diagnosis__merge(struct diagnosis **into, const struct diagnosis *from);
/* NULL if it has none. */
const struct finding *diagnosis__largest(const struct diagnosis *diagnosis);
u64 diagnosis__thread_time(const struct diagnosis *diagnosis);
void diagnosis__free(struct diagnosis *diagnosis);

#endif
