/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One program on each of the scheduler's tracepoints, for a trace with many BPF objects.
 *
 * Every program on sched_switch costs every switch of the machine, even one that returns at once.
 * So where causes are traced, only those of bpf_skel/sched/ are attached. They test the marks of
 * the threads, and call the other objects' programs only if those have business with them. Each of
 * those then calls the next, by a tail call.
 */
#ifndef PERF_LOCKS_BPF_SKEL_MARKS_BPF_H
#define PERF_LOCKS_BPF_SKEL_MARKS_BPF_H

#include "bpf_skel/common/marks_data.h"
#include "bpf_skel/common/meter.bpf.h"

/* util/capture/bpf/chain.c puts the trace's own maps in the place of these three. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct thread_marks);
} marks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, CHAIN_SLOTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} sched_switch_chain SEC(".maps"), sched_waking_chain SEC(".maps");

static __always_inline struct thread_marks *marks_of(__u32 id)
{
	__u32 index = id / 64;

	return bpf_map_lookup_elem(&marks, &index);
}

static __always_inline bool has_mark(const struct thread_marks *group, __u32 id, enum mark mark)
{
	return group && (*(const volatile __u64 *)&group->bits[mark] >> (id % 64) & 1);
}

static __always_inline bool is_marked(__u32 id, enum mark mark)
{
	return has_mark(marks_of(id), id, mark);
}

static __always_inline void set_mark(__u32 id, enum mark mark, bool value)
{
	struct thread_marks *group = marks_of(id);

	if (group && has_mark(group, id, mark) != value)
		set_bit_to(&group->bits[mark], id, value);
}

/* A call into an empty slot does nothing. */
static __always_inline void call_next(void *ctx, void *chain)
{
#pragma unroll
	for (__u32 slot = 0; slot < CHAIN_SLOTS; slot++) {
		if (cfg.is_chained && slot >= cfg.next_in_chain)
			bpf_tail_call(ctx, chain, slot);
	}
}

/* As TRACEPOINT(), for sched_switch and sched_waking. */
#define SCHED_PROBE(event, name)                            \
	static __always_inline int name##_body(__u64 *ctx); \
	SEC("tp_btf/" #event) int name(__u64 *ctx)          \
	{                                                   \
		__u64 start = start_meter(false);           \
                                                            \
		name##_body(ctx);                           \
		if (start)                                  \
			stop_meter(start);                  \
		call_next(ctx, &event##_chain);             \
		return 0;                                   \
	}                                                   \
	static __always_inline int name##_body(__u64 *ctx)

#endif
