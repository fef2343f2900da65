/* SPDX-License-Identifier: GPL-2.0 */
/* One BPF object that counts waits: the user-space half of bpf_skel/common/, for every source. */
#ifndef PERF_LOCKS_CAPTURE_BPF_LOCK_CONTENTION_H
#define PERF_LOCKS_CAPTURE_BPF_LOCK_CONTENTION_H

#include "base/task_cache.h"
#include "bpf_skel/pthread/parking_data.h"
#include "capture/bpf/object_names.h"
#include "capture/bpf/skeleton.h"
#include "capture/bpf/stream.h"
#include "capture/source.h"

#include <bpf/libbpf.h>

struct lock_contention;
struct parking_site;
struct pool_use;
struct runtime;

struct named_stack {
	const struct stack *stack;
	const char *call; /* the outermost function of the C library above it, or NULL */
	const struct runtime *runtime; /* whose locking code tells the kind, or NULL */
	bool has_caller;
	bool is_all_locking; /* a runtime's own thread, or a call that was made as a jump */
	int kind;	     /* the source's own: what the locking code on top of it is for */
	enum idleness idleness;
	u32 hints, own_frame;	  /* see runtime/hints.h */
	const struct stack *path; /* see turns.h; NULL if its waits are in no doubt */
	u32 word_offset;	  /* see runtime__word_offset() */
	const struct parking_site *site;
	const struct pool_use *pool; /* or NULL */
	const char *lock_name;	     /* by a virtual machine's frames, or NULL */
	int retaken_kind;	     /* see runtime__retaken_in_vm() */
	const char *retaken_name;
	bool passes_two, is_latch; /* see runtime/native/home_made.h */
	bool only_wakes;	   /* those frames let go of no lock */
	/* Only of a copy, which is of one sleep: its futex word, and the lock that it was for. */
	u64 futex;
	struct parked parked;
};

enum hiding {
	NOT_HIDDEN,
	HIDDEN_FOR_NOW,
	HIDDEN_FOR_GOOD,
};

/* A wait of the stream; or with no lock, an entry of the counters under the record's key. */
struct hidden_wait {
	u64 lock;
	struct wait_record record;
	struct contention_data data;
};

typedef VEC(struct hidden_wait) hidden_wait_vec;

struct contention_ops {
	enum lock_source source;
	const char *job; /* for messages: "trace kernel locks" */
	u32 features;	 /* bits of enum feature that may explain a failure to load */
	/* These name the words of a stored stack: the kernel's, and a program's. */
	struct named_stack (*name_stack)(struct lock_contention *con, const u64 *words, size_t nr);
	struct named_stack (*name_user_stack)(struct lock_contention *con, const u64 *words,
					      size_t nr);
	/*
	 * Adds the type and the lock's name to a row. False leaves the entry out; with no type, it
	 * is lost.
	 */
	bool (*describe)(struct lock_contention *con, const struct contention_key *key,
			 const struct named_stack *stack, struct row *row);
	/* Optional: called before entries are described, so that the source can catch up. */
	void (*catch_up)(struct lock_contention *con);
	/* Optional: corrects a record of the stream, by what only the reader knows. */
	void (*amend)(struct lock_contention *con, struct stream_record *record);
	/* Optional: the name of a lock that is not in the key. */
	const char *(*name_lock)(struct lock_contention *con, u64 addr);
	/* Optional: the name of a task that is a goroutine, whose comm is the source's own. */
	const char *(*name_goroutine)(struct lock_contention *con, const struct task_name *task);
	/* Optional: the name that a thread has in its program, or NULL. */
	const char *(*name_thread)(struct lock_contention *con, u32 pid, u32 tid);
	/* For holders: whether the code of this stack let go of a lock, and did not only wake. */
	bool (*is_release)(struct lock_contention *con, const struct named_stack *stack);
	bool sees_only_releases; /* so one that has no stack, as at an exit, counts too */
	/* Optional, for holders: may correct the other thread of a fact, before it is kept. */
	void (*name_holder)(struct lock_contention *con, u64 lock, const struct fact_record *record,
			    struct fact *fact);
	/* Optional, for holders: the bits of enum lock_trait for a wait. */
	u32 (*traits)(const struct contention_key *key, const struct named_stack *stack);
	/* Optional: see struct wait. */
	enum cause_kind (*cause)(const struct contention_key *key);
	/* Optional: whether a thread that blocks there waits for work, and for no holder. */
	bool (*is_idle)(struct lock_contention *con, const struct named_stack *stack);
	/* Optional: whether it is for that reason that describe() has left a wait out. */
	enum hiding (*hiding)(struct lock_contention *con, const struct contention_key *key,
			      const struct named_stack *stack);
	/* Optional: how far past its lock's first futex word a thread that blocks there sleeps. */
	u32 (*second_word)(const struct named_stack *stack);
	/* In place of all the above but the stacks' names, for an object that has no waits. */
	void (*take_record)(struct lock_contention *con, const struct stream_record *record);
};

struct lock_contention {
	/* Set by the source, through LOCK_CONTENTION_INIT(). */
	const struct contention_ops *ops;
	struct bpf_object *object;
	struct bpf_object_skeleton *skeleton;
	struct skeleton_load load;
	struct trace_config *cfg;
	volatile u32 *tracing, *epoch, *shedding;

	/* Optional: each time that the kernel skips one of these, a wait is lost. */
	const struct bpf_program *begin_probe, *end_probe;
	u64 injected_skips;
	u64 trap_ns; /* optional: see struct meter */

	const u64_vec *pids; /* of the target, if those may grow until the start */
	u32 capture;
	struct probe_chain *chain;
	bool may_rest;	      /* see resting_period in struct trace_opts */
	bool lists_blocked;   /* the window is to know who waits just now, for stalls */
	bool has_handed_over; /* the waits that its stop cuts short are left to the looks */
	u64 stop_time;
	VEC(struct bpf_link *) links;
	volatile struct cpu_state *cpus;
	int nr_cpus;

	struct task_cache stacks; /* those that we have named, by id */
	u64 nr_taken;		  /* entries of lock_stat */
	u64 cleared_demand;	  /* when the kernel's map of them was last cleared */

	/* Where holders are asked for. */
	struct budget *budget;
	struct window *window;
	struct stream stream;
	record_vec records;
	struct map owners;  /* their names, by id, since the last read */
	struct map own_ids; /* our ids of the threads in other pid namespaces */
	struct map second_words;
	const struct wait_set *sets; /* tstamp, once it has had to be searched */
	u64 searched_at, searched_losses;
	u64 spun_ns; /* of the waits so far that only spin */
	struct object_names objects;

	/* Since the last read. The source sets the second, when a wait fails -L. */
	s64 hidden_ns;
	bool has_filtered;
	hidden_wait_vec doubtful;
	size_t oldest_doubtful;
	bool has_new_verdicts; /* set by the source, when hiding() may answer otherwise */

	/* What the kernel's running totals were when they were last reported. */
	u64 misses_before[2], unmatched, probe_hits, probe_ns;
	struct losses reported;
	struct losses lost; /* that were found here, and are not reported yet */
};

/* libbpf maps the loaded globals over the addresses of the opened ones, so these pointers last. */
#define LOCK_CONTENTION_INIT(source_ops, skel)                                         \
	((struct lock_contention){ .ops = (source_ops),                                \
				   .object = (skel)->obj,                              \
				   .skeleton = (skel)->skeleton,                       \
				   .cfg = (struct trace_config *)&(skel)->rodata->cfg, \
				   .tracing = &(skel)->bss->tracing,                   \
				   .epoch = &(skel)->bss->epoch,                       \
				   .shedding = &(skel)->bss->shedding })

/* The entries that a map needs for all of the machine's threads, and for as many again. */
u64 lock_contention__room_for_threads(void);
/*
 * Sizes the maps, and begins to load the programs. Before, the source sets what is its own in
 * con->cfg: by_lock, long_key, a least max_stack, the filters by lock.
 */
int lock_contention_prepare(struct lock_contention *con, const struct trace_opts *opts,
			    const struct evlist *evlist);
/* Waits for the load, and fills the filters. After, the source attaches. */
int lock_contention__await(struct lock_contention *con, const struct evlist *evlist);
void lock_contention_start(struct lock_contention *con, struct window *window);
void lock_contention_stop(struct lock_contention *con);
/* Adds what was counted to the profile, and what was streamed to the window. */
int lock_contention_read(struct lock_contention *con, struct profile *into);
/* NULL if tstamp cannot be mapped. */
const struct wait_set *lock_contention__map_sets(const struct lock_contention *con);
/* Detaches. The skeleton is still the source's to destroy. */
void lock_contention_finish(struct lock_contention *con);

/* objects.c: the maps and programs. */
struct bpf_program *lock_contention__program(const struct lock_contention *con, const char *name);
struct bpf_map *lock_contention__map(const struct lock_contention *con, const char *name);
int lock_contention__map_fd(const struct lock_contention *con, const char *name);
/* Keeps a link until the finish. For NULL it says that @what could not be attached, by errno. */
int lock_contention__keep_link(struct lock_contention *con, struct bpf_link *link,
			       const char *what);
/* Does nothing for a program that the object lacks, or that was not loaded. */
int lock_contention__attach(struct lock_contention *con, const char *name);
/* The same for on_wakeup and on_switch, which may be called by others instead: see chain.h. */
int lock_contention__attach_sched(struct lock_contention *con);
/* Whether the task filter has that whole process, as it has the target's children. */
bool lock_contention__has_process(const struct lock_contention *con, u32 pid);
/* Runs a raw_tp program once: on @cpu, or here for -1. Only for -1 does it say why it fails. */
int program__run(const struct bpf_program *program, int cpu);
/* The same with arguments. It does not say why it fails. */
int program__run_with(const struct bpf_program *program, int cpu, const void *args, size_t size);
/* How often the kernel skipped the program because it was already running. */
u64 program__misses(const struct bpf_program *program);

/* stacks.c: the stack of that id; NULL if it was lost. */
const struct named_stack *lock_contention__find_stack(struct lock_contention *con, u64 id);
/* The same, with all zeros for one that was lost. */
struct named_stack lock_contention__stack(struct lock_contention *con, u64 id);
/* A sample's kernel stack is stored without its instruction. It has that of its first sample. */
const struct named_stack *lock_contention__find_sample(struct lock_contention *con, u64 id, u64 ip);
/* Names a stack that did not come by way of the kernel's map. */
struct named_stack *lock_contention__add_stack(struct lock_contention *con, u64 id,
					       const u64 *words, size_t nr);
/* The same for a stack of process @pid that has been named already. */
struct named_stack *lock_contention__add_named(struct lock_contention *con, u64 id, u32 pid,
					       const struct named_stack *named);
void lock_contention__make_room_for_stacks(struct lock_contention *con);

/* The name of what an id of object.bpf.h stands for, or NULL. @user may help to find its path. */
const char *lock_contention__object(struct lock_contention *con, u64 id, u32 user);

/* rows.c */
struct thread task_name__thread(const struct task_name *name);
/* The interned name of a thread or a goroutine. */
const char *lock_contention__comm(struct lock_contention *con, const struct task_name *task);
/* Fills all of a row but its figures. False if it is to be left out. */
bool lock_contention__describe(struct lock_contention *con, const struct contention_key *key,
			       const struct task_name *task, struct row *row);
/* The same for an entry that is to be counted, with what it loses noted. */
bool lock_contention__admit(struct lock_contention *con, const struct contention_key *key,
			    const struct contention_data *data, struct row *row);
void lock_contention__add_entry(struct lock_contention *con, const struct contention_key *key,
				const struct contention_data *data, struct profile *into);
void lock_contention__add_open_holds(struct lock_contention *con, struct profile *into);

/* intervals.c: moves what has been streamed into the window. */
void lock_contention__read_stream(struct lock_contention *con);
void lock_contention__add_wait(struct lock_contention *con, u64 lock,
			       const struct wait_record *record);
/* Sets the wait of @present, if its thread has one open here. */
void lock_contention__look_at(struct lock_contention *con, struct present *present);

/* words.c: makes the ids in con->records those of their locks' first words; or one id. */
void lock_contention__join_words(struct lock_contention *con);
u64 lock_contention__first_word(const struct lock_contention *con, u64 word);

/* idle.c: for a wait that was not admitted. */
void lock_contention__hide(struct lock_contention *con, const struct hidden_wait *wait);
void lock_contention__report_hidden(struct lock_contention *con, struct profile *into);

/* owners.c: the thread that a FACT_BLOCKED names by its id alone. */
struct thread lock_contention__owner(struct lock_contention *con, const struct fact_record *fact);

/* losses.c: the sum over all CPUs of a member of struct cpu_state. */
#define lock_contention__sum(con, member) \
	lock_contention__sum_at(con, offsetof(struct cpu_state, member))
u64 lock_contention__sum_at(const struct lock_contention *con, size_t offset);
/* Whether the kernel has skipped more end probes than stale waits have been found. */
bool lock_contention__misses_ends(const struct lock_contention *con);
void lock_contention__report_losses(struct lock_contention *con, struct profile *into);
/* Adds to the profile what a running total of losses has grown by. */
void lock_contention__report_loss(struct lock_contention *con, enum loss loss, u64 total,
				  struct profile *into);
/* Adds what timing holds has cost; each probe hit took @entry_ns more than it measured. */
void lock_contention__report_cost(struct lock_contention *con, u64 entry_ns, struct profile *into);

/* The number in an environment variable, or 0. */
u64 test_setting(const char *name);

#endif
