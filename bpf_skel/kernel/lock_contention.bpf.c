// SPDX-License-Identifier: GPL-2.0
/*
 * Waits for kernel locks, from lock:contention_begin to lock:contention_end.
 *
 * Limits:
 * - The first waiter for a native queued spinlock spins before the tracepoint, so two CPUs alone
 *   show no spinlock waits.
 * - A guest without paravirtual spinlocks takes a path that has no tracepoint.
 * - The optimistic spin of an rwsem's writer comes before the tracepoint.
 * - Bit locks other than a folio's, sequence locks and RCU have no tracepoint.
 * - A spinlock's release is reported only if the lock shows a waiter. With paravirtual spinlocks,
 *   most short waits therefore have an unknown holder.
 */
#include "bpf_skel/kernel/kernel_stack.bpf.h"
#include "bpf_skel/kernel/silent_waits.bpf.h"
#include "bpf_skel/user/unwind.bpf.h"

/* Longer than any spin on a machine that is not locked up. */
#define SPIN_GRACE_NS 1000000000ULL

#ifdef INJECT_FAULTS
/* The end probe skips its nth wait, as the kernel does on recursion. */
const volatile __u32 skip_nth_end = 0;
__u32 ends_seen;
#endif

const volatile bool has_release_event = false;
const volatile struct delay delays[MAX_DELAYS] = {};

/* Set by the reader while spins add up to nothing, as thousands a second do on a busy machine. */
volatile bool only_times_spins;

__u64 run_queue;

/* For the two programs that take a holder's stack, which can interrupt each other. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct stack_buffer);
} holder_stacks SEC(".maps");

static __always_inline __u64 first_mutex_waiter(__u64 lock)
{
	struct mutex___first_waiter *newer = (void *)lock;
	struct mutex *older = (void *)lock;
	struct mutex_waiter *waiter = NULL;

	if (bpf_core_field_exists(newer->first_waiter))
		waiter = BPF_CORE_READ(newer, first_waiter);
	else if (bpf_core_field_exists(older->wait_list))
		waiter = (void *)BPF_CORE_READ(older, wait_list.next);
	/* PREEMPT_RT has no such mutexes. */
	return bpf_core_field_exists(waiter->task) ? (__u64)BPF_CORE_READ(waiter, task) : 0;
}

/*
 * A mutex reports each switch between spinning and sleeping. It always starts by spinning, and
 * spins again only at the head of the queue. Any other second begin follows a skipped end.
 */
static __always_inline bool continues_wait(const struct wait_slot *slot, __u32 flags)
{
	if (!(flags & LCB_F_MUTEX))
		return false;
	return !(flags & LCB_F_SPIN) ||
	       (!(slot->flags & LCB_F_SPIN) && first_mutex_waiter(slot->lock) == slot->task);
}

/* Settles one of the thread's open waits at a new begin; true if the begin is a part of it. */
__noinline int absorbs_begin(struct wait_set *set, __u64 way, __u64 lock, __u32 flags)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_slot *slot;

	if (!set)
		return 0;
	way = bounded_way(way);
	slot = &set->slot[way];
	if (slot->lock == lock && continues_wait(slot, flags)) {
		slot->flags = flags;
		slot->switches = switches_of(task);
		return 1;
	}
	if (is_inner_rt_mutex(slot->lock, slot->flags, lock, flags))
		return 1;
	if (slot->lock == lock || !can_nest(flags))
		drop_stale_wait(set, way, owner_word(waiter_id(task), SLOT_OPEN));
	return 0;
}

static __always_inline bool is_part_of_open_wait(struct wait_set *set, __u32 id, __u64 lock,
						 __u32 flags)
{
	for (int way = 0; way < SET_WAYS; way++) {
		if (set->owner[way] == owner_word(id, SLOT_OPEN) &&
		    absorbs_begin(set, way, lock, flags))
			return true;
	}
	return false;
}

static __always_inline __u64 owner_for(const struct wait_slot *slot)
{
	return owner_of(slot->lock, slot->flags);
}

/* An interrupt has nothing to do with the program. */
static __always_inline __u64 waiter_user_stack(void *ctx, __u32 flags)
{
	if (sheds_stacks() || is_in_interrupt(ctx))
		return 0;
	/* Of all waits, only these may begin where the task can be preempted. */
	if (flags & LCB_F_PERCPU)
		return user_stack_id(IN_PROGRAM);
	return can_nest(flags) ? user_stack_id(IN_SPIN) : user_stack_id(IN_SCHEDULER);
}

TRACEPOINT(contention_begin, contention_begin)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 flags = ctx[1] & LCB_F_ALL, id;
	/* The hand-overs of a lock that sleeps are seen by way of all its waiters' slots. */
	bool is_watchable = cfg.by_holder && tracing && !only_spins(flags);
	bool is_counted = is_target(task), is_short_spin;
	struct lock_place place = {};
	struct wait_slot *slot;
	struct wait_set *set;
	__u64 lock = ctx[0];
	int way;

	if (!is_counted && !is_watchable)
		return 0;
	id = waiter_id(task);
	set = set_of(id);
	if (cfg.is_chained && !(flags & LCB_F_SPIN))
		set_mark(id, MARK_IN_KERNEL_WAIT, true);
	if (!set || is_part_of_open_wait(set, id, lock, flags))
		return 0;
	is_short_spin = cfg.by_cause && only_spins(flags) && only_times_spins;
	is_counted = is_counted && is_target_lock(lock, flags) &&
		     (is_short_spin || find_place(&place, lock, flags));
	if (!is_counted && !is_watchable)
		return 0;
	if (!is_counted && cfg.by_cause)
		find_place(&place, lock, flags);
	way = claim_way(set, id);
	if (way < 0)
		return 0;
	slot = &set->slot[bounded_way(way)];
	describe_wait(slot, task, lock, flags, is_counted);
	set_place(&slot->timed.key, &place, lock);
	slot->flags = flags;
	slot->switches = switches_of(task);
	slot->is_asleep = false;
	if (is_short_spin) {
		slot->timed.key.is_short_spin = true;
		slot->timed.key.lock = slot->is_wanted = 0;
	}
	if (cfg.max_stack && slot->is_wanted)
		slot->timed.key.stack = kernel_stack_id(ctx, task);
	if (cfg.unwinder_client && !is_short_spin && (is_counted || is_followed(task)))
		slot->timed.key.user_stack = waiter_user_stack(ctx, flags);
	open_wait(set, bounded_way(way), id);
	/* A mutex's waiter spins first, and may never sleep. */
	if (is_watchable && (flags & (LCB_F_MUTEX | LCB_F_RT)))
		note_blocking(lock, owner_of(lock, flags), is_counted);
	return 0;
}

static long spin(__u32 i, __u64 *until)
{
	return bpf_ktime_get_ns() >= *until;
}

__noinline int inject_delay(__u64 lock)
{
	__u64 until = 0;

	for (int i = 0; i < MAX_DELAYS; i++) {
		if (lock - delays[i].start < delays[i].size)
			until = bpf_ktime_get_ns() + delays[i].ns;
	}
	bpf_loop(1 << 23, spin, &until, 0);
	return 0;
}

/* No filter here: the task may have moved to another CPU or cgroup while it waited. */
TRACEPOINT(contention_end, contention_end)
{
	__u32 id = waiter_id(bpf_get_current_task_btf());
	struct wait_set *set = set_of(id);
	int way = set ? find_wait(set, id, ctx[0]) : -1;

	if (way < 0)
		return 0;
#ifdef INJECT_FAULTS
	if (skip_nth_end && __sync_add_and_fetch(&ends_seen, 1) == skip_nth_end)
		return 0;
#endif
	if ((int)ctx[1])
		set->slot[bounded_way(way)].outcome = OUTCOME_FAILED;
	if (cfg.is_chained && !only_spins(set->slot[bounded_way(way)].flags))
		set_mark(id, MARK_IN_KERNEL_WAIT, false);
	close_wait(set, bounded_way(way), id, bpf_ktime_get_ns());
	if (delays[0].ns && tracing && !(int)ctx[1])
		inject_delay(ctx[0]);
	return 0;
}

static __always_inline void note_release(void *ctx, __u32 buffer, __u64 lock)
{
	struct stack_buffer *stack = bpf_map_lookup_elem(&holder_stacks, &buffer);
	struct fact_record fact;
	long bytes;

	if (!stack || !begin_fact(&fact, lock, FACT_RELEASED))
		return;
	/* Without the tracepoint, only the stack tells that it was a release. */
	if (has_release_event && sheds_stacks()) {
		send_release(&fact, lock, STACK_WAS_SHED);
		return;
	}
	bytes = bpf_get_stack(ctx, stack, cfg.stack_words * sizeof(__u64), 0);
	send_release(&fact, lock, bytes > 0 ? store_stack(stack, (__u64)bytes / sizeof(__u64)) : 0);
}

/* No filter by task: a target may wait for anyone. */
TRACEPOINT(contended_release, on_release)
{
	note_release(ctx, 0, ctx[0]);
	return 0;
}

SCHED_PROBE(sched_waking, on_wakeup)
{
	struct task_struct *waiter = (void *)ctx[0];
	struct wait_slot *slot = sleep_of(waiter->pid);
	bool by_task;

	if (!slot)
		return 0;
	by_task = !is_in_interrupt(ctx);
	/* Without the tracepoint above, a sleeping lock's holder still shows itself here. */
	if (by_task && (is_silent(slot->flags) ? !is_killed(waiter) : !has_release_event))
		note_release(ctx, 1, slot->lock);
	note_wakeup(slot->lock, waiter, by_task);
	return 0;
}

/* The reader runs it on each CPU. */
SEC("raw_tp")
int find_run_queue(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	run_queue = bpf_core_field_exists(task->se.cfs_rq) ?
			    (__u64)BPF_CORE_READ(task, se.cfs_rq, rq) :
			    0;
	return 0;
}

static __always_inline bool end_was_skipped(const struct wait_slot *slot, __u32 id,
					    const struct flush_args *args)
{
	struct task_struct *task = (void *)slot->task;
	__u64 switched = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) - slot->switches;
	__u32 state = BPF_CORE_READ(task, __state);

	if (waiter_is_gone(slot, id) ||
	    ((only_spins(slot->flags) || is_silent(slot->flags)) && switched))
		return true;
	if (!args->ends_missing)
		return false;
	/* Some end was skipped. Believe only in a wait that the task's state bears out. */
	if (only_spins(slot->flags))
		return args->stop_time || bpf_ktime_get_ns() - slot->begin > SPIN_GRACE_NS;
	return args->stop_time && !(state & TASK_UNINTERRUPTIBLE) &&
	       !(state && switched <= 1 && !(slot->flags & LCB_F_SPIN));
}

static __always_inline enum verdict judge_wait(struct wait_slot *slot, __u32 id,
					       const struct flush_args *args)
{
	return end_was_skipped(slot, id, args) ? WAIT_IS_STALE : WAIT_GOES_ON;
}
