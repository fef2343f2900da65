/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The locks of virtual machines, which are found in the machine's own structures.
 *
 * A waiter for the GIL wakes every 5 ms to ask for it again, and one of a monitor's waiters does
 * much the same. So such a wait spans sleeps. When its thread gets a CPU it has ended only for now,
 * and it goes on if the next thing that the thread does is to sleep for the same lock.
 *
 *   sleep ──timeout── sleep ──timeout── sleep ──release── runs ...
 *   ├──────────────────── one wait ──────────────────────┤
 *
 * That the thread has had the lock in between cannot always be seen. So the wait goes on only after
 * a moment, and not once the thread has been seen to let go.
 */
#ifndef PERF_LOCKS_BPF_SKEL_VM_WAITS_BPF_H
#define PERF_LOCKS_BPF_SKEL_VM_WAITS_BPF_H

#include "bpf_skel/pthread/parking.bpf.h"

/* A waiter that a release has woken may well get the lock. One that has timed out may spin first.
 */
#define AFTER_RELEASE_NS 50000
#define AFTER_TIMEOUT_NS 1000000

/* That of the thread that has last gone to sleep on this CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct vm_wait);
} vm_waits SEC(".maps");

static __always_inline struct vm_wait *this_vm_wait(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&vm_waits, &zero);
}

static __always_inline bool spans_sleeps(const struct wait_slot *slot)
{
	return slot->flags & SLOT_SPANS_SLEEPS;
}

/* Reads what the current thread sleeps for, after begin_vm_walk(). Returns its enum parked_as. */
__noinline int read_vm_wait(struct vm_walk *w, __u64 futex, __u32 call_type, struct vm_wait *wait)
{
	if (!w || !wait)
		return NOT_PARKED;
	__builtin_memset(wait, 0, sizeof(*wait));
	w->sleep.thread = vm_notes_waits_in_thread(&w->layout) ? find_vm_thread(w) : 0;
	w->sleep.futex = futex;
	w->sleep.sp = regs_sp(user_regs(bpf_get_current_task_btf()));
	w->sleep.id = own_tid();
	w->sleep.is_at_mutex = futex_is_mutex(call_type);
	vm_read_wait(&w->layout, &w->sleep, wait);
	return wait->as;
}

/* The reader learns of a process from its sleeps on futexes, and such a child may have had none. */
__noinline int ask_about_fork(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 space = first_space_of(untrusted(task)->real_parent);
	const struct vm_layout *parent = bpf_map_lookup_elem(&vms, &space);
	struct user_record record = record_head(USER_VM_FORK, pid_of(task), 0);

	if (parent && vm_parks_in_poll(parent) &&
	    untrusted(task)->mm->start_stack == untrusted(task)->real_parent->mm->start_stack)
		bpf_ringbuf_output(&records, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
	return 0;
}

/* Whether the current thread, which is in ppoll(), waits for a lock there. */
__noinline int polls_for_lock(void)
{
	struct vm_wait *wait = this_vm_wait();
	struct walk *w = has_vms() ? this_walk() : NULL;

	if (!wait || !w)
		return false;
	if (!begin_vm_walk(&w->vm))
		return !w->vm.is_known && ask_about_fork();
	return vm_parks_in_poll(&w->vm.layout) &&
	       read_vm_wait(&w->vm, 0, 0, wait) == PARKED_FOR_MUTEX;
}

/* The word for the class of a lock's object. The reader gets to name it while it can. */
__noinline __u64 note_class(struct vm_walk *w, __u64 lock)
{
	struct user_vm_class *record;
	struct space_address key;

	if (!w)
		return 0;
	vm_read_class(&w->layout, lock, &w->frame);
	if (!w->frame.addr)
		return 0;
	key = (struct space_address){ w->space, vm_word(&w->layout, &w->frame) };
	record = bpf_map_lookup_elem(&rules, &key) ?
			 NULL :
			 bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (record) {
		record->head = record_head(USER_VM_CLASS, 0, 0);
		record->space = key.space;
		record->class = w->frame;
		bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	}
	return key.addr;
}

static __always_inline void mark_sleep(struct wait_slot *slot, const struct vm_wait *wait)
{
	slot->flags = wait->is_aside ? SLOT_IS_ASIDE : 0;
	if (parked_spans_sleeps(wait->as))
		slot->flags |= SLOT_SPANS_SLEEPS;
}

/* As note_parking(). False if the wait is for no lock of a machine's. */
__noinline int note_vm_wait(struct wait_slot *slot, __u64 futex)
{
	struct vm_wait *wait = this_vm_wait();
	struct walk *w = this_walk();

	if (!slot || !wait || !w || !w->vm.layout.kind || !(w->vm.is_inside || w->stuck))
		return false;
	/* A service thread is not in the list, which is not searched for it at every sleep. */
	if (vm_notes_waits_in_thread(&w->vm.layout) && !w->vm.has_frames && !w->stuck)
		return false;
	if (!read_vm_wait(&w->vm, futex, slot->timed.key.type, wait))
		return false;
	mark_sleep(slot, wait);
	slot->timed.key.label = wait->as;
	slot->timed.key.lock = wait->lock;
	if (parked_has_class(wait->as))
		slot->timed.key.detail = note_class(&w->vm, wait->lock);
	slot->word = slot->lock;
	slot->copy = 0;
	move_to_lock(slot, futex, wait->lock, wait->lock);
	return true;
}

/* Whether the current thread, whose wait spans sleeps, is about to sleep for that lock again. */
__noinline int sleeps_again(struct wait_slot *slot, const struct futex_call *call)
{
	struct vm_wait *wait = this_vm_wait();
	struct walk *w = this_walk();

	if (!slot || !call || !wait || !w ||
	    bpf_ktime_get_ns() - slot->end >
		    (slot->flags & SLOT_HAS_TIMED_OUT ? AFTER_TIMEOUT_NS : AFTER_RELEASE_NS))
		return false;
	if (!begin_vm_walk(&w->vm) ||
	    !read_vm_wait(&w->vm, call->addr, type_of_call(bpf_get_current_task_btf(), call),
			  wait) ||
	    wait->lock != slot->timed.lock)
		return false;
	mark_sleep(slot, wait);
	return true;
}

/* The current thread does something else than sleep, so a wait that had ended for now has ended. */
__noinline int end_spanning_wait(void)
{
	__u32 id = bpf_get_current_pid_tgid();
	int way = has_vms() ? find_sleep(id) : -1;
	struct wait_set *set = way < 0 ? NULL : set_of(id);
	struct wait_slot *slot = set ? &set->slot[bounded_way(way)] : NULL;

	return slot && spans_sleeps(slot) && !slot->is_asleep ? end_user_wait(id, way, slot->end) :
								0;
}

#endif
