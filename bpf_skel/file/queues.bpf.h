/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the request that a sleeping thread has in the kernel's queue.
 *
 * /proc/locks names neither the thread nor the path, and stops every file lock of the machine while
 * it is read. But a waiter sleeps in a wait queue that is a member of its request, by an entry on
 * its own stack. So the stack is searched for that entry, which leads to the request.
 */
#ifndef PERF_LOCKS_BPF_SKEL_FILE_QUEUES_BPF_H
#define PERF_LOCKS_BPF_SKEL_FILE_QUEUES_BPF_H

#include "bpf_skel/file/locks.bpf.h"

/* Below the registers of the program. */
#define STACK_WORDS_SEARCHED 512

struct wait_queue_entry {
	void *private;
	struct list_head entry;
} __attribute__((preserve_access_index));

const volatile bool call_may_wait[NR_CALL_NUMBERS] = {};

struct stack_search {
	__u64 task, top, request;
	__u32 pid;
};

static long stack_step(__u32 i, struct stack_search *search)
{
	__u64 at = search->top - (__u64)i * sizeof(__u64), link, head, request;

	if (word_at(at) != search->task)
		return 0;
	link = at - bpf_core_field_offset(struct wait_queue_entry, private) +
	       bpf_core_field_offset(struct wait_queue_entry, entry);
	head = word_at(link);
	if (head == link || word_at(head) != link)
		return 0;
	/* It may be another queue, as of a FIFO that is opened. A request is in no list of locks.
	 */
	request = head - bpf_core_field_offset(struct wait_queue_head, head) - lock_offset(wait);
	if (word_at(request + lock_offset(list)) != request + lock_offset(list) ||
	    !lock_member(request, blocker) || (__u32)lock_member(request, pid) != search->pid)
		return 0;
	search->request = request;
	return 1;
}

/* 0 if the thread is in no queue for a file lock. */
static __always_inline __u64 queued_request(struct task_struct *task)
{
	struct stack_search search = {};
	struct pt_regs *regs;
	__u64 call;

	if (!untrusted(task)->mm || !(task->__state & TASK_INTERRUPTIBLE))
		return 0;
	regs = user_regs(task);
	call = syscall_number(regs);
	asm volatile("" : "+r"(call));
	if (call >= NR_CALL_NUMBERS || !call_may_wait[call])
		return 0;
	search.task = address_of(task);
	search.top = address_of(regs);
	search.pid = task->tgid;
	bpf_loop(STACK_WORDS_SEARCHED, stack_step, &search, 0);
	return search.request;
}

static long queue_step(__u32 i, __u64 *lock)
{
	__u64 ahead = lock_member(*lock, blocker);

	if (ahead)
		*lock = ahead;
	return !ahead;
}

/* Requests that conflict with each other queue behind each other, and the first behind a lock. */
__noinline __u64 head_of_queue(__u64 request)
{
	__u64 lock = request;

	bpf_loop(MAX_LOCKS_WALKED, queue_step, &lock, 0);
	return lock == request ? 0 : lock;
}

/* Who breaks a lease has no open file yet. */
__noinline __u64 file_of_request(__u64 request)
{
	__u64 lease, file = lock_member(request, file);

	if (file)
		return file;
	lease = head_of_queue(request);
	return lock_member(lease, file);
}

static __always_inline __u64 inode_of_file(__u64 file)
{
	return (__u64)BPF_CORE_READ((struct file *)file, f_inode);
}

#endif
