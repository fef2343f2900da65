/* SPDX-License-Identifier: GPL-2.0 */
/* Records the cycle of a thread that is not skipped: see util/event/cycle.h. */
#ifndef PERF_LOCKS_BPF_SKEL_CYCLE_BPF_H
#define PERF_LOCKS_BPF_SKEL_CYCLE_BPF_H

#include "bpf_skel/common/task.bpf.h"
#include "bpf_skel/sched/sleep.bpf.h"
#include "bpf_skel/sched/state.bpf.h"

/* A wake-up may overtake the switch that it ends. */
#define EARLY_WAKE_NS 20000
/* A waiter that was woken may well have got its lock. One that has timed out may spin first. */
#define RETRY_AFTER_WAKE_NS 50000
#define RETRY_AFTER_TIMEOUT_NS LONGEST_RETRY_NS
/* Retries after shorter sleeps are not followed, since they would cost as every switch does. */
#define SHORTEST_RETRIED_SLEEP_NS 500000
/* A condition variable has two words to sleep on. */
#define SAME_LOCK_BYTES 8

static __always_inline void send_cycle(const struct thread_state *t)
{
	__u64 position;
	struct stream_record *record =
		claim_record(STREAM_CYCLE, t->cycle.task.tid, t->cycle.end, &position);

	if (!record)
		return;
	bpf_probe_read_kernel(&record->cycle, sizeof(record->cycle), &t->cycle);
	record->cycle.flags |= t->is_target ? CYCLE_IS_OF_TARGET : 0;
	stream_publish(record, position);
}

/* Sends a cycle that is only a run, from the thread's arrival until then. */
__noinline int send_run(struct thread_state *t, __u64 until)
{
	if (!t)
		return 0;
	until = until > t->cycle.arrived ? until : t->cycle.arrived;
	account(t, ACTIVITY_RUNNING, until - t->cycle.arrived, t->cycle.gap);
	t->cycle.activity = ACTIVITY_RUNNABLE;
	t->cycle.left = t->cycle.woken = t->cycle.end = until;
	send_cycle(t);
	clear_cycle(t, until);
	return 0;
}

static __always_inline void note_run(const struct cycle_record *cycle, __u64 until)
{
	struct cpu_notes *notes = per_cpu(&cpu_notes);
	__u64 ns = until - cycle->arrived;

	if (notes && ns + (until - notes->run_end) / 2 >= notes->run_ns) {
		notes->runner = cycle->task;
		notes->run_ns = ns;
		notes->run_end = until;
	}
}

/* @last is the task that had this CPU just now, if not 0. */
static __always_inline void name_rival(struct cycle_record *cycle, __u64 last)
{
	struct cpu_notes *notes = per_cpu(&cpu_notes);

	if (notes && notes->run_end > cycle->woken && notes->runner.tid != cycle->task.tid)
		cycle->rival = notes->runner;
	else
		name_task(&cycle->rival, last);
}

static __always_inline __u32 retry_limit(const struct thread_state *t)
{
	const struct cycle_record *cycle = &t->cycle;

	if (!is_marked(t->id, MARK_IN_WAIT) ||
	    cycle->woken - cycle->left < SHORTEST_RETRIED_SLEEP_NS)
		return 0;
	return cycle->flags & CYCLE_TIMED_OUT ? RETRY_AFTER_TIMEOUT_NS : RETRY_AFTER_WAKE_NS;
}

/* The thread has a CPU again. The task at @rival had it before, if not 0. */
__noinline int end_cycle(struct thread_state *t, __u64 rival, __u64 now)
{
	struct cycle_record *cycle;

	if (!t)
		return 0;
	cycle = &t->cycle;
	now = now > cycle->left ? now : cycle->left;
	if (cycle->woken + EARLY_WAKE_NS < cycle->left || cycle->woken > now)
		cycle->woken = now;
	else if (cycle->woken < cycle->left)
		cycle->woken = cycle->left;
	cycle->end = now;
	/* Only the part that a look has met stands for others. */
	if (cycle->woken > cycle->left)
		account(t, cycle->activity, cycle->woken - cycle->left, cycle->gap);
	account(t, ACTIVITY_RUNNABLE, now - cycle->woken,
		cycle->woken > cycle->left ? 0 : cycle->gap);
	name_rival(cycle, rival);
	if (t->throttled_before[0])
		look_at_quotas(t, t->task, true);
	send_cycle(t);
	t->retry_ns = retry_limit(t);
	clear_cycle(t, now);
	__sync_fetch_and_add(&nr_arrivals[t->id % ARRIVAL_COUNTERS], 1);
	return 0;
}

/* Whether the current thread, which was in a wait a moment ago, goes back to sleep in it. */
static __always_inline bool is_retry(const struct thread_state *t, const struct pt_regs *regs,
				     __u32 state, __u64 now)
{
	return (state & TASK_INTERRUPTIBLE) && now - t->cycle.arrived < t->retry_ns &&
	       regs_sp(regs) == t->sleep_sp &&
	       syscall_arg(regs, 0) - t->sleep_arg + SAME_LOCK_BYTES <= 2 * SAME_LOCK_BYTES;
}

/* The thread left its CPU at that time. @state is 0 if it could have gone on. */
static __always_inline void open_cycle(struct thread_state *t, const struct pt_regs *regs,
				       __u32 state, __u64 left, enum seen seen)
{
	t->cycle.activity = ACTIVITY_RUNNABLE;
	t->cycle.call = -1;
	t->cycle.left = left;
	t->sleep_sp = regs_sp(regs);
	t->sleep_arg = syscall_arg(regs, 0);
	t->was_reported = false;
	if (state) {
		classify_sleep(t, regs, state, seen);
		return;
	}
	t->cycle.woken = left;
	/* A throttle that is under way is added to the sums only at its end. */
	if (t->has_quota)
		look_at_quotas(t, t->task, false);
}

#endif
