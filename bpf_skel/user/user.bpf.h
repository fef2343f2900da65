/* SPDX-License-Identifier: GPL-2.0 */
/* The waits and holds of user programs: what their sources share. */
#ifndef PERF_LOCKS_BPF_SKEL_USER_BPF_H
#define PERF_LOCKS_BPF_SKEL_USER_BPF_H

#include "bpf_skel/common/holds.bpf.h"
#include "bpf_skel/common/waits.bpf.h"
#include "bpf_skel/user/unwind.bpf.h"
#include "bpf_skel/user/uprobe.bpf.h"

static __always_inline void send_event(const struct timed *timed, __u64 begin, __u64 end,
				       enum outcome outcome)
{
	struct user_event *event =
		cfg.events ? bpf_ringbuf_reserve(&records, sizeof(*event), 0) : NULL;

	if (!event) {
		if (cfg.events)
			count_loss(LOSS_EVENT);
		return;
	}
	event->head = record_head(USER_EVENT, 0, 0);
	event->timed = *timed;
	event->timed.key.outcome = outcome;
	event->begin = begin;
	event->end = end;
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* @lock is its id in the stream, and @addr what the program knows it by. */
static __always_inline struct wait_slot *claim_user_wait(struct wait_set *set,
							 struct task_struct *task, __u64 lock,
							 __u64 addr, __u8 type, bool is_counted,
							 int *way)
{
	struct wait_slot *slot;

	*way = find_wait(set, task->pid, lock);
	if (*way >= 0)
		drop_stale_wait(set, bounded_way(*way), owner_word(task->pid, SLOT_OPEN));
	*way = claim_way(set, task->pid);
	if (*way < 0)
		return NULL;
	slot = &set->slot[bounded_way(*way)];
	describe_wait(slot, task, addr, type, is_counted);
	slot->lock = lock;
	slot->flags = 0;
	slot->is_asleep = false;
	slot->timed.key.space = current_space();
	return slot;
}

/* Ends the open wait in that way of thread @id's set. The slot has its outcome already. */
__noinline int end_user_wait(__u32 id, __u64 way, __u64 end)
{
	struct wait_set *set = set_of(id);
	struct wait_slot *slot;

	if (!set)
		return 0;
	way = bounded_way(way);
	slot = &set->slot[way];
	if (slot->is_counted)
		send_event(&slot->timed, slot->begin, end, slot->outcome);
	close_wait(set, way, id, end);
	return 0;
}

/* Ends the current thread's hold of @lock at @time. @label describes one that is unmatched. */
__noinline int end_user_hold(__u64 lock, __u64 time, __u32 type, __u32 label)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct open_hold *hold = find_hold(task, lock);

	if (hold && hold->depth) {
		hold->depth--;
		return 0;
	}
	if (hold) {
		count_now(&hold->timed, hold->begin, time);
	} else {
		count_unmatched();
		hold = cfg.events ? new_hold(task, lock, type) : NULL;
		if (!hold)
			return 0;
		hold->timed.key.measure = MEASURE_UNMATCHED;
		hold->timed.key.space = current_space();
		hold->timed.key.label = label;
		hold->begin = time;
	}
	send_event(&hold->timed, hold->begin, time, OUTCOME_ACQUIRED);
	forget_hold(task, lock);
	return 0;
}

#endif
