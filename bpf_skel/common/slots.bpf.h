/* SPDX-License-Identifier: GPL-2.0 */
/* The table of open waits. */
#ifndef PERF_LOCKS_BPF_SKEL_SLOTS_BPF_H
#define PERF_LOCKS_BPF_SKEL_SLOTS_BPF_H

#include "bpf_skel/common/count.bpf.h"

/* Mappable only to have its values aligned to cache lines. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_set);
} tstamp SEC(".maps");

/* Every CPU's idle task has id 0. */
static __always_inline __u32 waiter_id(struct task_struct *task)
{
	return (__u32)task->pid ?: MAX_PIDS + bpf_get_smp_processor_id();
}

static __always_inline struct wait_set *set_of(__u32 id)
{
	__u32 index = id & cfg.set_mask;

	return bpf_map_lookup_elem(&tstamp, &index);
}

/* Keeps the compiler from dropping a bound that the verifier cannot work out for itself. */
static __always_inline __u64 bounded(__u64 index, __u64 power_of_two)
{
	asm volatile("" : "+r"(index));
	return index % power_of_two;
}

static __always_inline __u64 bounded_way(__u64 way)
{
	return bounded(way, SET_WAYS);
}

#endif
