/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which of the kernel's locks a thread sleeps on, when nobody saw it go to sleep.
 *
 * A task names its rt-mutex, and on some kernels its mutex. Any other lock is among the words at
 * the top of its stack: see stack_top.bpf.h. Such a word is taken for the lock only if it leads to
 * a lock's queue that has an entry of this task, lying on this task's stack.
 *
 *   word ──> lock.queue ──> entry ──> entry ──> entry.task == the sleeper
 *
 * A queue is walked once for each look, however many wait in it.
 *
 * Limits:
 * - A folio lock and the readers of a per-CPU rwsem name no holder. Nor does a frozen file system
 *   record who froze it.
 * - Of an rwsem's readers, some kernels name the latest. A mapping's readers are found only if all
 *   of them sleep in page faults.
 * - A wait for a semaphore, a bit lock or a completion is not identified. It is shown as blocked in
 *   the kernel, with its stack.
 */
#ifndef PERF_LOCKS_BPF_SKEL_KERNEL_WAIT_BPF_H
#define PERF_LOCKS_BPF_SKEL_KERNEL_WAIT_BPF_H

#include "bpf_skel/blocked/blocked_data.h"
#include "bpf_skel/common/sleeper.bpf.h"
#include "bpf_skel/kernel/stack_top.bpf.h"

/* Set in what is no mutex: the kernel's tags for semaphores, and its mark of a woken waiter. */
#define NO_MUTEX 3
#define MUTEX_HAS_WAITERS 1
#define RWSEM_HAS_WAITERS 2
/* Of its count: the bits between the flags and the readers, and those above any number of them. */
#define RWSEM_UNUSED_BITS 0xffffff00000000f8ULL
#define RWSEM_READER_SHIFT 8
#define WQ_FLAG_CUSTOM 4 /* in a per-CPU rwsem's queue, a reader */
#define SB_FREEZE_COMPLETE 4
#define MAX_HZ 1000
#define FIRST_JIFFIES ((1ULL << 32) - 300ULL * MAX_HZ) /* at the least */
#define LARGEST_PAGE_SHIFT 16
#define FAULT_FLAG_MKWRITE 2 /* while it is set, the flag of the mapping's lock is put aside */
#define MAX_QUEUED 131072

/* The waiters of mutexes and rwsems both begin with a list's node and their task. */
#define TASK_IN_WAITER 16

const volatile __u32 blocker_offset; /* in a task; 0 if the kernel does not keep it */
/* Otherwise an rwsem goes on naming a reader that has left. */
const volatile bool forgets_readers;
const volatile __s32 futex_call;

struct queued {
	__u64 look, queue, node;
};

/* By the task's address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_QUEUED);
	__type(key, __u64);
	__type(value, struct queued);
} queued_tasks SEC(".maps");

__u64 this_look;
static struct stack_buffer sleeper_stack;

struct queue_walk {
	struct queued at;
	__u64 first, task_offset;
};

/* 0 unless the node lies on the stack of the task that it names. */
static __always_inline __u64 task_of_node(__u64 node, __u64 task_offset)
{
	struct task_struct *task = (void *)word_at(node + task_offset);
	__u64 stack = (__u64)BPF_CORE_READ(task, stack);

	return stack && node - stack < MAX_KERNEL_STACK ? (__u64)task : 0;
}

static long note_queued(__u32 i, struct queue_walk *walk)
{
	__u64 task = task_of_node(walk->at.node, walk->task_offset);

	if (!task || bpf_map_update_elem(&queued_tasks, &task, &walk->at, BPF_ANY))
		return 1;
	walk->at.node = word_at(walk->at.node);
	return walk->at.node == walk->first;
}

static __always_inline __u64 known_node(__u64 task, __u64 queue)
{
	const struct queued *known = bpf_map_lookup_elem(&queued_tasks, &task);

	return known && known->look == this_look && known->queue == queue ? known->node : 0;
}

/* The task's node in @queue, or 0. That is a list's head if @is_head, else points to a ring. */
__noinline __u64 node_in_queue(__u64 task, __u64 queue, __u64 task_offset, int is_head)
{
	__u64 first = word_at(queue), first_task = task_of_node(first, task_offset);
	struct queue_walk walk = { { this_look, queue, first }, first, task_offset };

	if (!first_task || !is_linked(first))
		return 0;
	if (is_head &&
	    (word_at(first + sizeof(__u64)) != queue || task_of_node(queue, task_offset)))
		return 0;
	if (!known_node(first_task, queue))
		bpf_loop(MAX_QUEUED, note_queued, &walk, 0);
	return known_node(task, queue);
}

/* On PREEMPT_RT, a mutex and an rwsem have neither member. */
#define NODE_IN_LOCK(task, lock, older, newer)                                                     \
	({                                                                                         \
		__u64 node_ = 0;                                                                   \
                                                                                                   \
		if (bpf_core_field_exists(newer, first_waiter))                                    \
			node_ = node_in_queue(task,                                                \
					      (lock) + bpf_core_field_offset(newer, first_waiter), \
					      TASK_IN_WAITER, false);                              \
		else if (bpf_core_field_exists(older, wait_list))                                  \
			node_ = node_in_queue(task,                                                \
					      (lock) + bpf_core_field_offset(older, wait_list),    \
					      TASK_IN_WAITER, true);                               \
		node_;                                                                             \
	})

static __always_inline bool is_task(__u64 address)
{
	struct task_struct *task = (void *)address;
	int pid = BPF_CORE_READ(task, tgid);

	return pid > 0 && BPF_CORE_READ(task, group_leader, pid) == pid;
}

/* These three return the flags of the task's wait for such a lock at @lock, or -1. */

__noinline int wait_for_rwsem(__u64 task, __u64 lock)
{
	struct rw_semaphore *rwsem = (void *)lock;
	struct rwsem_waiter *waiter;
	__u64 count, timeout;

	if (!bpf_core_field_exists(rwsem->count))
		return -1;
	count = BPF_CORE_READ(rwsem, count.counter);
	if (!(count & RWSEM_HAS_WAITERS) || (count & RWSEM_UNUSED_BITS))
		return -1;
	waiter = (void *)NODE_IN_LOCK(task, lock, struct rw_semaphore___list,
				      struct rw_semaphore___first_waiter);
	/* Its waiters have a time that those of a mutex lack. */
	timeout = BPF_CORE_READ(waiter, timeout);
	if (timeout < FIRST_JIFFIES || timeout > bpf_jiffies64() + MAX_HZ)
		return -1;
	return BPF_CORE_READ(waiter, type) == RWSEM_WAITING_FOR_READ ? LCB_F_READ : LCB_F_WRITE;
}

__noinline int wait_for_mutex(__u64 task, __u64 lock)
{
	struct mutex *mutex = (void *)lock;
	__u64 owner;

	if (!bpf_core_field_exists(mutex->owner))
		return -1;
	owner = BPF_CORE_READ(mutex, owner.counter);
	if (!(owner & MUTEX_HAS_WAITERS) || !is_task(owner & ~(__u64)OWNER_FLAGS))
		return -1;
	return NODE_IN_LOCK(task, lock, struct mutex, struct mutex___first_waiter) ? LCB_F_MUTEX :
										     -1;
}

/* @entry is the task's own in the queue of any such lock, or 0. */
__noinline int wait_for_percpu_rwsem(__u64 task, __u64 lock, __u64 entry)
{
	__u64 offset = bpf_core_field_offset(struct wait_queue_entry, entry);
	struct percpu_rw_semaphore *sem = (void *)lock;

	if (BPF_CORE_READ(sem, block.counter) != 1 || BPF_CORE_READ(sem, rss.gp_count) <= 0 ||
	    !BPF_CORE_READ(sem, read_count))
		return -1;
	lock += bpf_core_field_offset(struct percpu_rw_semaphore, waiters.head);
	/* A writer that is next waits outside the queue, for the readers to leave. */
	if (!entry)
		return (__u64)BPF_CORE_READ(sem, writer.task) == task && is_linked(lock) ?
			       LCB_F_PERCPU | LCB_F_WRITE :
			       -1;
	if (node_in_queue(task, lock,
			  bpf_core_field_offset(struct wait_queue_entry, private) - offset,
			  true) != entry + offset)
		return -1;
	if (BPF_CORE_READ((struct wait_queue_entry *)entry, flags) & WQ_FLAG_CUSTOM)
		return LCB_F_PERCPU | LCB_F_READ;
	return LCB_F_PERCPU | LCB_F_WRITE;
}

/* The end of an rwsem looks like a mutex, so it is tried first. */
enum attempt {
	TRY_RWSEM,
	TRY_MUTEX,
	TRY_PERCPU_RWSEM,
};

struct lock_search {
	struct stack_top *top;
	struct kernel_wait *wait;
	__u64 entry;
};

__noinline int attempt_lock(__u32 attempt, __u64 task, __u64 lock, __u64 entry)
{
	switch (attempt) {
	case TRY_RWSEM:
		return wait_for_rwsem(task, lock);
	case TRY_MUTEX:
		return wait_for_mutex(task, lock);
	default:
		return wait_for_percpu_rwsem(task, lock, entry);
	}
}

static __always_inline long try_word(__u32 i, struct lock_search *search, __u32 attempt)
{
	const struct stack_top *top = search->top;
	__u64 lock = top_word(top, i);
	int flags;

	if (i >= top->nr || !may_be_object(lock))
		return 0;
	flags = attempt_lock(attempt, top->task, lock, search->entry);
	if (flags < 0)
		return 0;
	search->wait->lock = lock;
	search->wait->flags = flags;
	return 1;
}

static long try_listing_lock(__u32 i, struct lock_search *search)
{
	return try_word(i % SLEEPER_WORDS, search, i / SLEEPER_WORDS);
}

static long try_percpu_rwsem(__u32 i, struct lock_search *search)
{
	return try_word(i, search, TRY_PERCPU_RWSEM);
}

static long try_waiter(__u32 i, struct search *search)
{
	const struct stack_top *top = search->top;

	search->found = top_word(top, i) == top->task &&
			is_linked(top->sp + i * sizeof(__u64) - TASK_IN_WAITER);
	return search->found != 0;
}

/* The first test is all that an idle thread costs. */
__noinline int search_stack(struct kernel_wait *wait, struct stack_top *top, int is_blocked)
{
	struct lock_search search = { .top = top, .wait = wait };
	struct search waiter = { .top = top };

	if (!wait || !top)
		return 0;
	bpf_loop(top->nr, try_waiter, &waiter, 0);
	if (waiter.found)
		bpf_loop(TRY_PERCPU_RWSEM * SLEEPER_WORDS, try_listing_lock, &search, 0);
	if (wait->lock || !is_blocked)
		return 0;
	search.entry = find_queue_entry(top, QUEUE_OF_PERCPU_RWSEM);
	bpf_loop(top->nr, try_percpu_rwsem, &search, 0);
	return 0;
}

static __always_inline void ask_task(struct kernel_wait *wait, struct task_struct *task)
{
	struct task_struct___pi *pi = (void *)task;
	__u64 blocker = blocker_offset ? word_at(address_of(task) + blocker_offset) : 0;

	if (blocker && !(blocker & NO_MUTEX)) {
		wait->lock = blocker;
		wait->flags = LCB_F_MUTEX;
	} else if (bpf_core_field_exists(pi->pi_blocked_on) && pi->pi_blocked_on) {
		wait->lock = (__u64)BPF_CORE_READ(pi, pi_blocked_on, lock);
		wait->flags = LCB_F_RT;
	}
}

/* It shows only until it has all the locks, and has written the file system out. */
static __always_inline __u64 freezer_of(__u64 super)
{
	struct super_block___frozen *sb = (void *)super;

	if (BPF_CORE_READ_BITFIELD_PROBED(sb, s_writers.frozen) == SB_FREEZE_COMPLETE)
		return 0;
	for (int level = 0; level < FREEZE_LEVELS; level++) {
		struct percpu_rw_semaphore *sem = (void *)(super + freeze_lock_offset(level));
		__u64 writer = (__u64)BPF_CORE_READ(sem, writer.task);

		if (writer)
			return writer;
	}
	return owner_of(super + bpf_core_field_offset(struct super_block___frozen, s_umount),
			LCB_F_WRITE);
}

static __always_inline __u64 readers_of(__u64 lock, __u32 flags)
{
	struct vm_area_struct___lock *vma = (void *)lock;
	struct rw_semaphore *rwsem = (void *)lock;

	/* One more reference stands for its place in the address space. */
	if (flags == TYPE_VMA && bpf_core_field_exists(vma->vm_refcnt))
		return BPF_CORE_READ(vma, vm_refcnt.refs.counter) - VMA_HAS_WRITER - 1;
	if ((flags == LCB_F_READ || flags == LCB_F_WRITE) && bpf_core_field_exists(rwsem->count))
		return (__u64)BPF_CORE_READ(rwsem, count.counter) >> RWSEM_READER_SHIFT;
	return 0;
}

__noinline __u64 holder_of(__u64 lock, __u32 flags, __u32 label)
{
	struct rw_semaphore *rwsem = (void *)lock;
	__u64 owner = owner_of(lock, flags);

	if (is_freeze_wait(flags, label))
		return freezer_of(lock - (__u16)label);
	if (flags == (LCB_F_PERCPU | LCB_F_READ))
		return (__u64)BPF_CORE_READ((struct percpu_rw_semaphore *)lock, writer.task);
	if (owner || !forgets_readers || !bpf_core_field_exists(rwsem->owner) ||
	    !readers_of(lock, flags))
		return owner;
	owner = BPF_CORE_READ(rwsem, owner.counter) & ~(__u64)OWNER_FLAGS;
	return is_task(owner) ? owner : 0;
}

static __always_inline void describe_lock(struct kernel_wait *wait, struct task_struct *task)
{
	__u64 lock = wait->lock, owner;

	/* On PREEMPT_RT, that may be the one inside an rwsem. */
	if (wait->flags == LCB_F_RT && bpf_core_field_exists(struct rw_semaphore___rt, rwbase)) {
		__u64 rwsem =
			lock - bpf_core_field_offset(struct rw_semaphore___rt, rwbase.rtmutex);

		lock = label_of_rwsem(rwsem) ? rwsem : lock;
	}
	place_lock(&wait->place, lock, wait->flags, task);
	wait->object = object_of_lock(lock, wait->place.label);
	owner = holder_of(wait->lock, wait->flags, wait->place.label);
	wait->owner = owner ? tid_at((void *)owner) : 0;
}

static __always_inline bool find_silent_wait(struct kernel_wait *wait, struct task_struct *task,
					     struct stack_top *top)
{
	struct silent_wait silent;

	if (!(awaits_io(task) && find_folio_wait(&silent, top)) &&
	    !(awaits_vma(task) && find_vma_wait(&silent, top)))
		return false;
	wait->lock = silent.lock;
	wait->flags = silent.type;
	wait->place.label = silent.label;
	wait->object = object_of_inode(silent.inode, FOR_PROBE);
	return true;
}

static long try_fault(__u32 i, struct search *search)
{
	const struct stack_top *top = search->top;
	struct vm_area_struct___range *vma = (void *)top_word(top, i);
	struct vm_fault *fault =
		(void *)(top->sp + i * sizeof(__u64) - bpf_core_field_offset(struct vm_fault, vma));
	__u64 address;

	if (!bpf_core_enum_value_exists(enum fault_flag, FAULT_FLAG_VMA_LOCK) ||
	    !may_be_object((__u64)vma) || (__u64)BPF_CORE_READ(vma, vm_mm) != search->wanted)
		return 0;
	address = BPF_CORE_READ(fault, address);
	if (address < BPF_CORE_READ(vma, vm_start) || address >= BPF_CORE_READ(vma, vm_end) ||
	    (BPF_CORE_READ(fault, real_address) - address) >> LARGEST_PAGE_SHIFT ||
	    !(BPF_CORE_READ(fault, flags) &
	      (bpf_core_enum_value(enum fault_flag, FAULT_FLAG_VMA_LOCK) | FAULT_FLAG_MKWRITE)))
		return 0;
	search->found = (__u64)vma;
	return 1;
}

/* A fault's record is in one of the outermost frames, just below the program's registers. */
static __always_inline __u64 find_fault_lock(struct task_struct *task)
{
	__u64 sp = sleeping_sp(task),
	      start = address_of(user_regs(task)) - SLEEPER_WORDS * sizeof(sp);
	struct search search = { .top = read_stack_top(task, start > sp ? start : sp),
				 .wanted = address_of(untrusted(task)->mm) };
	struct vm_area_struct___rwsem *older;

	if (!search.top)
		return 0;
	bpf_loop(search.top->nr, try_fault, &search, 0);
	older = (void *)search.found;
	return bpf_core_field_exists(older->vm_lock) ? (__u64)BPF_CORE_READ(older, vm_lock) :
						       search.found;
}

/* @look is another number for each listing. */
static __always_inline void find_kernel_wait(struct listed_thread *thread, struct task_struct *task,
					     __u64 look)
{
	const struct task_record *record = &thread->task;
	struct kernel_wait *wait = &thread->kernel;
	bool is_blocked = record->state == 'D';
	struct stack_top *top;
	long bytes;

	/* A futex has a queue too, and may have an rt-mutex, but it is the program's lock. */
	if (!naming.wanted || (!is_blocked && (record->state != 'S' || record->call == futex_call)))
		return;
	this_look = look;
	ask_task(wait, task);
	top = wait->lock ? NULL : read_stack_top(task, sleeping_sp(task));
	if (!top || !is_blocked || !find_silent_wait(wait, task, top)) {
		search_stack(wait, top, is_blocked);
		if (wait->lock)
			describe_lock(wait, task);
	}
	if (!wait->lock && !is_blocked)
		return;
	wait->readers = readers_of(wait->lock, wait->flags);
	if (is_blocked && record->regs.ip && record->call < 0)
		wait->fault_lock = find_fault_lock(task);
	bytes = bpf_get_task_stack(task, &sleeper_stack, sizeof(sleeper_stack), 0);
	if (bytes > 0)
		wait->stack = store_stack(&sleeper_stack, (__u64)bytes / sizeof(__u64));
}

#endif
