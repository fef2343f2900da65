/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which futex waits time out.
 *
 * A probe on the timer's expiry tells, unless the interrupt finds a task for which the kernel runs
 * no tracing program (see arrival.bpf.h). Then the wake-up is missed too. A release or a signal
 * comes from a thread that is seen, so a timed sleep that ends with no wake-up has timed out.
 *
 * A wake-up may come just before its sleep is seen, so it is noted by task, and not in the wait's
 * slot. A note that outlasts its sleep can only hide a missed expiry: it never makes one up.
 */
#ifndef PERF_LOCKS_BPF_SKEL_TIMEOUTS_BPF_H
#define PERF_LOCKS_BPF_SKEL_TIMEOUTS_BPF_H

#include "bpf_skel/pthread/vm_waits.bpf.h"

/* By the address of a task that has had a timed wait: whether it has been woken since it ran. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u32);
} timed_waiters SEC(".maps");

/* The first probe of a chain passes on only some. */
static __always_inline bool sees_all_wakeups(void)
{
	return !cfg.is_chained;
}

static __always_inline void time_out(struct wait_slot *slot)
{
	if (spans_sleeps(slot))
		slot->flags |= SLOT_HAS_TIMED_OUT;
	else
		slot->outcome = OUTCOME_FAILED;
}

/* Of the current thread. */
__noinline int begin_timed_sleep(struct wait_slot *slot)
{
	__u64 address = bpf_get_current_task();
	__u32 is_woken = false;

	if (slot && sees_all_wakeups())
		slot->flags |= SLOT_IS_TIMED;
	if (!bpf_map_lookup_elem(&timed_waiters, &address))
		bpf_map_update_elem(&timed_waiters, &address, &is_woken, BPF_NOEXIST);
	return 0;
}

__noinline int note_timed_wakeup(__u64 address)
{
	/* In this order: a task that has left its CPU has made its entry, if it is traced. */
	bool may_make_entry = is_on_cpu((struct task_struct *)address);
	__u32 *is_woken = bpf_map_lookup_elem(&timed_waiters, &address), yes = true;

	if (is_woken)
		*is_woken = true;
	else if (may_make_entry)
		bpf_map_update_elem(&timed_waiters, &address, &yes, BPF_ANY);
	return 0;
}

/* The task at @address has got a CPU. */
__noinline int end_timed_sleep(struct wait_slot *slot, __u64 address)
{
	__u32 *is_woken = bpf_map_lookup_elem(&timed_waiters, &address);
	struct task_struct *task = (void *)address;

	if (!slot || !is_woken)
		return 0;
	/* A signal that was there first keeps a task from sleeping, with no wake-up. */
	if (!*is_woken && slot->is_asleep && tracing &&
	    !BPF_CORE_READ(task, pending.signal.sig[0]) &&
	    !BPF_CORE_READ(task, signal, shared_pending.signal.sig[0]))
		time_out(slot);
	*is_woken = false;
	slot->flags &= ~SLOT_IS_TIMED;
	return 0;
}

/* A sleeper's timer is followed by the address of its task, and lies on that task's stack. */
TRACEPOINT(hrtimer_expire_entry, on_timer)
{
	struct hrtimer_sleeper *sleeper = (void *)address_of((void *)ctx[0]);
	struct task_struct *task = BPF_CORE_READ(sleeper, task);
	struct wait_slot *slot;

	if (!task || !bpf_map_lookup_elem(&timed_waiters, &task) ||
	    (__u64)sleeper - (__u64)BPF_CORE_READ(task, stack) >= MAX_KERNEL_STACK)
		return 0;
	slot = sleep_of(BPF_CORE_READ(task, pid));
	/* If it has been woken already, that wins. */
	if (slot && slot->is_asleep && (BPF_CORE_READ(task, __state) & TASK_INTERRUPTIBLE))
		time_out(slot);
	return 0;
}

#endif
