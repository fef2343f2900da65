/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The table of open waits.
 *
 * A wait's end must find its begin, inside the locking code, where a hash map's lock or an
 * allocation could be the very thing that is waited for. So the table is a set-associative array
 * with no locks: a thread's id picks a set, and each of its open waits takes one of the set's ways.
 *
 *   FREE ──claim──▶ BUSY ──open──▶ OPEN ──close──▶ DONE ──claim or flush──▶ BUSY ──▶ ...
 *
 * A way has one owner word, of a thread's id and a state. Whoever changed it to BUSY, by a
 * compare-and-swap, alone may write the slot; an OPEN one is written only for its own thread.
 */
#ifndef PERF_LOCKS_BPF_SKEL_SLOTS_BPF_H
#define PERF_LOCKS_BPF_SKEL_SLOTS_BPF_H

#include "bpf_skel/common/count.bpf.h"

/* To be mappable also aligns its values to cache lines. */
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
static __always_inline __u64 bounded_way(__u64 way)
{
	asm volatile("" : "+r"(way));
	return way % SET_WAYS;
}

static __always_inline __u64 owner_word(__u32 id, enum slot_state state)
{
	return (__u64)id << 32 | state;
}

static __always_inline void publish(struct wait_set *set, __u64 way, __u64 owner)
{
	store_release(&set->owner[way], owner);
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

/* The way of the open wait that the thread may sleep in, or -1. There is at most one. */
__noinline int find_sleep(__u32 id)
{
	struct wait_set *set = set_of(id);

	for (int way = 0; set && way < SET_WAYS; way++) {
		if (set->owner[way] == owner_word(id, SLOT_OPEN) &&
		    !only_spins(set->slot[way].flags))
			return way;
	}
	return -1;
}

static __always_inline struct wait_slot *sleep_of(__u32 id)
{
	int way = find_sleep(id);
	struct wait_set *set = way < 0 ? NULL : set_of(id);

	return set ? &set->slot[bounded_way(way)] : NULL;
}

#endif
