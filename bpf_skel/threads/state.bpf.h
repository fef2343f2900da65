/* SPDX-License-Identifier: GPL-2.0 */
/* The state that each thread has: who it is, whether it is traced, and its open cycle. */
#ifndef PERF_LOCKS_BPF_SKEL_STATE_BPF_H
#define PERF_LOCKS_BPF_SKEL_STATE_BPF_H

#include "bpf_skel/common/stream.bpf.h"
#include "bpf_skel/threads/choice.bpf.h"
#include "bpf_skel/threads/quota.bpf.h"

/* With -a or -G, the target is too large for all of it to be followed. */
const volatile bool follows_target = false;

/* How many processes the reader has begun to follow. */
volatile __u32 nr_followed;

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct thread_state);
} thread_states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct activity_totals);
} totals SEC(".maps");

/* Never written: the value of a new entry. */
struct thread_state no_state;

static __always_inline void *per_cpu(void *map)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

static __always_inline struct thread_state *state_of(struct task_struct *task)
{
	__u32 id = task->pid;

	return bpf_map_lookup_elem(&thread_states, &id);
}

static __always_inline void name_thread(struct task_name *name, struct task_struct *task)
{
	name->pid = pid_of(task);
	name->tid = stream_id(task);
	bpf_core_read(name->comm, COMM_LEN, &task->comm);
}

static __always_inline bool wants_stacks(struct task_struct *task, bool is_target)
{
	return (follows_target && is_target) || is_followed(task);
}

/* It changes with each period, and whenever one more process is followed. */
static __always_inline __u32 identity_epoch(__u64 now)
{
	return (now >> CHOICE_PERIOD_SHIFT) + nr_followed;
}

/*
 * A task can be renamed, moved into the target, or named as a holder at any time. So this is done
 * after each cycle that was sent, and once in an epoch.
 */
static __always_inline void update_identity(struct thread_state *t, struct task_struct *task,
					    __u64 now)
{
	bool is_target = passes_task_filter(task) && (!cfg.nr_cgroups || in_target_cgroup(task));
	struct activity_totals *sums = is_target && !t->is_target ? per_cpu(&totals) : NULL;

	if (sums)
		__sync_fetch_and_add(&sums->nr_threads, 1);
	t->is_target = is_target;
	t->has_quota = has_quota(task);
	t->looked_up = identity_epoch(now);
	t->is_followed = wants_stacks(task, is_target);
	/* At the very end, a task has no id left in our namespace. */
	if (!t->cycle.task.tid || tid_of(task))
		name_thread(&t->cycle.task, task);
}

/* NULL if it has one already. */
static __always_inline struct thread_state *new_state(struct task_struct *task, __u64 now)
{
	__u32 id = task->pid;
	struct thread_state *t;

	if (bpf_map_update_elem(&thread_states, &id, &no_state, BPF_NOEXIST))
		return NULL;
	t = state_of(task);
	if (t) {
		t->cycle.since = t->cycle.arrived = now;
		update_identity(t, task, now);
	}
	return t;
}

__noinline int account(const struct thread_state *t, __u32 activity, __u64 from, __u64 until)
{
	struct activity_totals *sums = t && t->is_target ? per_cpu(&totals) : NULL;

	if (sums && activity < NR_ACTIVITIES && until > from)
		sums->time_in[activity] += until - from;
	return 0;
}

#endif
