/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How much of a wait for a CPU was a CPU quota's doing.
 *
 * No tracepoint tells of throttling, and kernels differ in when it stops a task. But all add up
 * the time for which a group was throttled, at the moment that it ends. So what that sum grows by,
 * while a thread is runnable, was imposed on it. The two nearest groups with a quota are looked at:
 * a container's, and its pod's.
 */
#ifndef PERF_LOCKS_BPF_SKEL_QUOTA_BPF_H
#define PERF_LOCKS_BPF_SKEL_QUOTA_BPF_H

#include "bpf_skel/common/object.bpf.h"
#include "bpf_skel/threads/threads_data.h"

#define NO_QUOTA (~0ULL)
#define MAX_GROUP_DEPTH 8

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

/* With @has_arrived it sets the cycle's throttled time and cgroup; before, it notes the sums. */
__noinline int look_at_quotas(struct thread_state *t, __u64 task, int has_arrived)
{
	struct task_struct___more *more = (void *)task;
	struct task_group *group = NULL;

	if (!t || !bpf_core_field_exists(group->cfs_bandwidth.quota))
		return 0;
	group = BPF_CORE_READ(more, sched_task_group);
	for (int i = 0; i < QUOTA_LEVELS; i++, group = BPF_CORE_READ(group, parent)) {
		__u64 sum, before = t->throttled_before[i];

		group = (void *)group_with_quota((__u64)group);
		if (!group)
			break;
		/* One more, so that 0 can stand for a group that was not looked at. */
		sum = BPF_CORE_READ(group, cfs_bandwidth.throttled_time) + 1;
		t->throttled_before[i] = sum;
		if (has_arrived && before && sum > before + t->cycle.throttled) {
			t->cycle.throttled = sum - before;
			t->cycle.cgroup = object_of_cgroup(BPF_CORE_READ(group, css.cgroup));
		}
	}
	return 0;
}

#endif
