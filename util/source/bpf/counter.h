/* SPDX-License-Identifier: GPL-2.0 */
/* The user-space half of target.bpf.h, count.bpf.h and waits.bpf.h, for every live source. */
#ifndef PERF_LOCKS_SOURCE_BPF_COUNTER_H
#define PERF_LOCKS_SOURCE_BPF_COUNTER_H

#include "source/source.h"

#include <bpf/libbpf.h>

struct counter;

struct counter_ops {
	const char *job; /* for messages: "trace kernel locks" */
	u32 features;	 /* bits of enum feature that may explain a failure to load */
	/* Names the words of a stored stack. False if it has no known caller. */
	bool (*name_stack)(struct counter *counter, const u64 *words, size_t nr,
			   const struct stack **stack);
	/* Fills the source, type and lock name of a row's key. False leaves the entry out. */
	bool (*describe)(struct counter *counter, const struct contention_key *key,
			 struct row_key *row);
};

struct counter {
	/* Set by the source, through COUNTER_INIT(). */
	const struct counter_ops *ops;
	struct bpf_object *object;
	struct trace_config *cfg;
	volatile u32 *tracing, *epoch;

	u32 dims;
	u64 stop_time;
	bool ends_missing; /* see struct flush_args */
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

/* Sets the filters and sizes the maps. The source may change cfg between this and the load. */
int counter__configure(struct counter *counter, const struct trace_opts *opts,
		       const struct evlist *evlist);
int counter__load(struct counter *counter, struct bpf_object_skeleton *skeleton,
		  const struct evlist *evlist);
/* Keeps a link until the release. For NULL it says that @what could not be attached, by errno. */
int counter__keep_link(struct counter *counter, struct bpf_link *link, const char *what);
int counter__attach(struct counter *counter, const struct bpf_program *program);
void counter__start(struct counter *counter);
void counter__stop(struct counter *counter);
int counter__read(struct counter *counter, struct profile *into);
/* Detaches. The skeleton is still the source's to destroy. */
void counter__release(struct counter *counter);

/* How many open waits turned out to have ended unseen. */
u64 counter__stale(const struct counter *counter);
/* Adds to the profile what a running total of losses has grown by. */
void counter__report_loss(struct counter *counter, enum loss loss, u64 total, struct profile *into);
/* How often the kernel skipped the program because it was already running. */
u64 program__misses(const struct bpf_program *program);
/* The value of an environment variable that tests set, or 0. */
u64 test_setting(const char *name);

#endif
