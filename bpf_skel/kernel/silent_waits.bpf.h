/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Waits for folios and for mappings, which have no tracepoint. Each is one sleep, from the switch
 * away from its thread to the switch back.
 *
 * Every switch of the machine comes by here. So the tests go from the cheapest on: the state that
 * the tracepoint gives, then the task's own marks, and only then its stack.
 *
 * Limits:
 * - A folio of anonymous memory or of a block device has no path to show.
 * - A folio's holder is known only once it unlocks.
 */
#ifndef PERF_LOCKS_BPF_SKEL_SILENT_WAITS_BPF_H
#define PERF_LOCKS_BPF_SKEL_SILENT_WAITS_BPF_H

#define HAS_SILENT_WAITS

#include "bpf_skel/common/arrival.bpf.h"
#include "bpf_skel/common/sleeper.bpf.h"
#include "bpf_skel/common/sleeps.bpf.h"
#include "bpf_skel/kernel/stack_top.bpf.h"
#include "bpf_skel/user/unwind.bpf.h"

#define SIGKILL_BIT (1 << 8)

const volatile __u32 silent_waits = 0; /* bits of enum silent_bit */

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_buffer);
} sleeper_stacks SEC(".maps");

static __always_inline bool is_killed(struct task_struct *task)
{
	return task->pending.signal.sig[0] & SIGKILL_BIT;
}

/* The switch back was not seen if @is_late: see arrival.bpf.h. */
static __always_inline void close_silent_wait(struct task_struct *task, bool is_late)
{
	__u32 id = task->pid;
	struct wait_set *set = set_of(id);
	int found = find_sleep(id);
	__u64 way = bounded_way(found), end = 0;

	if (!set || found < 0)
		return;
	if (!is_late)
		end = bpf_ktime_get_ns();
	else if (switches_of(task) == set->slot[way].switches + 1)
		end = arrival_time(address_of(task));
	if (cfg.is_chained)
		set_mark(id, MARK_IN_KERNEL_WAIT, false);
	if (is_killed(task))
		set->slot[way].outcome = OUTCOME_FAILED;
	if (end)
		close_wait(set, way, id, end);
	else
		drop_stale_wait(set, way, owner_word(id, SLOT_OPEN));
}

static __always_inline void end_silent_wait(struct wait_slot *slot, struct task_struct *task)
{
	if (silent_waits && is_silent(slot->flags))
		close_silent_wait(task, false);
}

static __always_inline bool find_silent_wait(struct silent_wait *wait, void *ctx,
					     struct task_struct *task)
{
	bool is_io = awaits_io(task);
	struct stack_top *top;

	if (is_io ? !(silent_waits & SILENT_FOLIO_LOCK) :
		    !(silent_waits & SILENT_VMA) || !awaits_vma(task))
		return false;
	/* The tracepoint's arguments lie on the stack, just below the scheduler's frames. */
	top = read_stack_top(task, address_of(ctx));
	return top && (is_io ? find_folio_wait(wait, top) : find_vma_wait(wait, top)) &&
	       (silent_waits & silent_bit(wait->type, wait->label));
}

static __always_inline __u64 sleeper_stack_id(void *ctx)
{
	__u32 zero = 0;
	struct stack_buffer *stack = bpf_map_lookup_elem(&sleeper_stacks, &zero);
	long bytes = stack ? bpf_get_stack(ctx, stack, cfg.stack_words * sizeof(__u64), 0) : 0;

	return bytes > 0 ? store_stack(stack, (__u64)bytes / sizeof(__u64)) : 0;
}

static __always_inline struct wait_slot *open_silent_wait(void *ctx, struct task_struct *task,
							  const struct silent_wait *wait)
{
	bool is_counted = is_target(task) && is_target_lock(wait->lock, wait->type);
	__u32 id = task->pid;
	struct wait_set *set = set_of(id);
	int way = set && (is_counted || cfg.by_holder) ? claim_way(set, id) : -1;
	struct wait_slot *slot;

	if (way < 0)
		return NULL;
	slot = &set->slot[bounded_way(way)];
	describe_wait(slot, task, wait->lock, wait->type, is_counted);
	if (naming.wanted) {
		slot->timed.key.label = wait->label;
		slot->timed.key.object = object_of_inode(wait->inode, FOR_PROBE);
	}
	slot->flags = wait->type;
	slot->switches = switches_of(task);
	if (cfg.max_stack && slot->is_wanted)
		slot->timed.key.stack = sleeper_stack_id(ctx);
	if (cfg.unwinder_client && (is_counted || is_followed(task)))
		slot->timed.key.user_stack = user_stack_id(IN_SCHEDULER);
	if (cfg.is_chained)
		set_mark(id, MARK_IN_KERNEL_WAIT, true);
	open_wait(set, bounded_way(way), id);
	return slot;
}

static __always_inline struct wait_slot *begin_silent_wait(__u64 *ctx, struct wait_slot *open)
{
	struct task_struct *task = (void *)ctx[1];
	struct silent_wait wait;

	if (!silent_waits || (open && !is_silent(open->flags)))
		return open;
	if (open)
		close_silent_wait(task, true);
	if ((ctx[3] & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE || !tracing ||
	    !find_silent_wait(&wait, ctx, task))
		return NULL;
	return open_silent_wait(ctx, task, &wait);
}

#endif
