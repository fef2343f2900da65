/* SPDX-License-Identifier: GPL-2.0 */
/* What a sleeping thread waits for, by its state, its system call and that call's file. */
#ifndef PERF_LOCKS_BPF_SKEL_SLEEP_BPF_H
#define PERF_LOCKS_BPF_SKEL_SLEEP_BPF_H

#include "bpf_skel/common/object.bpf.h"
#include "bpf_skel/common/sleeper.bpf.h"
#include "bpf_skel/sched/sched_data.h"

#define DEVICE_MINOR_BITS 20
#define TTY_MAJOR 4
#define TTYAUX_MAJOR 5
#define PTY_FIRST_MAJOR 128
#define PTY_LAST_MAJOR 143

/* A kernel stack takes microseconds, so only these sleeps get one: blocked ones, and any. */
#define LONG_BLOCK_NS 50000
#define LONG_SLEEP_NS 10000000

const volatile __u8 call_classes[MAX_CALLS] = {};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, NR_DRAFTS);
	__type(key, __u32);
	__type(value, struct stack_buffer);
} stack_drafts SEC(".maps");

static __always_inline enum call_class class_of_call(long number)
{
	return number < 0 ? CALL_OTHER : call_classes[(__u64)number % MAX_CALLS];
}

static __always_inline bool is_terminal(struct file *file)
{
	struct inode___more *inode = (void *)BPF_CORE_READ(file, f_inode);
	__u32 major = BPF_CORE_READ(inode, i_rdev) >> DEVICE_MINOR_BITS;

	return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
	       (major >= PTY_FIRST_MAJOR && major <= PTY_LAST_MAJOR);
}

/* ACTIVITY_IDLE if the file says nothing, as a device or an eventfd does. */
__noinline int activity_on_file(__u64 address)
{
	struct file *file = (void *)address;
	__u32 type = type_of_file(file);

	if (type == TYPE_SOCKET)
		return ACTIVITY_SOCKET;
	if (type == TYPE_FIFO)
		return ACTIVITY_PIPE;
	if (type == TYPE_CHARACTER && is_terminal(file))
		return ACTIVITY_TERMINAL;
	/* Newer kernels call an anonymous inode a regular file. Its dentry is its own parent. */
	if (!type || type == TYPE_CHARACTER ||
	    BPF_CORE_READ((struct file___more *)file, f_path.dentry, d_parent) ==
		    BPF_CORE_READ((struct file___more *)file, f_path.dentry))
		return ACTIVITY_IDLE;
	return ACTIVITY_DISK;
}

static __always_inline bool is_frozen(struct task_struct *task)
{
	struct task_struct___more *more = (void *)task;

	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro */
	return bpf_core_field_exists(more->frozen) && BPF_CORE_READ_BITFIELD_PROBED(more, frozen);
}

/* The descriptor that the call is about, or -1. Only the current task's memory can be read. */
static __always_inline __u32 descriptor_of(const struct pt_regs *regs, enum call_class class,
					   bool is_current)
{
	__u32 fd = ~0U;

	if (class == CALL_IO || class == CALL_NAMES_FD)
		return syscall_arg(regs, 0);
	if (class == CALL_POLL && is_current && (__u32)syscall_arg(regs, 1) == 1 &&
	    bpf_probe_read_user(&fd, sizeof(fd), (void *)syscall_arg(regs, 0)))
		return ~0U;
	return fd;
}

static __always_inline enum activity activity_in_call(const struct pt_regs *regs,
						      enum call_class class, __u64 file)
{
	switch (class) {
	case CALL_IO:
		return activity_on_file(file);
	case CALL_PATH:
	case CALL_PATH_AT:
	case CALL_DISK:
		return ACTIVITY_DISK;
	case CALL_POLL:
		if (file)
			return activity_on_file(file);
		return (__u32)syscall_arg(regs, 1) ? ACTIVITY_POLL : ACTIVITY_TIMER;
	case CALL_SELECT:
		return (__u32)syscall_arg(regs, 0) ? ACTIVITY_POLL : ACTIVITY_TIMER;
	case CALL_EPOLL:
		return ACTIVITY_POLL;
	case CALL_TIMER:
		return ACTIVITY_TIMER;
	case CALL_FUTEX:
		return ACTIVITY_FUTEX;
	case CALL_EVENT:
		return ACTIVITY_EVENT;
	default:
		return ACTIVITY_IDLE;
	}
}

/* When the begin of a sleep was seen. */
enum seen {
	SEEN_NOW,
	SEEN_LATE,  /* by a look */
	SEEN_NEVER, /* it is from before the trace */
};

/* Sets the cycle's activity and call, and the thread's file. @state is that of the task. */
static __always_inline void classify_sleep(struct thread_state *t, const struct pt_regs *regs,
					   __u32 state, enum seen seen)
{
	struct task_struct *task = (void *)t->task;
	bool is_current = seen == SEEN_NOW, is_program = runs_program(task);
	bool is_blocked = (state & TASK_UNINTERRUPTIBLE) && !(state & TASK_NOLOAD);
	long number = is_program ? syscall_number(regs) : -1;
	enum call_class class = class_of_call(number);
	__u32 fd = descriptor_of(regs, class, is_current);
	enum activity activity;

	t->cycle.call = number;
	t->file = fd == ~0U ? 0 : (__u64)file_of((__u64)BPF_CORE_READ(task, files), fd);
	activity = activity_in_call(regs, class, t->file);
	if ((state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN)) || is_frozen(task)) {
		activity = ACTIVITY_STOPPED;
		t->file = 0;
	} else if (is_program && number < 0 && t->fault_ip == regs_ip(regs)) {
		activity = ACTIVITY_FAULT;
	} else if (awaits_io(task) && activity != ACTIVITY_POLL) {
		activity = ACTIVITY_DISK;
	} else if (is_blocked && (activity != ACTIVITY_DISK || seen == SEEN_NEVER)) {
		/* From before the trace, it may as well be a wait for a lock. */
		activity = ACTIVITY_KERNEL;
	}
	t->cycle.activity = activity;
	if (activity == ACTIVITY_POLL && (class != CALL_POLL || (__u32)syscall_arg(regs, 1) > 1))
		t->cycle.flags |= CYCLE_POLLS_MANY;
	/* The workers of io_uring have a program's memory, but no place in its code. */
	if (!is_program || !regs_ip(regs))
		t->cycle.flags |= CYCLE_IS_OF_KERNEL;
	if (is_current && (class == CALL_PATH || class == CALL_PATH_AT))
		t->cycle.object = object_of_text(class == CALL_PATH ? syscall_arg(regs, 0) :
								      syscall_arg(regs, 1),
						 t->cycle.left);
}

static long take_mapped_file(struct task_struct *task, struct vm_area_struct *vma, __u64 *file)
{
	*file = (__u64)BPF_CORE_READ(vma, vm_file);
	return 0;
}

/*
 * Of the current task. A system call may sleep in a fault too, which only its kernel stack can tell
 * for sure. If it has had one at all, the mapping's file takes the place of the call's.
 */
static __always_inline void find_faulted_file(struct thread_state *t, struct task_struct *task)
{
	__u64 file = 0;

	if (!untrusted(task)->mm || t->fault_ip != regs_ip(user_regs(task)))
		return;
	t->cycle.flags |= CYCLE_HAS_FAULTED;
	if (!bpf_find_vma(task, t->fault_address, take_mapped_file, &file, 0) && file) {
		t->cycle.flags |= CYCLE_NAMES_MAPPING;
		t->file = file;
	}
	/* The next call from this place may not fault. */
	if (t->cycle.activity != ACTIVITY_FAULT)
		t->fault_ip = 0;
}

/* The thread is still asleep, so its files and its stack stand still. */
static __always_inline void describe_sleep(struct thread_state *t, struct task_struct *task,
					   __u64 slept, enum draft draft)
{
	struct cycle_record *cycle = &t->cycle;
	bool is_blocked = (cycle->flags & CYCLE_HAS_FAULTED) ||
			  cycle->activity < FIRST_IDLE_ACTIVITY || cycle->activity == ACTIVITY_IDLE;
	struct stack_buffer *stack;
	long bytes;

	if (t->file)
		cycle->object = object_of_file((void *)t->file, draft);
	if (cycle->activity == ACTIVITY_IDLE && !untrusted(task)->mm && !t->is_followed)
		return;
	if (slept < (is_blocked ? LONG_BLOCK_NS : LONG_SLEEP_NS) ||
	    (!is_blocked && !t->is_followed))
		return;
	stack = bpf_map_lookup_elem(&stack_drafts, &(__u32){ draft });
	bytes = stack ? bpf_get_task_stack(task, stack, cfg.stack_words * sizeof(__u64), 0) : 0;
	if (bytes > 0)
		cycle->kernel_stack = store_stack(stack, (__u64)bytes / sizeof(__u64));
}

#endif
