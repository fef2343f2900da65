/* SPDX-License-Identifier: GPL-2.0 */
/* Names what the BPF objects for kernel locks have counted. */
#ifndef PERF_LOCKS_LOCKS_KERNEL_DESCRIBE_H
#define PERF_LOCKS_LOCKS_KERNEL_DESCRIBE_H

#include "bpf_skel/kernel/kernel_data.h"
#include "capture/bpf/lock_contention.h"

struct kernel_names {
	const struct trace_opts *opts;
	struct kernel_symbols *symbols;
	struct btf *btf; /* with -l or -L */
	struct naming_config config;
	u64_vec run_queues;
	const struct btf_type *run_queue, *types[NR_REACHABLE];
	struct map in_run_queue; /* names, by offset */
	struct map places;	 /* to struct place_names */
};

struct kernel_counter {
	struct lock_contention con;
	struct kernel_names *names;
};

/* All but the symbols, which the source opens itself. */
int kernel_names__init(struct kernel_names *names, const struct trace_opts *opts);
void kernel_names__release(struct kernel_names *names);
/* After LOCK_CONTENTION_INIT(), and before lock_contention_prepare(). */
void kernel_counter__configure(struct kernel_counter *kc, struct kernel_names *names,
			       struct naming_config *config);

/* Names the lock at the row's address. True if any other in such a place has that name too. */
bool kernel_names__name_lock(struct kernel_names *names, int caches_fd, u32 type,
			     const struct lock_place *place, struct row_key *row);
/* What keeps such a lock taken where no thread does; else CAUSE_UNKNOWN. */
enum cause_kind kernel__cause(u32 type, u64 label);
/* The bits of enum silent_bit that a trace wants. To wait for I/O is no contention. */
u32 kernel__silent_waits(const struct trace_opts *opts);

/* For struct contention_ops. */
struct named_stack kernel_counter__name_stack(struct lock_contention *con, const u64 *words,
					      size_t nr);
bool kernel_counter__describe(struct lock_contention *con, const struct contention_key *key,
			      const struct named_stack *stack, struct row *row);
const char *kernel_counter__name_lock(struct lock_contention *con, u64 addr);
/*
 * After a tracer has ended, workers free its maps and queue for grace periods. That holds nobody
 * up, so it is left out wherever a cause or a hang is looked for.
 */
bool kernel__is_clean_up(const struct trace_opts *opts, const struct stack *stack);

#endif
