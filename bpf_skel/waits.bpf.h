/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Pairs the begin of a wait with its end.
 *
 * A wait ends with the lock held, so the end only writes the time into the wait's slot. The slot
 * is counted later, by whoever needs it next or by the reader's flush.
 */
#ifndef PERF_LOCKS_BPF_SKEL_WAITS_BPF_H
#define PERF_LOCKS_BPF_SKEL_WAITS_BPF_H

#include "count.bpf.h"

enum slot_state {
	SLOT_FREE,
	SLOT_DONE, /* ended, and not counted yet */
	SLOT_BUSY, /* claimed: being filled or counted */
	SLOT_OPEN,
};

/* Mappable only to have its values aligned to cache lines. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_set);
} tstamp SEC(".maps");

/* Each source's own answer to whether this open wait has really ended unseen. */
static bool wait_is_stale(const struct wait_slot *slot, __u32 id, const struct flush_args *args);

/* Every CPU's idle task has id 0. */
static __always_inline __u32 waiter_id(struct task_struct *task)
{
	return (__u32)task->pid ?: MAX_PIDS + bpf_get_smp_processor_id();
}

static __always_inline __u64 owner_word(__u32 id, enum slot_state state)
{
	return (__u64)id << 32 | state;
}

static __always_inline struct wait_set *set_of(__u32 id)
{
	__u32 index = id & cfg.set_mask;

	return bpf_map_lookup_elem(&tstamp, &index);
}

/* Keeps the compiler from dropping a bound that the verifier cannot work out for itself. */
static __always_inline __u64 bounded_way(__u64 way)
{
	asm volatile("" : "+r"(way));
	return way % SET_WAYS;
}

static __always_inline void publish(struct wait_set *set, __u64 way, __u64 owner)
{
#ifdef __TARGET_ARCH_x86
	asm volatile("" : : : "memory");
	*(volatile __u64 *)&set->owner[way] = owner;
#else
	__sync_lock_test_and_set(&set->owner[way], owner);
#endif
}

/* The way of the thread's open wait for @lock, or -1. */
static __always_inline int find_wait(const struct wait_set *set, __u32 id, __u64 lock)
{
	for (int way = 0; way < SET_WAYS; way++) {
		if (set->owner[way] == owner_word(id, SLOT_OPEN) && set->slot[way].lock == lock)
			return way;
	}
	return -1;
}

static __always_inline void drop_stale_wait(struct wait_set *set, __u64 way, __u64 owner)
{
	struct cpu_state *state = this_cpu();

	if (state && __sync_val_compare_and_swap(&set->owner[way], owner, 0) == owner)
		__sync_fetch_and_add(&state->stale, 1);
}

/* Takes a way from @owner for thread @id, and counts the wait that it held. */
__noinline int take_way(struct wait_set *set, __u64 way, __u64 owner, __u32 id, __u64 stop_time)
{
	struct cpu_state *state = this_cpu();
	struct wait_slot *slot;
	int taken;

	if (!set || !state)
		return 0;
	way = bounded_way(way);
	slot = &set->slot[way];
	begin_counting(state);
	taken = __sync_val_compare_and_swap(&set->owner[way], owner, owner_word(id, SLOT_BUSY)) ==
		owner;
	if (taken && (__u32)owner != SLOT_FREE) {
		struct contention_key key = slot->key;

		if (stop_time)
			key.outcome = OUTCOME_UNFINISHED;
		count_time(&key, slot->comm, slot->begin, stop_time ?: slot->end);
	}
	end_counting(state);
	return taken;
}

/* Returns a way of the set that now belongs to the thread, or -1 with the loss counted. */
__noinline int claim_way(struct wait_set *set, __u32 id)
{
	for (int way = 0; set && way < SET_WAYS; way++) {
		__u64 owner = *(volatile __u64 *)&set->owner[way];

		if ((__u32)owner <= SLOT_DONE && take_way(set, way, owner, id, 0))
			return way;
	}
	count_loss(LOSS_NO_SLOT);
	return -1;
}

static __always_inline void describe_wait(struct wait_slot *slot, struct task_struct *task,
					  __u64 lock, __u8 type)
{
	slot->lock = lock;
	slot->task = (__u64)task;
	slot->key = (struct contention_key){ .lock = cfg.by_lock ? lock : 0, .type = type };
	describe_task(&slot->key, slot->comm, task);
}

/* Call it last: the time that we took until here is not the lock's. */
static __always_inline void open_wait(struct wait_set *set, __u64 way, __u32 id)
{
	set->slot[way].begin = bpf_ktime_get_ns();
	publish(set, way, owner_word(id, SLOT_OPEN));
}

static __always_inline void close_wait(struct wait_set *set, __u64 way, __u32 id, bool failed)
{
	set->slot[way].end = bpf_ktime_get_ns();
	if (failed)
		set->slot[way].key.outcome = OUTCOME_FAILED;
	publish(set, way, owner_word(id, SLOT_DONE));
}

static __always_inline bool waiter_is_gone(const struct wait_slot *slot, __u32 id)
{
	struct task_struct *task = (void *)slot->task;

	return id < MAX_PIDS &&
	       ((__u32)BPF_CORE_READ(task, pid) != id || BPF_CORE_READ(task, __state) == TASK_DEAD);
}

__noinline int flush_way(struct wait_set *set, __u64 way, const struct flush_args *args)
{
	__u64 owner;

	if (!set || !args)
		return 0;
	way = bounded_way(way);
	owner = *(volatile __u64 *)&set->owner[way];
	if ((__u32)owner == SLOT_OPEN) {
		if (wait_is_stale(&set->slot[way], owner >> 32, args)) {
			drop_stale_wait(set, way, owner);
			return 0;
		}
		if (args->stop_time && take_way(set, way, owner, 0, args->stop_time))
			publish(set, way, SLOT_FREE);
		/* It may have ended this moment. */
		owner = *(volatile __u64 *)&set->owner[way];
	}
	if ((__u32)owner == SLOT_DONE && take_way(set, way, owner, 0, 0))
		publish(set, way, SLOT_FREE);
	return 0;
}

static long flush_set(__u32 i, struct flush_args *args)
{
	struct wait_set *set = set_of(args->first_set + i);

	for (int way = 0; set && way < SET_WAYS; way++) {
		if (set->owner[way])
			flush_way(set, way, args);
	}
	return 0;
}

/* Attached to nothing: the reader runs it. */
SEC("raw_tp")
int flush(__u64 *ctx)
{
	struct flush_args args = { ctx[0], ctx[1], ctx[2], ctx[3] };

	bpf_loop(args.nr_sets, flush_set, &args, 0);
	return 0;
}

#endif
