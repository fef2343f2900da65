/* SPDX-License-Identifier: GPL-2.0 */
/* The state that each thread has: who it is, whether it is traced, and its open cycle. */
#ifndef PERF_LOCKS_BPF_SKEL_STATE_BPF_H
#define PERF_LOCKS_BPF_SKEL_STATE_BPF_H

#include "bpf_skel/common/marks.bpf.h"
#include "bpf_skel/common/stream.bpf.h"
#include "bpf_skel/sched/quota.bpf.h"
#include "bpf_skel/user/unwind.bpf.h"

/* With -a or -G, the target is too large for all of it to be followed. */
const volatile bool follows_target = false;

/* While switches are few enough: the threads that are followed are never skipped. */
volatile bool records_followed;

/* A bit for each struct thread_marks in which MARK_CHANGED may be set. */
__u64 changed_groups[NR_MARK_GROUPS / 64] __attribute__((aligned(64)));
/* By the threads' ids, so that the reader can tell whether one has run since a look. */
__u32 nr_arrivals[ARRIVAL_COUNTERS];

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
	__type(value, struct sched_totals);
} totals SEC(".maps");

/* What one probe leaves for the next on its CPU. */
struct cpu_notes {
	__u64 timed_out; /* the task whose timer is expiring */
	__u64 fault_address, fault_ip;
	__u32 faulter;
	__u32 debt, skipped; /* of the sampler: see weigh_tick() */
	/* The longest run of late. The last thread on the CPU may have had only a moment. */
	struct task_name runner;
	__u64 run_ns, run_end;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_notes);
} cpu_notes SEC(".maps");

/* Never written: the value of a new entry. */
struct thread_state no_state;

static __always_inline void *per_cpu(void *map)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

static __always_inline struct stream_record *claim_record(enum stream_kind kind, __u32 id,
							  __u64 time, __u64 *position)
{
	__u64 subject = (__u64)id << 1;

	return stream_has_room(subject, time, WORTH_MUCH) ? stream_claim(kind, subject, position) :
							    NULL;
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

static __always_inline bool keeps_recording(const struct thread_state *t)
{
	return records_followed && t->is_followed;
}

/* A task can be renamed, moved into the target, or named as a holder at any time. */
static __always_inline void update_identity(struct thread_state *t, struct task_struct *task)
{
	bool is_target = passes_task_filter(task) && (!cfg.nr_cgroups || in_target_cgroup(task));
	struct sched_totals *sums = is_target && !t->is_target ? per_cpu(&totals) : NULL;

	if (sums)
		__sync_fetch_and_add(&sums->nr_threads, 1);
	t->is_target = is_target;
	t->has_quota = has_quota(task);
	t->is_followed = wants_stacks(task, is_target);
	/* At the very end, a task has no id left in our namespace. */
	if (!t->cycle.task.tid || tid_of(task))
		name_thread(&t->cycle.task, task);
}

/* Its thread is not skipped, and runs from that time on. NULL if it has one already. */
static __always_inline struct thread_state *new_state(struct task_struct *task, __u64 now)
{
	__u32 id = task->pid;
	struct thread_state *t;

	if (bpf_map_update_elem(&thread_states, &id, &no_state, BPF_NOEXIST))
		return NULL;
	t = state_of(task);
	if (!t)
		return NULL;
	t->id = id;
	t->task = address_of(task);
	t->regs = address_of(user_regs(task));
	t->switches = task->nvcsw + task->nivcsw;
	t->cycle.since = t->cycle.arrived = now;
	update_identity(t, task);
	set_mark(id, MARK_SKIPPED, false);
	return t;
}

static __always_inline void forget_thread(__u32 id)
{
	bpf_map_delete_elem(&thread_states, &id);
	set_mark(id, MARK_SKIPPED, false);
	set_mark(id, MARK_IN_WAIT, false);
	set_mark(id, MARK_IN_KERNEL_WAIT, false);
}

/* The reader takes the group's bit first, so it cannot miss the thread's. */
__noinline int note_change(__u32 id)
{
	__u64 *word = &changed_groups[id / 64 / 64 % (NR_MARK_GROUPS / 64)];

	set_mark(id, MARK_CHANGED, true);
	if (!(*(volatile __u64 *)word >> (id / 64 % 64) & 1))
		set_bit_to(word, id / 64, true);
	return 0;
}

/* The next cycle begins with a run, at that time. */
static __always_inline void clear_cycle(struct thread_state *t, __u64 now)
{
	struct cycle_record *cycle = &t->cycle;

	cycle->left = cycle->woken = cycle->throttled = cycle->gap = 0;
	cycle->user_stack = cycle->kernel_stack = cycle->waker_stack = 0;
	cycle->object = cycle->cgroup = 0;
	cycle->waker.tid = cycle->rival.tid = cycle->flags = cycle->outcome = 0;
	t->throttled_before[0] = t->throttled_before[1] = 0;
	cycle->since = cycle->arrived = now;
}

/* Between two cycles: until a look meets the thread, the probes ignore it. */
__noinline int skip_thread(struct thread_state *t)
{
	if (!t)
		return 0;
	t->cycle.arrived = t->retry_ns = 0;
	set_mark(t->id, MARK_IN_WAIT, false);
	set_mark(t->id, MARK_SKIPPED, true);
	return note_change(t->id);
}

/* What a look has met stands for the @gap since the look before, unless it took longer. */
__noinline int account(const struct thread_state *t, __u32 activity, __u64 ns, __u64 gap)
{
	struct sched_totals *sums = t && t->is_target ? per_cpu(&totals) : NULL;

	if (sums && activity < NR_ACTIVITIES)
		__sync_fetch_and_add(&sums->time_in[activity], ns > gap ? ns : gap);
	return 0;
}

#endif
