/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Pairs the begin of a wait with its end.
 *
 * A wait ends with the lock held, so the end only writes the time into the wait's slot. The slot
 * is counted later, by whoever needs it next or by the reader's flush.
 */
#ifndef PERF_LOCKS_BPF_SKEL_WAITS_BPF_H
#define PERF_LOCKS_BPF_SKEL_WAITS_BPF_H

#include "bpf_skel/common/holders.bpf.h"

enum slot_state {
	SLOT_FREE,
	SLOT_DONE, /* ended, and not counted yet */
	SLOT_BUSY, /* claimed: being filled or counted */
	SLOT_OPEN,
};

/* Each source's own answer to whether this open wait has really ended unseen. */
static bool wait_is_stale(const struct wait_slot *slot, __u32 id, const struct flush_args *args);

static __always_inline __u64 owner_word(__u32 id, enum slot_state state)
{
	return (__u64)id << 32 | state;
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

/* Takes a way of thread @id's set from @owner, and counts the wait that it held. */
__noinline int take_way(__u64 way, __u64 owner, __u32 id, __u64 stop_time)
{
	struct wait_set *set = set_of(id);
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
		slot->timed.key.outcome = stop_time ? OUTCOME_UNFINISHED : slot->failed;
		if (stop_time)
			slot->end = stop_time;
		if (cfg.by_holder)
			charge_holders(id, way);
		else
			count_time(&slot->timed, slot->begin, slot->end);
	}
	end_counting(state);
	return taken;
}

/* Returns a way of the set that now belongs to the thread, or -1 with the loss counted. */
__noinline int claim_way(struct wait_set *set, __u32 id)
{
	for (int way = 0; set && way < SET_WAYS; way++) {
		__u64 owner = *(volatile __u64 *)&set->owner[way];

		if ((__u32)owner <= SLOT_DONE && take_way(way, owner, id, 0))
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
	if (cfg.by_holder)
		slot->woken = slot->owner.tid = 0;
	describe(&slot->timed, task, lock, type);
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
	set->slot[way].failed = failed ? OUTCOME_FAILED : OUTCOME_ACQUIRED;
	publish(set, way, owner_word(id, SLOT_DONE));
}

/* Counts a wait that has just been closed, where that holds up no lock. */
static __always_inline void count_now(struct wait_set *set, __u64 way, __u32 id)
{
	if (take_way(way, owner_word(id, SLOT_DONE), id, 0))
		publish(set, way, SLOT_FREE);
}

/* Notes in its open waits that thread @id is being woken. Returns the lock of one, or 0. */
__noinline __u64 note_wakeup(__u32 id)
{
	struct wait_set *set = set_of(id);
	__u64 lock = 0;

	for (int way = 0; set && way < SET_WAYS; way++) {
		struct wait_slot *slot = &set->slot[way];

		if (set->owner[way] != owner_word(id, SLOT_OPEN) || (slot->flags & LCB_F_SPIN))
			continue;
		slot->waker = bpf_get_current_pid_tgid();
		slot->woken = bpf_ktime_get_ns();
		lock = slot->lock;
	}
	return lock;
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
		if (args->stop_time && take_way(way, owner, owner >> 32, args->stop_time))
			publish(set, way, SLOT_FREE);
		/* It may have ended this moment. */
		owner = *(volatile __u64 *)&set->owner[way];
	}
	if ((__u32)owner == SLOT_DONE && take_way(way, owner, owner >> 32, 0))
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
