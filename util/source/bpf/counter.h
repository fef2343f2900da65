/* SPDX-License-Identifier: GPL-2.0 */
/* The user-space half of target.bpf.h, count.bpf.h and waits.bpf.h, for every live source. */
#ifndef PERF_LOCKS_SOURCE_BPF_COUNTER_H
#define PERF_LOCKS_SOURCE_BPF_COUNTER_H

#include "source/source.h"

#include <bpf/libbpf.h>

struct counter;

struct named_stack {
	const struct stack *stack;
	bool has_caller;
	bool is_all_locking; /* a runtime's own thread, or a call that was made as a jump */
	int kind;	     /* the source's own: what the locking code on top of it is for */
};

struct counter_ops {
	const char *job; /* for messages: "trace kernel locks" */
	u32 features;	 /* bits of enum feature that may explain a failure to load */
	/* Names the words of a stored stack. */
	struct named_stack (*name_stack)(struct counter *counter, const u64 *words, size_t nr);
	/*
	 * Adds the source, type and lock name to a row. False leaves the entry out; with no type,
	 * it is lost.
	 */
	bool (*describe)(struct counter *counter, const struct contention_key *key,
			 const struct named_stack *stack, struct row *row);
	/* Optional: called before entries are described, so that the source can catch up. */
	void (*catch_up)(struct counter *counter);
	/* Optional: the name of a lock that is not in the key. */
	const char *(*name_lock)(struct counter *counter, u64 addr);
};

struct counter {
	/* Set by the source, through COUNTER_INIT(). */
	const struct counter_ops *ops;
	struct bpf_object *object;
	struct trace_config *cfg;
	volatile u32 *tracing, *epoch;

	/* Optional: each time that the kernel skips one of these, a wait is lost. */
	const struct bpf_program *begin_probe, *end_probe;

	u32 capture;
	u64 stop_time;
	u64 misses_before[2], test_skips;
	u64 unmatched, probe_hits, probe_ns; /* reported so far */
	VEC(struct bpf_link *) links;
	volatile struct cpu_state *cpus;
	int nr_cpus;
	struct map stacks;    /* those that we have named, by id */
	size_t stored_stacks; /* new ones since the kernel's map was last cleared */
	struct losses reported;
};

/* libbpf maps the loaded globals over the addresses of the opened ones, so these pointers last. */
#define COUNTER_INIT(counter_ops, skel)                                        \
	((struct counter){ .ops = (counter_ops),                               \
			   .object = (skel)->obj,                              \
			   .cfg = (struct trace_config *)&(skel)->rodata->cfg, \
			   .tracing = &(skel)->bss->tracing,                   \
			   .epoch = &(skel)->bss->epoch })

/*
 * Sets the filters and sizes the maps. The source may set long_key and a least max_stack before,
 * and the rest after.
 */
int counter__configure(struct counter *counter, const struct trace_opts *opts,
		       const struct evlist *evlist);
int counter__load(struct counter *counter, struct bpf_object_skeleton *skeleton,
		  const struct evlist *evlist);
/* Keeps a link until the release. For NULL it says that @what could not be attached, by errno. */
int counter__keep_link(struct counter *counter, struct bpf_link *link, const char *what);
/* Does nothing for a program that was not loaded. */
int counter__attach(struct counter *counter, const struct bpf_program *program);
struct bpf_program *counter__program(const struct counter *counter, const char *name);
struct bpf_map *counter__map(const struct counter *counter, const char *name);
int counter__map_fd(const struct counter *counter, const char *name);
/* Of a key of lock_stat. */
size_t counter__key_size(const struct counter *counter);
void counter__start(struct counter *counter);
void counter__stop(struct counter *counter);
int counter__read(struct counter *counter, struct profile *into);
/* Detaches. The skeleton is still the source's to destroy. */
void counter__release(struct counter *counter);

/* The stack of that id; all zeros if it was lost. */
struct named_stack counter__stack(struct counter *counter, u64 id);
/* Names a stack that did not come by way of the kernel's map. */
void counter__add_stack(struct counter *counter, u64 id, const u64 *words, size_t nr);
/* Fills all of a row but its figures. False if it is to be left out. */
bool counter__describe(struct counter *counter, const struct contention_key *key,
		       const struct task_name *task, struct row *row);
/* The sum over all CPUs of a member of struct cpu_state. */
#define counter__sum(counter, member) counter__sum_at(counter, offsetof(struct cpu_state, member))
u64 counter__sum_at(const struct counter *counter, size_t offset);
/* Adds to the profile what a running total of losses has grown by. */
void counter__report_loss(struct counter *counter, enum loss loss, u64 total, struct profile *into);
/*
 * Adds what the probes that time holds have cost; each hit took @entry_ns more than they measured.
 */
void counter__report_cost(struct counter *counter, u64 entry_ns, struct profile *into);
/* Runs a raw_tp program once: on @cpu, or here for -1. Only for -1 does it say why it fails. */
int program__run(const struct bpf_program *program, int cpu);
/* How often the kernel skipped the program because it was already running. */
u64 program__misses(const struct bpf_program *program);
/* The value of an environment variable that tests set, or 0. */
u64 test_setting(const char *name);

#endif
