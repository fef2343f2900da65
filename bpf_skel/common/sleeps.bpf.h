/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For a source whose waits have probes of their own: tells the stream when a thread with an open
 * wait goes to sleep and when it runs again. One wait may sleep many times.
 */
#ifndef PERF_LOCKS_BPF_SKEL_SLEEPS_BPF_H
#define PERF_LOCKS_BPF_SKEL_SLEEPS_BPF_H

#include "bpf_skel/common/waits.bpf.h"

/* Each source's own: the address of the task that the lock names as its owner, or 0. */
static __u64 owner_for(const struct wait_slot *slot);

/* For a source that also has waits which are no more than a sleep. */
#ifdef HAS_SILENT_WAITS
/* @open is the thread's wait that may sleep, or NULL. Returns the one that it now sleeps in. */
static struct wait_slot *begin_silent_wait(__u64 *ctx, struct wait_slot *open);
static void end_silent_wait(struct wait_slot *slot, struct task_struct *task);
#else
#define begin_silent_wait(ctx, open) (open)
#define end_silent_wait(slot, task)
#endif

SCHED_PROBE(sched_switch, on_switch)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	bool goes_to_sleep = !(bool)ctx[0] && (__u32)ctx[3];
	struct wait_slot *slot = goes_to_sleep ? sleep_of(prev->pid) : NULL;

	if (goes_to_sleep)
		slot = begin_silent_wait(ctx, slot);
	if (slot) {
		slot->is_asleep = true;
		note_blocking(slot->lock, owner_for(slot), slot->is_counted);
	}
	slot = sleep_of(next->pid);
	if (slot && slot->is_asleep) {
		slot->is_asleep = false;
		note_resumed(slot->lock, next);
		end_silent_wait(slot, next);
	}
	return 0;
}

#endif
