/* SPDX-License-Identifier: GPL-2.0 */
/* The iterator that makes the states of threads that are older than the trace, and reports states.
 */
#ifndef PERF_LOCKS_BPF_SKEL_PRESENT_BPF_H
#define PERF_LOCKS_BPF_SKEL_PRESENT_BPF_H

#include "bpf_skel/common/arrival.bpf.h"
#include "bpf_skel/threads/sleep.bpf.h"
#include "bpf_skel/threads/state.bpf.h"

/* While the reader has the iterator make the states of the threads that exist already. */
volatile bool is_seeding;
/* While it asks for some of the target's threads alone. */
volatile __u32 selection;
/* If not 0, those states go back as far as the scheduler's own notes do, up to this time. */
volatile __u64 seeds_from;

/* Since when the task has been as it is now, as far as that is known and wanted. */
static __always_inline __u64 seed_time(struct task_struct *task, __u32 state)
{
	__u64 now = bpf_ktime_get_ns(), since;

	if (!seeds_from)
		return now;
	if (is_on_cpu(task))
		since = arrival_time(address_of(task));
	else
		since = state ? last_ran(task) : queued_time(address_of(task));
	if (!since || since > now)
		return now;
	return since > seeds_from ? since : seeds_from;
}

static __always_inline void seed(struct task_struct *task)
{
	__u32 state = task->__state;
	__u64 since = seed_time(task, state);
	struct thread_state *t = state & TASK_DEAD ? NULL : new_state(task, since);

	if (!t || is_on_cpu(task))
		return;
	t->switches = task->nvcsw + task->nivcsw;
	t->cycle.activity = ACTIVITY_RUNNABLE;
	t->cycle.call = -1;
	t->cycle.flags = CYCLE_IS_CHOSEN;
	t->cycle.left = since;
	if (state) {
		classify_sleep(t, task, state,
			       seeds_from && since > seeds_from ? SEEN_LATE : SEEN_NEVER);
		return;
	}
	t->cycle.woken = since;
	/* A throttle that is under way is added to the sums only at its end. */
	if (t->has_quota)
		look_at_quotas(t, address_of(task), false);
}

SEC("iter/task")
int report_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread_state *t;
	struct {
		struct user_registers regs;
		__u64 on_cpu_since;
		__u32 kernel_id, has_locked_memory;
	} rest = {};

	if (task && is_seeding)
		seed(task);
	if (!task || is_seeding)
		return 0;
	t = state_of(task) ?: &no_state;
	if (selection != SELECT_ALL && (!t->is_target || !t->cycle.left))
		return 0;
	if (selection == SELECT_UNCHOSEN && (t->cycle.user_stack || !t->is_followed ||
					     (t->cycle.flags & CYCLE_IS_CHOSEN) || !task->__state))
		return 0;
	if (t->cycle.left && t->switches == task->nvcsw + task->nivcsw && !is_on_cpu(task)) {
		if (task->__state && !t->cycle.kernel_stack)
			describe_sleep(t, task, LONG_SLEEP_NS, FOR_READER);
		if (task->mm)
			rest.regs = registers_in_kernel(user_regs(task));
	}
	if (is_on_cpu(task))
		rest.on_cpu_since = arrival_time(address_of(task)) ?: bpf_ktime_get_ns();
	rest.kernel_id = task->pid;
	rest.has_locked_memory = has_locked_memory(task);
	bpf_seq_write(ctx->meta->seq, t, sizeof(*t));
	bpf_seq_write(ctx->meta->seq, &rest, sizeof(rest));
	return 0;
}

#endif
