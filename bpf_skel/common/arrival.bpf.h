/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes up for a switch that no probe was told of.
 *
 * Some kernels run no tracing program while certain tasks are current, and count no miss. A thread
 * that takes the CPU from such a task would seem to sleep on. But a CPU's switches form a chain,
 * so the gap shows when that thread leaves, and the scheduler has noted when it came.
 */
#ifndef PERF_LOCKS_BPF_SKEL_ARRIVAL_BPF_H
#define PERF_LOCKS_BPF_SKEL_ARRIVAL_BPF_H

#include "bpf_skel/common/kernel_types.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} last_arrivals SEC(".maps");

/* Call it once for each switch. */
static __always_inline bool arrived_unseen(struct task_struct *prev, struct task_struct *next)
{
	__u32 zero = 0, *last = bpf_map_lookup_elem(&last_arrivals, &zero), expected;

	if (!last)
		return false;
	expected = *last;
	*last = next->pid;
	return expected != (__u32)prev->pid;
}

/* When the task at @address, which is on a CPU, got there; 0 if this kernel does not note that. */
__noinline __u64 arrival_time(__u64 address)
{
	struct task_struct *task = (void *)address;

	if (!bpf_core_field_exists(task->sched_info) || !bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	/* The scheduler has a clock of its own. */
	return bpf_ktime_get_ns() - (BPF_CORE_READ(task, se.cfs_rq, rq, clock) -
				     BPF_CORE_READ(task, sched_info.last_arrival));
}

/* By how much the times below may be late, since a run queue's clock is not always up to date. */
#define CLOCK_ERROR_NS 100000

/* That time of the scheduler's, on our clock; 0 for 0. Another CPU's may stand still, but not ours.
 */
__noinline __u64 from_sched_clock(__u64 then)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u64 now = bpf_ktime_get_ns(), age;

	if (!then || !bpf_core_field_exists(current->se.cfs_rq))
		return 0;
	age = BPF_CORE_READ(current, se.cfs_rq, rq, clock) - then;
	return age < now ? now - age : now;
}

/* These three take a task that is known only by its address, and give 0 if the kernel has no note.
 */
static __always_inline __u64 last_arrived(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) ?
		       from_sched_clock(BPF_CORE_READ(task, sched_info.last_arrival)) :
		       0;
}

static __always_inline __u64 last_queued(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) ?
		       from_sched_clock(BPF_CORE_READ(task, sched_info.last_queued)) :
		       0;
}

/*
 * The scheduler notes when a task last ran, by a clock of its CPU that leaves out interrupts and
 * stolen time. By that note a sleep seems too short, by all that the CPU has lost since. The last
 * run's beginning is noted by a clock that loses nothing, so that plus the run's length is off only
 * by what was lost during the run. It is not taken if it would double the sleep, since the length
 * is counted anew when a running task is reniced or changes its cgroup. Nor for a sleep that is
 * younger than the reader, which has lost little, and must not seem to be older than the trace.
 *
 * A sleeper may stay on its run queue for a while, and loses that note if it is moved to another.
 * It had rivals there, so its last run was short, and that run's beginning will do.
 */
static __always_inline __u64 last_ran(struct task_struct *task)
{
	struct task_struct *reader = (void *)bpf_get_current_task();
	__u64 then = BPF_CORE_READ(task, se.exec_start);
	__u64 arrived = last_arrived(task), earliest, latest;
	struct rq *rq;

	if (!then || !bpf_core_field_exists(task->se.cfs_rq))
		return arrived;
	rq = BPF_CORE_READ(task, se.cfs_rq, rq);
	latest = from_sched_clock(then + BPF_CORE_READ(rq, clock) - BPF_CORE_READ(rq, clock_task));
	earliest = arrived + BPF_CORE_READ(task, se.sum_exec_runtime) -
		   BPF_CORE_READ(task, se.prev_sum_exec_runtime);
	if (!arrived || latest - earliest >= bpf_ktime_get_ns() - latest)
		return latest;
	return latest < BPF_CORE_READ(reader, group_leader, start_time) ? earliest : latest;
}

#endif
