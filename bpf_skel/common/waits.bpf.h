/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Pairs the begin of a wait with its end.
 *
 * A wait ends with the lock held, so the end only writes the time into the wait's slot. The slot
 * is counted later, by whoever needs it next or by the reader's flush.
 *
 * Where holders are asked for, the wait goes to the stream instead, and is counted here only if
 * that has no room. So every wait is in exactly one of the two.
 */
#ifndef PERF_LOCKS_BPF_SKEL_WAITS_BPF_H
#define PERF_LOCKS_BPF_SKEL_WAITS_BPF_H

#include "bpf_skel/common/marks.bpf.h"
#include "bpf_skel/common/slots.bpf.h"
#include "bpf_skel/common/stream.bpf.h"

/* A wait of this length is streamed before the short ones of a busy lock. */
#define LONG_WAIT_NS 1000000

enum verdict {
	WAIT_GOES_ON,
	WAIT_IS_STALE,	/* it has ended, and nobody knows when */
	WAIT_HAS_ENDED, /* at the time in its slot */
};

/* Each source's own answer to what has become of a wait that the flush finds open. */
static enum verdict judge_wait(struct wait_slot *slot, __u32 id, const struct flush_args *args);

static __always_inline void drop_stale_wait(struct wait_set *set, __u64 way, __u64 owner)
{
	struct cpu_state *state = this_cpu();
	__u64 lock = set->slot[way].lock;
	bool is_wanted = set->slot[way].is_wanted;

	if (!state || __sync_val_compare_and_swap(&set->owner[way], owner, 0) != owner)
		return;
	__sync_fetch_and_add(&state->stale, 1);
	if (cfg.by_holder && is_wanted)
		count_waiters(lock, -1);
}

/* Offers a wait that has ended to the stream. Returns 0 if it is left for the counters. */
__noinline int stream_wait(__u32 id, __u64 way)
{
	struct wait_set *set = set_of(id);
	struct stream_record *record = NULL;
	struct wait_slot *slot;
	__u64 position;

	if (!set)
		return 0;
	slot = &set->slot[bounded_way(way)];
	if (slot->timed.key.is_short_spin)
		return 0;
	if (slot->is_wanted)
		count_waiters(slot->lock, -1);
	else if (!is_watched(slot->lock))
		return 1;
	if (stream_has_room(slot->lock, slot->end,
			    slot->end - slot->begin >= LONG_WAIT_NS ? WORTH_MUCH : WORTH_LITTLE))
		record = stream_claim(STREAM_WAIT, slot->lock, &position);
	if (!record) {
		lose_fact(slot->lock);
		return !slot->is_counted;
	}
	record->wait.begin = slot->begin;
	record->wait.end = slot->end;
	record->wait.timed = slot->timed;
	record->wait.timed.key.outcome = slot->outcome;
	record->wait.waiter = slot->timed.task.tid ?: MAX_PIDS + id;
	record->wait.is_counted = slot->is_counted;
	record->wait.is_wanted = slot->is_wanted;
	stream_publish(record, position);
	return 1;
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
		if (stop_time) {
			slot->end = stop_time;
			slot->outcome = OUTCOME_UNFINISHED;
		}
		slot->timed.key.outcome = slot->outcome;
		if (!cfg.by_holder || (__u32)owner == SLOT_DONE || !stream_wait(id, way))
			count_time(&slot->timed, slot->begin, slot->end);
	}
	end_counting(state);
	return taken;
}

/*
 * Returns a way of the set that now belongs to the thread, or -1 with the loss counted. A free one
 * is best: where waits are rare, caches are cold, and the flush counts them far more cheaply.
 */
__noinline int claim_way(struct wait_set *set, __u32 id)
{
	for (int way = 0; set && way < SET_WAYS; way++) {
		if (!*(volatile __u64 *)&set->owner[way] &&
		    !__sync_val_compare_and_swap(&set->owner[way], 0, owner_word(id, SLOT_BUSY)))
			return way;
	}
	for (int way = 0; set && way < SET_WAYS; way++) {
		__u64 owner = *(volatile __u64 *)&set->owner[way];

		if ((__u32)owner <= SLOT_DONE && take_way(way, owner, id, 0))
			return way;
	}
	count_loss(LOSS_NO_SLOT);
	return -1;
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/*
 * A wait that the filters leave out is not @is_counted. It is followed all the same where holders
 * are asked for, since the lock may pass through that thread on its way to a traced one. Where
 * causes are, it may be a link in a chain, so its own holders are wanted too.
 */
static __always_inline void describe_wait(struct wait_slot *slot, struct task_struct *task,
					  __u64 lock, __u8 type, bool is_counted)
{
	slot->lock = lock;
	slot->task = (__u64)task;
	slot->outcome = OUTCOME_ACQUIRED;
	slot->is_counted = is_counted;
	slot->is_wanted = is_counted || cfg.by_cause;
	describe(&slot->timed, task, lock, type);
}

/* Call it last: the time that we took until here is not the lock's. */
static __always_inline void open_wait(struct wait_set *set, __u64 way, __u32 id)
{
	if (cfg.by_holder && set->slot[way].is_wanted)
		count_waiters(set->slot[way].lock, 1);
	set->slot[way].begin = bpf_ktime_get_ns();
	publish(set, way, owner_word(id, SLOT_OPEN));
}

/* The slot has its outcome already. */
static __always_inline void close_wait(struct wait_set *set, __u64 way, __u32 id, __u64 end)
{
	set->slot[way].end = end;
	if (cfg.by_holder && stream_wait(id, way))
		publish(set, way, SLOT_FREE);
	else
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
	enum verdict verdict;
	__u64 owner;

	if (!set || !args)
		return 0;
	way = bounded_way(way);
	owner = *(volatile __u64 *)&set->owner[way];
	if ((__u32)owner == SLOT_OPEN) {
		verdict = judge_wait(&set->slot[way], owner >> 32, args);
		if (verdict == WAIT_IS_STALE) {
			drop_stale_wait(set, way, owner);
			return 0;
		}
		if ((verdict == WAIT_HAS_ENDED || args->stop_time) &&
		    take_way(way, owner, owner >> 32,
			     verdict == WAIT_HAS_ENDED ? 0 : args->stop_time))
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
