/* SPDX-License-Identifier: GPL-2.0 */
/* Pairs each acquisition with its release, by thread and lock: they may nest in any order. */
#ifndef PERF_LOCKS_BPF_SKEL_HOLDS_BPF_H
#define PERF_LOCKS_BPF_SKEL_HOLDS_BPF_H

#include "bpf_skel/common/count.bpf.h"

/* An attempt that fails is never released, so the oldest entries must give way. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct hold_key);
	__type(value, struct open_hold);
} holds SEC(".maps");

/* Never written: the value of a new entry. */
struct open_hold no_hold;

static __always_inline struct open_hold *find_hold(struct task_struct *task, __u64 lock)
{
	struct hold_key key = { lock, task->pid };

	return bpf_map_lookup_elem(&holds, &key);
}

static __always_inline void forget_hold(struct task_struct *task, __u64 lock)
{
	struct hold_key key = { lock, task->pid };

	bpf_map_delete_elem(&holds, &key);
}

/* The caller adds the stack, and last the time of the begin. */
static __always_inline struct open_hold *new_hold(struct task_struct *task, __u64 lock, __u8 type)
{
	struct hold_key key = { lock, task->pid };
	struct open_hold *hold;

	bpf_map_update_elem(&holds, &key, &no_hold, BPF_ANY);
	hold = bpf_map_lookup_elem(&holds, &key);
	if (!hold) {
		count_loss(LOSS_HOLD);
		return NULL;
	}
	describe(&hold->timed, task, lock, type);
	hold->timed.key.measure = MEASURE_HOLD;
	return hold;
}

static __always_inline void count_unmatched(void)
{
	struct cpu_state *state = this_cpu();

	if (state)
		__sync_fetch_and_add(&state->unmatched, 1);
}

#endif
