/* SPDX-License-Identifier: GPL-2.0 */
/* The user-space half of bpf_skel/user/: what the sources for user programs share. */
#ifndef PERF_LOCKS_CAPTURE_USER_USER_H
#define PERF_LOCKS_CAPTURE_USER_USER_H

#include "capture/user/unwinder.h"
#include "capture/user/uprobes.h"

struct user_source;

struct user_ops {
	const struct locking_code *locking;
	/* Gets the records of kinds USER_PROCESS, USER_TEXT and USER_WAKE_UP. */
	void (*on_record)(struct user_source *user, const struct user_record *record);
	/* Optional: called for each stack sample's process. */
	void (*on_process)(struct user_source *user, struct process *process);
	/* It needs a virtual machine's frames from the first wait on. */
	bool reads_machines;
};

struct user_source {
	struct source source;
	struct lock_contention con;
	const struct user_ops *ops;
	const struct trace_opts *opts;
	struct unwinder *unwinder;
	struct unwinder_client client;
	struct processes *processes; /* the unwinder's */
	struct uprobes uprobes;
	struct profile remarks; /* only its notes, which every report gets */
};

static inline struct user_source *user_source__of(struct source *src)
{
	return container_of(src, struct user_source, source);
}

/* Before anything else: fails if this machine cannot trace user programs. */
int user_source__init(struct user_source *user, const struct user_ops *ops,
		      const struct trace_opts *opts, struct source_context *context,
		      const char *job);
/* After LOCK_CONTENTION_INIT(). @least_depth is how many frames a walk needs to find the caller. */
int user_source__prepare(struct user_source *user, const struct evlist *evlist, u32 least_depth);
/* Waits for the load, and attaches the probes that all such sources have. */
int user_source__attach(struct user_source *user, const struct evlist *evlist);
void user_source__release(struct user_source *user);
/* The file that the command will run; NULL if there is none, or it is no ELF file. */
struct mapped_file *user_source__open_command(struct user_source *user,
					      const struct workload *command);

/* For struct contention_ops. */
struct named_stack user_source__name_stack(struct lock_contention *con, const u64 *words,
					   size_t nr);
void user_source__catch_up(struct lock_contention *con);

/* For struct source_ops. */
void user_source__start(struct source *src, struct window *window);
void user_source__poll(struct source *src);
int user_source__read(struct source *src, struct profile *into);
void user_source__look_at(struct source *src, u32 id, struct present *present);
bool user_source__hand_over(struct source *src);
void user_source__stop(struct source *src);

#endif
