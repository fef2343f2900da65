/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reader's half of bpf_skel/user/unwind.bpf.h: unwinds the copies of stacks, gives the kernel
 * their rules, and names them.
 *
 * Several BPF objects of one trace walk the stacks of the same programs. They share their maps and
 * this reader, so that a file is read once and a rule is learned once.
 */
#ifndef PERF_LOCKS_CAPTURE_USER_UNWINDER_H
#define PERF_LOCKS_CAPTURE_USER_UNWINDER_H

#include "base/pacer.h"
#include "capture/bpf/lock_contention.h"
#include "capture/ends.h"
#include "capture/pools.h"
#include "runtime/turns.h"
#include "runtime/vm.h"

/* A BPF object that walks user stacks. */
struct unwinder_client {
	struct lock_contention *con;
	/* Gets the records that are not about stacks, if the object sends any. */
	void (*on_record)(struct unwinder_client *client, const struct user_record *record);
	/* Optional: called for each copied stack's process. */
	void (*on_process)(struct unwinder_client *client, struct process *process);
};

/* Is shown the process of each stack that is copied, by any client. */
struct unwinder_observer {
	void (*on_process)(struct unwinder_observer *observer, const struct unwinder_client *client,
			   const struct process *process);
};

struct called_stack {
	struct process *process;
	const struct user_frame *const *frames;
	const u64 *ips;
	size_t nr, caller;
};

/* Tells the frames on top of a stack from the program's own. */
struct locking_code {
	/* The index of the caller, or @nr. */
	size_t (*find_caller)(const struct user_frame *const *frames, size_t nr, int *kind);
	bool (*is_locking)(const struct user_frame *frame);
	/* Optional: adds what else the frames say. */
	void (*judge)(const struct called_stack *stack, struct named_stack *named);
};

/* That of the table of runtimes. Its kinds are enum primitive. */
extern const struct locking_code runtime_locking_code;

enum unwinder_map {
	MAP_RULES,
	MAP_RULE_CACHES,
	MAP_RECORDS,
	MAP_UNLOADS,
	MAP_CODE_PAGES,
	MAP_STATE,
	MAP_FOLLOWED,
	MAP_VMS,
	MAP_VM_THREADS,
	NR_UNWINDER_MAPS,
};

struct unwinder {
	const struct trace_opts *opts;
	struct processes processes;
	struct user_namer namer;
	struct unwinder_client *clients[MAX_UNWINDER_CLIENTS]; /* by their numbers, from 1 */
	struct unwinder_client *mapping_prober;		       /* whose on_new_mapping serves all */
	struct unwinder_observer *observer;		       /* may be NULL */
	/* These are set once the first client has joined. */
	int fds[NR_UNWINDER_MAPS];
	struct ring_buffer *ring;
	const volatile u64 *ring_positions; /* a page for ours, and then one for the writers' */
	struct unwinder_state *state;
	u64 *followed;

	struct map chunks;	    /* of stacks, by the id of their sample */
	struct map named;	    /* of the copies in one batch, by their words and client */
	struct task_cache readings; /* of the stacks that were read from outside: see sleeper.c */
	struct turns turns;
	struct pools pools;
	struct ends ends; /* whoever has loaded its program releases it */
	bool needs_looks; /* it has met a wait whose holders no probe can tell */
	u64 consume_until, swept_unloaders;
	struct profile remarks; /* only its notes, which every report gets */

	/* See machines.h. */
	struct vms vms;
	bool has_met_target;
	bool has_met_polling_vm; /* see vm_parks_in_poll() */
	u32 command;		 /* while it may yet turn out to be a machine */
	u64 command_since, command_due;
	struct pacer owners;
};

/* The trace's unwinder, which the first call makes. */
struct unwinder *unwinder__of(struct source_context *context, const struct trace_opts *opts);
void unwinder__set_rule(struct unwinder *u, struct space_address key, struct unwind_rule rule);
void unwinder__free(struct unwinder *u);

/* Before lock_contention_prepare(), after it, and at the finish. The last takes NULL too. */
int unwinder__join(struct unwinder *u, struct unwinder_client *client);
int unwinder__attach(struct unwinder *u, struct unwinder_client *client, struct source *source);
void unwinder__leave(struct unwinder *u, struct unwinder_client *client);

/* Takes what has come, for a short while at most. */
void unwinder__poll(struct unwinder *u);
/* Takes all that has come, so that every stack id that was handed out so far is known. */
void unwinder__catch_up(struct unwinder *u);
/* Adds its notes, and forgets what has ended. */
void unwinder__report(struct unwinder *u, struct profile *into);

/* @words are those of a stored stack: the space, and then the addresses. */
struct named_stack unwinder__name_stack(struct unwinder *u, const struct locking_code *locking,
					const u64 *words, size_t nr);
/* The same of its frames. It finds the caller itself. */
struct named_stack unwinder__name_frames(struct unwinder *u, const struct locking_code *locking,
					 struct called_stack stack);
/* Whether the word of a stack is in a file, or in what the process's virtual machine has made. */
bool process__knows_code_at(const struct process *process, u64 ip);
/* Has the observer see a process whose stack was read from outside. */
void unwinder__show(struct unwinder *u, const struct unwinder_client *client,
		    const struct process *process);
/* From now on, the threads of that process get user stacks wherever the target is. */
void unwinder__follow(struct unwinder *u, u32 pid);
bool unwinder__follows(const struct unwinder *u, u32 pid);

#endif
