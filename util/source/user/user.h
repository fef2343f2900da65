/* SPDX-License-Identifier: GPL-2.0 */
/* The user-space half of bpf_skel/user/: what the sources for user programs share. */
#ifndef PERF_LOCKS_SOURCE_USER_USER_H
#define PERF_LOCKS_SOURCE_USER_USER_H

#include "source/bpf/lock_contention.h"
#include "source/user/uprobes.h"
#include "symbol/user_stack.h"

struct user_source;

struct user_ops {
	/* Optional: see struct user_namer. */
	const char *(*entry_point)(const struct mapped_file *file, u64 addr);
	/* Optional: lets a walk in the kernel stop at the caller. */
	bool (*is_internal)(const struct user_frame *frame);
	/* The index of the caller, or @nr. */
	size_t (*find_caller)(const struct user_frame *const *frames, size_t nr, int *kind);
	bool (*is_locking)(const char *function);
	/* Gets the records of kinds USER_PROCESS and USER_TEXT. */
	void (*on_record)(struct user_source *user, const struct user_record *record);
	/* Optional: called for each stack sample's process. */
	void (*on_process)(struct user_source *user, struct process *process);
};

struct user_source {
	struct source source;
	struct lock_contention con;
	const struct user_ops *ops;
	const struct trace_opts *opts;
	struct processes processes;
	struct user_namer namer;
	struct uprobes uprobes;
	struct ring_buffer *ring;
	struct map chunks; /* of stacks, by the id of their sample */
	u64 consume_until;
	/* Set by the source, through USER_SOURCE_INIT(). */
	volatile u64 *nr_unloaders;
	volatile bool *missed_unloads;
	u64 swept_unloaders;
	struct profile remarks; /* only its notes, which every report gets */
};

#define USER_SOURCE_INIT(user, source_ops, skel)                       \
	do {                                                           \
		(user)->con = LOCK_CONTENTION_INIT(source_ops, skel);  \
		(user)->nr_unloaders = &(skel)->bss->nr_unloaders;     \
		(user)->missed_unloads = &(skel)->bss->missed_unloads; \
	} while (0)

static inline struct user_source *user_source__of(struct source *src)
{
	return container_of(src, struct user_source, source);
}

/* Before anything else: fails if this machine cannot trace user programs. */
int user_source__init(struct user_source *user, const struct user_ops *ops,
		      const struct trace_opts *opts, const char *job);
/* After USER_SOURCE_INIT(). @least_depth is how many frames a walk needs to find the caller. */
int user_source__prepare(struct user_source *user, const struct evlist *evlist, u32 least_depth);
void user_source__release(struct user_source *user);

/* For struct contention_ops. */
struct named_stack user_source__name_stack(struct lock_contention *con, const u64 *words,
					   size_t nr);
void user_source__catch_up(struct lock_contention *con);

/* For struct source_ops. */
void user_source__start(struct source *src, struct window *window);
void user_source__poll(struct source *src);
int user_source__read(struct source *src, struct profile *into);
void user_source__stop(struct source *src);

#endif
