/* SPDX-License-Identifier: GPL-2.0 */
/* Takes snapshots of who waits for whom. It only reads: no thread is stopped or woken. */
#ifndef PERF_LOCKS_CAPTURE_SNAPSHOT_INSPECTOR_H
#define PERF_LOCKS_CAPTURE_SNAPSHOT_INSPECTOR_H

#include "bpf_skel/blocked/blocked_data.h"
#include "bpf_skel/kernel/kernel_data.h"
#include "capture/loops.h"
#include "capture/user/sleeper.h"
#include "model/blocked.h"
#include "runtime/parking.h"
#include "runtime/vm.h"

struct blocked_bpf;
struct futex_lock;
struct futex_sleep;
struct last_look;

/* What is known of a thread beside its entry in the snapshot. */
struct thread_details {
	struct task_record record;
	struct kernel_wait kernel;
	u64 since; /* when it was first known to be in this sleep */
	const struct stack *kernel_stack;
	struct sleeper_stack stack; /* with no process, it has not been read */
	/* Of its wait. */
	const struct lock_finder *finder;
	u32 traits;	  /* bits of enum lock_trait */
	bool is_in_doubt; /* who wakes it may yet show that it is for a lock */
	struct pool_wait pool_wait;
	u64 pool;		  /* the id that the census has given that; or 0 */
	bool holds_up, was_asked; /* see calls.c */
};

typedef VEC(struct thread_details) details_vec;

struct inspector {
	const struct trace_opts *opts;
	const struct evlist *evlist;
	bool is_for_trace;     /* if not, the live sources are not running */
	bool wants_all_stacks; /* of the target's threads, and not only of those that wait */
	/* Only for the looks of a trace, which bring their own threads, and only those that
	 * changed. */
	struct window *window;
	VEC(const struct task_record *) met; /* all of those, and not only the ones that may wait */
	struct source_context *context;
	struct unwinder *unwinder;
	struct snapshot snapshot;
	details_vec all_details;   /* in the order of its threads */
	struct blocked_bpf *skel;  /* NULL if only /proc can be read */
	const char *no_bpf;	   /* and then why */
	struct map spans;	   /* see locks/futex/vm_finder.c */
	struct map spaces;	   /* by process, in this look */
	struct map owners;	   /* of the locks of programs, in this look */
	struct map exit_futexes;   /* see locks/futex/finder.c */
	struct map own_ids;	   /* see inspector__our_id() */
	struct map examined_locks; /* in this look: see owners.c */
	struct map called;	   /* the processes outside the target that a chain has led into */
	u32 nr_asked;		   /* in this look: see calls.c */
	const struct last_look *last; /* during a look */
	struct loops loops;
	u64 watch_until; /* a finder has seen what it can tell only by a look at this time */
	u32 own_pid;
	bool is_open;
	void *finder_data[NR_SOURCES];
};

/* How the waits for one source's locks are told. It needs explain() or survey(). */
struct lock_finder {
	/* Before the first look. Returns its own data. What it cannot do, it notes at each look. */
	void *(*open)(struct inspector *in);
	/* At each look, once the threads are listed. It may change which of them are targets. */
	void (*survey)(struct inspector *in, void *data);
	/* Sets the thread's wait if that is for such a lock, and may add to its party. */
	void (*explain)(struct inspector *in, void *data, struct thread_snapshot *thread);
	/* After that: corrects the waits that only other threads could tell about. */
	void (*review)(struct inspector *in);
	/* For a holder that it has added, and that is no thread: as inspector__set_call(). */
	bool (*find_callee)(struct inspector *in, void *data, struct thread_snapshot *thread);
	/* Whether the thread is a server's, whose waits only looks could tell. */
	bool (*is_untraced)(const struct inspector *in, const struct task_record *thread);
	/* Whether it is known to be a server's thread that works for no client. */
	bool (*has_no_request)(void *data, const struct task_record *thread);
	void (*close)(void *data);
	/*
	 * Only for one that is quick enough for the looks of a trace: @waker has ended the sleep.
	 * Returns whether that was a release. It may cut its own code off the stack.
	 */
	bool (*take_wake_up)(struct inspector *in, const struct thread_details *sleeper,
			     const struct row_key *key, u32 waker, struct named_stack *stack);
	/* It sees some waits only by watching, and so needs looks over this long. */
	u64 watch_ns;
	/* These serve traces too: see families.h. */
	enum awaited (*awaited)(const struct stack *stack);
	const char *(*client)(u32 pid);
};

/* The caller may then set the flags, before the first look. */
void inspector__init(struct inspector *in, const struct trace_opts *opts,
		     const struct evlist *evlist, struct source_context *context);
/* Loads the BPF programs, which takes a tenth of a second. Else the first look does. */
void inspector__open(struct inspector *in);
/* Replaces the snapshot. What a thread that is not steady is said to do may be torn. */
void inspector__look(struct inspector *in);
/* With a window, these are in its place. The threads are added after the survey, and met before. */
void inspector__begin(struct inspector *in, u64 time);
void inspector__survey(struct inspector *in);
void inspector__explain_added(struct inspector *in);
/* That stretch of the thread's wait, with the key of its row. */
struct wait inspector__wait(const struct inspector *in, const struct thread_snapshot *thread,
			    u64 begin, u64 end);
/*
 * After the last look: finds what the target's threads do. Then, of the wanted threads that are not
 * steady, it forgets all about those that have run since.
 */
void inspector__verify(struct inspector *in);
u64 inspector__watch_ns(const struct inspector *in);
void inspector__release(struct inspector *in);

struct thread_details *inspector__details(const struct inspector *in,
					  const struct thread_snapshot *thread);
/* For inspector__our_id(), which needs all threads, and not only those in the snapshot. */
void inspector__learn_id(struct inspector *in, const struct task_record *record);
/* Our id of the thread that @asker knows as @own_id, in its own process or namespace; or 0. */
u32 inspector__our_id(struct inspector *in, const struct thread_snapshot *asker, u32 own_id);

bool inspector__is_untraced_server(const struct inspector *in, const struct task_record *thread);
bool inspector__has_no_request(const struct inspector *in, const struct task_record *thread);
/* During a look with BPF: asks the finders about that thread, its holder, and so on. */
void inspector__explain_chain(struct inspector *in, struct thread_snapshot *thread);

/* owners.c: gives holders to the waits whose locks name none. @last is the look before. */
void inspector__infer_holders(struct inspector *in, const struct snapshot *last);

/* calls.c: takes each chain that ends in a call one link further. False if there is none. */
bool inspector__follow_calls(struct inspector *in);
/* Makes that call the thread's wait, if it finds who works on it. */
bool inspector__set_call(struct inspector *in, struct thread_snapshot *caller,
			 const struct connection *connection);

/* endless.c: marks the waits that nobody is left to end. */
void inspector__find_endless(struct inspector *in);

/* activity.c: sets the thread's doing, and its stack if that bears on it. */
void inspector__find_doing(struct inspector *in, struct thread_snapshot *thread);

/* shares.c: after the finders, decides which waits are for pools, and gives each a holder. */
void inspector__find_sharers(struct inspector *in);

/* clients.c: adds those that wait for event loops. It may move the threads. */
void inspector__find_clients(struct inspector *in);

/* thread_list.c */
void thread_list__open(struct inspector *in);
/* It may move the others. */
struct thread_snapshot *thread_list__append(struct inspector *in,
					    const struct thread_details *details);
/* Lists the threads: all, or without BPF those of the target's processes. */
void thread_list__take(struct inspector *in);
/* Without BPF, adds a thread that is not listed. It may move the others. */
void thread_list__add(struct inspector *in, u32 tid);
bool thread_list__has_run_since(const struct thread_details *details);
void thread_list__close(struct inspector *in);

/* locks/kernel/finder.c: before the programs are loaded. It sets that finder's data. */
void kernel_waits__configure(struct inspector *in, struct blocked_bpf *skel);

/* locks/futex/vm_finder.c: the process's virtual machine, with its threads as of this look; or
 * NULL. */
struct vm *inspector__vm(struct inspector *in, struct process *process);
/* Keeps a wait for a GIL that has not changed hands, even if its thread is awake just now. */
bool vm_waits__recall(struct inspector *in, struct thread_snapshot *thread,
		      const struct thread_snapshot *before);
/* Finds the lock and holder of a thread that has been unwound. False if it is in no machine. */
bool vm_waits__explain(struct inspector *in, struct thread_snapshot *thread,
		       struct futex_sleep *sleep, struct futex_lock *lock);

/* stacks.c: the thread's process, whose mappings are read once for each look; or NULL. */
struct process *inspector__process(struct inspector *in, const struct task_record *record);
/* These read a sleeper's stacks once for each sleep. NULL if that cannot be done. */
const struct thread_details *inspector__unwind(struct inspector *in,
					       struct thread_snapshot *thread);
const struct stack *inspector__kernel_stack(struct inspector *in,
					    const struct thread_snapshot *thread);

#endif
