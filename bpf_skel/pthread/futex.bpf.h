/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which futex a thread is at, read off its saved registers.
 *
 * An address alone is not a lock: forks have their own locks at the same address, and one shared
 * lock can be mapped at several. As in the kernel, a futex is its process and address if its memory
 * is private, and its file and offset if that is shared.
 *
 * Limits:
 * - Only sleeps in 64-bit futex() calls are traced: not futex_waitv(), nor 32-bit programs. why
 *   shows those as doubtful.
 * - On PREEMPT_RT a mapping cannot be looked up from the scheduler, so a robust or process-shared
 *   lock has no holder.
 */
#ifndef PERF_LOCKS_BPF_SKEL_FUTEX_BPF_H
#define PERF_LOCKS_BPF_SKEL_FUTEX_BPF_H

#include "bpf_skel/pthread/pthread_data.h"
#include "bpf_skel/user/user.bpf.h"

#define VM_MAYSHARE 0x80

/* How long we trust that an address is still mapped as it was. */
#define MAPPING_KEEPS_NS 1000000000ULL

struct futex_call {
	__u64 addr;
	__u32 command, value;
	bool is_private, has_timeout;
};

struct known_futex {
	__u64 id, time;
};

/* By first space and address: a look at a mapping costs an interrupt here. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct space_address);
	__type(value, struct known_futex);
} known_futexes SEC(".maps");

/*
 * After a stop, a timed wait goes on as restart_syscall, with its arguments still in their
 * registers. What poll() leaves in the same place has a plain 0 or 1 for flags.
 */
static __always_inline bool restarts_futex(struct task_struct *task, const struct pt_regs *regs)
{
	return (__u64)BPF_CORE_READ(task, restart_block.futex.uaddr) == syscall_arg(regs, 0) &&
	       BPF_CORE_READ(task, restart_block.futex.val) == (__u32)syscall_arg(regs, 2) &&
	       BPF_CORE_READ(task, restart_block.futex.flags) > 1;
}

/* False if the task is in no futex call. */
static __always_inline bool read_futex_call(struct task_struct *task, struct futex_call *call)
{
	const struct pt_regs *regs = user_regs(task);
	long number = syscall_number(regs), rewound = rewound_syscall(regs);

	/* A running program may have such registers too, but no open wait. */
	if (number < 0 && (rewound == SYS_FUTEX || rewound == SYS_RESTART) &&
	    find_sleep(task->pid) >= 0)
		number = rewound;
	if (number != SYS_FUTEX && (number != SYS_RESTART || !restarts_futex(task, regs)))
		return false;
	call->addr = syscall_arg(regs, 0);
	call->command = syscall_arg(regs, 1) & FUTEX_COMMAND;
	call->is_private = syscall_arg(regs, 1) & FUTEX_PRIVATE_FLAG;
	call->value = syscall_arg(regs, 2);
	call->has_timeout = syscall_arg(regs, 3);
	return true;
}

static __always_inline __u8 type_of_call(struct task_struct *task, const struct futex_call *call)
{
	return futex_call_type(call->command, call->value, call->addr - regs_sp(user_regs(task)));
}

/* A virtual machine may wait for its lock in ppoll(). The list of files stands for the futex. */
static __always_inline bool read_poll(struct task_struct *task, struct futex_call *call)
{
	const struct pt_regs *regs = user_regs(task);

	if (syscall_number(regs) != SYS_PPOLL || !has_vms())
		return false;
	*call = (struct futex_call){ syscall_arg(regs, 0), FUTEX_WAIT, .is_private = true };
	return true;
}

static __always_inline bool read_futex_wait(struct task_struct *task, struct futex_call *call)
{
	if (read_futex_call(task, call))
		return futex_waits(call->command);
	return read_poll(task, call) && find_sleep(task->pid) >= 0;
}

static __always_inline __u64 futex_id(__u64 owner, __u64 offset)
{
	return ((owner * GOLDEN_RATIO & -LEAST_PAGE_BYTES) + offset) & ~LOCK_IS_SHARED;
}

struct futex_search {
	__u64 addr, id;
};

static long identify_mapping(struct task_struct *task, struct vm_area_struct *vma,
			     struct futex_search *search)
{
	__u64 offset = vma->vm_pgoff * cfg.page_bytes + search->addr - vma->vm_start;
	__u64 file = (__u64)BPF_CORE_READ(vma, vm_file, f_mapping);

	if (file && (vma->vm_flags & VM_MAYSHARE))
		search->id = futex_id(file, offset) | LOCK_IS_SHARED;
	return 0;
}

#ifdef INJECT_FAULTS
/* Whenever a thread goes to sleep, as if another had its mmap_lock. */
const volatile bool has_busy_mappings = false;
#define seems_busy(task) (has_busy_mappings && (task)->__state)
#else
#define seems_busy(task) false
#endif

/*
 * The futex's id in the stream. If its mapping cannot be looked at just now, all that it may be
 * is marked as having lost a fact.
 */
static __always_inline __u64 identify_futex(struct task_struct *task, const struct futex_call *call,
					    bool is_counted)
{
	struct futex_search search = { call->addr, futex_id(task->tgid, call->addr) };
	__u64 if_shared = call->addr | LOCK_IS_SHARED;
	struct known_futex *known, found;
	struct space_address key;

	if (!cfg.by_holder || call->is_private || (!is_counted && !is_watched(if_shared)))
		return search.id;
	/* A program's own variables and its heap are not shared. */
	if (call->addr >= untrusted(task)->mm->start_data && call->addr < untrusted(task)->mm->brk)
		return search.id;
	key = (struct space_address){ first_space_of(task), call->addr };
	known = bpf_map_lookup_elem(&known_futexes, &key);
	found.time = bpf_ktime_get_ns();
	if (known && found.time - known->time < MAPPING_KEEPS_NS)
		return known->id;
	if (!seems_busy(task) && !bpf_find_vma(task, call->addr, identify_mapping, &search, 0)) {
		found.id = search.id;
		bpf_map_update_elem(&known_futexes, &key, &found, BPF_ANY);
		return found.id;
	}
	if (known)
		return known->id;
	lose_fact(if_shared);
	return UNKNOWN_LOCK;
}

#endif
