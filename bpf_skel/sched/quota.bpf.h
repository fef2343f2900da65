/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How much of a wait for a CPU was a CPU quota's doing.
 *
 * No tracepoint tells of throttling, and kernels differ in when it stops a task. But all add up
 * the time for which a group was throttled, at the moment that it ends, and count the periods in
 * which that was so. That tells which group it was, but the sum is over all CPUs. So the time is
 * bounded by the sum of the thread's own run queue; and since that throttle may have begun before
 * the thread was woken, by the end of its period. Whatever it waits after that is plain queueing.
 *
 *   woken           the period ends          arrived
 *     ├──── throttled ─────┼───── queued ──────┤
 *
 * The two nearest groups with a quota are looked at: a container's, and its pod's.
 */
#ifndef PERF_LOCKS_BPF_SKEL_QUOTA_BPF_H
#define PERF_LOCKS_BPF_SKEL_QUOTA_BPF_H

#include "bpf_skel/common/object.bpf.h"
#include "bpf_skel/sched/sched_data.h"

#define NO_QUOTA (~0ULL)
#define MAX_GROUP_DEPTH 8
/* Within a period, a throttle ends this long after another CPU has given back unused time. */
#define SLACK_NS 5000000

/* From @from until the end of the group's @nr-th period since then. */
__noinline __u64 time_of_periods(__u64 address, __u64 from, __u32 nr)
{
	struct task_group *group = (void *)address;
	__u64 period, expires;

	if (!bpf_core_field_exists(group->cfs_bandwidth.quota))
		return 0;
	period = BPF_CORE_READ(group, cfs_bandwidth.period);
	expires = BPF_CORE_READ(group, cfs_bandwidth.period_timer._softexpires);
	if (!nr || !period || expires < from)
		return SLACK_NS;
	return (expires - from) % period + (nr - 1) * period;
}

/* The nearest group with a quota, from the one at @address up; or 0. The root has none. */
__noinline __u64 group_with_quota(__u64 address)
{
	struct task_group *group = (void *)address, *parent;

	if (!bpf_core_field_exists(group->cfs_bandwidth.quota))
		return 0;
	for (int i = 0; i < MAX_GROUP_DEPTH; i++, group = parent) {
		parent = BPF_CORE_READ(group, parent);
		if (!parent)
			break;
		if (BPF_CORE_READ(group, cfs_bandwidth.quota) != NO_QUOTA)
			return (__u64)group;
	}
	return 0;
}

static __always_inline bool has_quota(struct task_struct *task)
{
	struct task_group *group = NULL;

	return bpf_core_field_exists(group->cfs_bandwidth.quota) &&
	       group_with_quota(
		       (__u64)BPF_CORE_READ((struct task_struct___more *)task, sched_task_group));
}

__noinline __u64 time_throttled(__u64 address)
{
	struct cfs_rq___quota *queue = (void *)address;

	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	return bpf_core_field_exists(queue->throttled_clock_pelt_time) ?
		       BPF_CORE_READ(queue, throttled_clock_pelt_time) :
		       0;
}

/* With @has_arrived it sets the cycle's throttled time and cgroup; before, it notes the sums. */
__noinline int look_at_quotas(struct thread_state *t, __u64 task, int has_arrived)
{
	struct task_struct___more *more = (void *)task;
	struct task_group *group = NULL;
	__u64 on_queue;

	if (!t || !bpf_core_field_exists(group->cfs_bandwidth.quota))
		return 0;
	if (!has_arrived)
		t->queue = (__u64)BPF_CORE_READ((struct task_struct *)task, se.cfs_rq);
	on_queue = time_throttled(t->queue) - t->queue_throttled_before;
	t->queue_throttled_before += on_queue;
	group = BPF_CORE_READ(more, sched_task_group);
	for (int i = 0; i < QUOTA_LEVELS; i++, group = BPF_CORE_READ(group, parent)) {
		__u64 sum, ns, before = t->throttled_before[i];
		__u32 nr_periods;

		group = (void *)group_with_quota((__u64)group);
		if (!group)
			break;
		/* One more, so that 0 can stand for a group that was not looked at. */
		sum = BPF_CORE_READ(group, cfs_bandwidth.throttled_time) + 1;
		nr_periods =
			BPF_CORE_READ(group, cfs_bandwidth.nr_throttled) - t->periods_before[i];
		t->throttled_before[i] = sum;
		t->periods_before[i] += nr_periods;
		if (!has_arrived || !before || sum <= before)
			continue;
		ns = time_of_periods((__u64)group, t->cycle.woken, nr_periods);
		ns = ns < sum - before ? ns : sum - before;
		if (on_queue && on_queue < ns)
			ns = on_queue;
		if (ns > t->cycle.throttled) {
			t->cycle.throttled = ns;
			t->cycle.cgroup = object_of_cgroup(BPF_CORE_READ(group, css.cgroup));
		}
	}
	return 0;
}

#endif
