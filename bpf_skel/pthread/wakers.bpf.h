/* SPDX-License-Identifier: GPL-2.0 */
/* Tells the reader who ends the waits that may be idle ones, and from where: see runtime/turns.h.
 */
#ifndef PERF_LOCKS_BPF_SKEL_WAKERS_BPF_H
#define PERF_LOCKS_BPF_SKEL_WAKERS_BPF_H

#include "bpf_skel/pthread/futex.bpf.h"

/* The stacks of waiters that the reader needs to hear no more of. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u64);
	__type(value, __u8);
} settled_stacks SEC(".maps");

static __always_inline bool may_be_idle(struct task_struct *waiter, const struct futex_call *wait)
{
	return !futex_is_mutex(type_of_call(waiter, wait));
}

/* The current thread wakes that one. */
__noinline int note_waker(__u32 waiter)
{
	struct wait_slot *slot = sleep_of(waiter);
	__u64 stack = slot ? slot->timed.key.stack : 0;
	struct user_wake_up record;

	if (!slot || !stack || bpf_map_lookup_elem(&settled_stacks, &stack))
		return 0;
	/* The copies of waiters' stacks come first. */
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 8)
		return 0;
	record = (struct user_wake_up){
		.head = record_head(USER_WAKE_UP, bpf_get_current_pid_tgid(), stack),
		.waker_stack = user_stack_id(IN_SCHEDULER),
		.object = slot->lock,
		.waiter = waiter,
	};
	bpf_ringbuf_output(&records, &record, sizeof(record), BPF_RB_NO_WAKEUP);
	return 0;
}

#endif
