/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Charges a wait to those who held the lock meanwhile.
 *
 * The last to release is often a fellow victim who held it for a moment. So every contended
 * release is logged, and a wait is cut at each: every piece goes to the thread that ended it.
 */
#ifndef PERF_LOCKS_BPF_SKEL_HOLDERS_BPF_H
#define PERF_LOCKS_BPF_SKEL_HOLDERS_BPF_H

#include "bpf_skel/common/slots.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct release_log);
} releases SEC(".maps");

static __always_inline struct release_log *log_of(__u64 lock)
{
	__u32 index = (lock * 0x9e3779b97f4a7c15ULL >> 32) % RELEASE_LOGS;

	return bpf_map_lookup_elem(&releases, &index);
}

/* @lock is as in the waiters' slots. The current task is the one that releases. */
__noinline int log_release(__u64 lock, __u64 stack, __u64 time)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct release_log *log = log_of(lock);
	struct release *release;

	if (!log)
		return 0;
	release = &log->at[bounded(__sync_fetch_and_add(&log->next, 1), RELEASES_KEPT)];
	__sync_lock_test_and_set(&release->time, 0);
	release->lock = lock;
	release->stack = stack;
	release->id = task->pid;
	release->tid = tid_of(task);
	bpf_get_current_comm(release->comm, COMM_LEN);
	__sync_lock_test_and_set(&release->time, time);
	return 0;
}

/*
 * While a wait is cut up, its slot holds the piece in hand: from begin to switches, charged to
 * the holder in its key, whose name is in owner. Pieces of one holder in a row are one piece.
 */
__noinline int next_piece(__u32 set_index, __u64 way, __u64 until, enum blame blame,
			  struct release *by)
{
	struct wait_set *set = set_of(set_index);
	__u64 stack = by ? by->stack : 0;
	__u32 tid = by ? by->tid : 0;
	struct contention_data *data;
	struct contention_key *key;
	struct wait_slot *slot;

	if (!set)
		return 0;
	slot = &set->slot[bounded_way(way)];
	key = &slot->timed.key;
	if (blame != BLAME_NONE && key->blame != BLAME_NONE && until <= slot->switches)
		return 0;
	if (key->blame != BLAME_NONE &&
	    (key->blame != blame || key->holder_tid != tid || key->holder_stack != stack)) {
		__u8 outcome = key->outcome;

		/* Only the last piece has failed, or is unfinished. */
		if (blame != BLAME_NONE)
			key->outcome = OUTCOME_ACQUIRED;
		data = count_time(&slot->timed, slot->begin, slot->switches);
		if (data)
			__builtin_memcpy(data->holder_comm, slot->owner.comm, COMM_LEN);
		key->outcome = outcome;
		slot->begin = slot->switches;
	}
	key->blame = blame;
	key->holder_tid = tid;
	key->holder_stack = stack;
	slot->switches = until;
	if (by)
		__builtin_memcpy(slot->owner.comm, by->comm, COMM_LEN);
	return 0;
}

struct charging {
	struct release_log *log;
	struct wait_slot *slot;
	__u64 oldest, until;
	__u32 set_index, way;
};

static long charge_release(__u32 i, struct charging *c)
{
	struct release *release = &c->log->at[bounded(c->oldest + i, RELEASES_KEPT)];
	struct wait_slot *slot = c->slot;
	__u64 time = release->time;

	if (time <= slot->begin || (i && time > c->until))
		return 0;
	/* The log has moved past the wait's begin, so nothing is known of the time until here. */
	if (!i)
		next_piece(c->set_index, c->way, time < c->until ? time : c->until, BLAME_UNKNOWN,
			   NULL);
	else if (release->lock == slot->lock)
		next_piece(c->set_index, c->way, time, BLAME_HOLDER, release);
	else
		return 0;
	slot->flags = i ? release->id : 0;
	return 0;
}

/* Counts a claimed slot's wait in pieces. It uses up the slot. */
__noinline int charge_holders(__u32 set_index, __u64 way)
{
	struct charging c = { .set_index = set_index, .way = way };
	struct wait_set *set = set_of(set_index);
	struct wait_slot *slot;
	struct release last = {};

	if (!set)
		return 0;
	c.slot = slot = &set->slot[bounded_way(way)];
	c.log = log_of(slot->lock);
	if (!c.log)
		return 0;
	c.oldest = c.log->next;
	c.until = slot->woken > slot->begin && slot->woken < slot->end &&
				  slot->timed.key.outcome != OUTCOME_UNFINISHED ?
			  slot->woken :
			  slot->end;
	last.tid = slot->owner.tid;
	__builtin_memcpy(last.comm, slot->owner.comm, COMM_LEN);
	slot->flags = 0; /* from here on, the id of the last thread to release */
	bpf_loop(RELEASES_KEPT, charge_release, &c, 0);

	if (slot->timed.key.blame == BLAME_NONE && last.tid)
		/* No release was seen, so the owner at the begin kept it all the time. */
		next_piece(c.set_index, way, c.until, BLAME_HOLDER, &last);
	else if (slot->flags &&
		 (c.until == slot->end ? !slot->timed.key.outcome : slot->flags == slot->waker))
		/* The hand-over itself. */
		slot->switches = c.until;
	else
		next_piece(c.set_index, way, c.until, BLAME_UNKNOWN, NULL);
	if (slot->timed.key.outcome == OUTCOME_FAILED)
		slot->switches = slot->end;
	next_piece(c.set_index, way, slot->end, BLAME_SCHEDULER, NULL);
	return next_piece(c.set_index, way, 0, BLAME_NONE, NULL);
}

#endif
