/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Counting in the kernel. Every map is preallocated: an allocation would take locks of its own,
 * in the middle of the locking code.
 */
#ifndef PERF_LOCKS_BPF_SKEL_COUNT_BPF_H
#define PERF_LOCKS_BPF_SKEL_COUNT_BPF_H

#include "bpf_skel/common/buckets.h"
#include "bpf_skel/common/target.bpf.h"

volatile __u32 epoch;
volatile __u32 shedding; /* see meter.bpf.h */

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct contention_key));
	__uint(value_size, sizeof(struct contention_data));
} lock_stat SEC(".maps");

/*
 * Keyed by a 62-bit hash of the frames. The kernel's own stack map keeps one stack in each
 * bucket, and so drops stacks long before it is full.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u64));
} stacks SEC(".maps");

/* Indexed by CPU. A per-CPU map could not be mapped by the reader. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpu_states, &cpu);
}

/* The reader takes entries away only after it has seen each CPU outside of such a section. */
static __always_inline void begin_counting(struct cpu_state *state)
{
	__u64 before = __sync_fetch_and_add(&state->busy, 1);

	/* Only the form that fetches is a full barrier. */
	asm volatile("" : : "r"(before) : "memory");
}

static __always_inline void end_counting(struct cpu_state *state)
{
	__u64 before = __sync_fetch_and_add(&state->busy, -1);

	asm volatile("" : : "r"(before) : "memory");
}

static __always_inline void count_loss(enum loss loss)
{
	struct cpu_state *state = this_cpu();

	if (state)
		__sync_fetch_and_add(&state->lost[loss], 1);
}

/* Starts the description of a wait or hold of the current task. */
static __always_inline void describe(struct timed *timed, struct task_struct *task, __u64 lock,
				     __u8 type)
{
	__builtin_memset(&timed->key, 0, SHORT_KEY_SIZE);
	if (cfg.long_key)
		__builtin_memset(&timed->key.space, 0, sizeof(timed->key) - SHORT_KEY_SIZE);
	timed->key.type = type;
	if (cfg.by_lock)
		timed->key.lock = lock;
	if (cfg.names_tasks) {
		timed->lock = lock;
		timed->task.pid = pid_of(task);
		timed->task.tid = tid_of(task);
		bpf_get_current_comm(timed->task.comm, COMM_LEN);
	}
	if (cfg.by_thread) {
		timed->key.pid = timed->task.pid;
		timed->key.tid = timed->task.tid;
	}
	if (cfg.by_cgroup)
		timed->key.cgroup = untrusted(task)->cgroups->dfl_cgrp->kn->id;
}

/* Never written: the value of a new entry. */
struct contention_data no_data;

/*
 * Between begin_counting() and end_counting() only. It writes its own parts of the key, and
 * @timed lies in a map.
 */
static __always_inline void count_time(struct timed *timed, __u64 begin, __u64 end)
{
	struct contention_key *key = &timed->key;
	__u64 ns = end > begin ? end - begin : 0;
	struct contention_data *data;

	key->cpu = key->tid ? 0 : bpf_get_smp_processor_id();
	key->bucket = bucket_of(ns);
	key->epoch = epoch;
	data = bpf_map_lookup_elem(&lock_stat, key);
	if (!data) {
		struct cpu_state *state = this_cpu();

		if (!bpf_map_update_elem(&lock_stat, key, &no_data, BPF_NOEXIST) && state)
			__sync_fetch_and_add(&state->nr_entries, 1);
		data = bpf_map_lookup_elem(&lock_stat, key);
	}
	if (!data) {
		count_loss(LOSS_MAP_FULL);
		return;
	}
	if (ns < data->min || !data->count)
		data->min = ns;
	if (ns >= data->max) {
		data->max = ns;
		if (cfg.names_tasks) {
			data->time = end;
			data->lock = timed->lock;
			data->task = timed->task;
		}
	}
	__sync_fetch_and_add(&data->count, 1);
	__sync_fetch_and_add(&data->total, ns);
}

static __always_inline void count_now(struct timed *timed, __u64 begin, __u64 end)
{
	struct cpu_state *state = this_cpu();

	if (!state)
		return;
	begin_counting(state);
	count_time(timed, begin, end);
	end_counting(state);
}

/* For the note on what timing every acquisition has cost. */
static __always_inline void count_probe(__u64 entered)
{
	struct cpu_state *state = this_cpu();

	if (state) {
		__sync_fetch_and_add(&state->probe_hits, 1);
		__sync_fetch_and_add(&state->probe_ns, bpf_ktime_get_ns() - entered);
	}
}

struct stack_buffer {
	__u64 ip[MAX_STACK_WORDS];
};

/* Ends the stack after @nr frames, and returns its id. */
__noinline __u64 hash_stack(struct stack_buffer *stack, __u32 nr)
{
	__u64 id = nr;

	if (!stack || !nr)
		return 0;
	for (__u32 i = 0; i < MAX_STACK_WORDS && i < cfg.stack_words; i++) {
		if (i >= nr) {
			stack->ip[i] = 0;
			break;
		}
		id = (id ^ stack->ip[i]) * GOLDEN_RATIO;
		id ^= id >> 32;
	}
	return (id & ~(STACK_IS_ADDRESS | STACK_IS_USER)) ?: 1;
}

/*
 * Returns the id of the first @nr frames, or 0 if the map has no room. @stack lies in a map, and
 * @tag is STACK_IS_USER or 0.
 */
static __always_inline __u64 store_tagged_stack(struct stack_buffer *stack, __u32 nr, __u64 tag)
{
	__u64 id = hash_stack(stack, nr);

	if (!id)
		return 0;
	id |= tag;
	if (!bpf_map_lookup_elem(&stacks, &id)) {
		long err = bpf_map_update_elem(&stacks, &id, stack, BPF_NOEXIST);
		struct cpu_state *state = this_cpu();

		if (state)
			state->stack_demand++;
		if (err && err != -EEXIST)
			return 0;
	}
	return id;
}

static __always_inline __u64 store_stack(struct stack_buffer *stack, __u32 nr)
{
	return store_tagged_stack(stack, nr, 0);
}

#endif
