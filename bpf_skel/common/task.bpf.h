/* SPDX-License-Identifier: GPL-2.0 */
/* Reads a thread that may go on running meanwhile. It needs to be known only by its address. */
#ifndef PERF_LOCKS_BPF_SKEL_TASK_BPF_H
#define PERF_LOCKS_BPF_SKEL_TASK_BPF_H

#include "bpf_skel/common/arrival.bpf.h"
#include "bpf_skel/common/sleeper.bpf.h"
#include "bpf_skel/common/task_data.h"

static __always_inline char state_letter(__u32 state)
{
	if (state & TASK_DEAD)
		return 'Z';
	if (state & TASK_STOPPED)
		return 'T';
	if (state & TASK_TRACED)
		return 't';
	if (state & TASK_NOLOAD)
		return 'I';
	if (state & TASK_INTERRUPTIBLE)
		return 'S';
	return state ? 'D' : 'R';
}

static __always_inline __u64 switches_at(struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

static __always_inline __u64 first_space_at(struct task_struct *task, __u32 pid)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	return space_id(pid, BPF_CORE_READ(mm, exe_file, f_inode, i_ino),
			BPF_CORE_READ(mm, start_code), BPF_CORE_READ(mm, end_code),
			BPF_CORE_READ(mm, start_stack));
}

/* Who the task at @address is, and its state. The rest of @record is zeros. */
__noinline int read_task(struct task_record *record, __u64 address)
{
	struct task_struct *task = (void *)address;

	if (!record)
		return 0;
	__builtin_memset(record, 0, sizeof(*record));
	record->call = -1;
	record->address = address;
	record->name.tid = tid_at(task);
	record->name.pid = tid_at(BPF_CORE_READ(task, group_leader));
	BPF_CORE_READ_INTO(&record->name.comm, task, comm);
	record->own_id = own_id_at(address);
	record->kernel_id = BPF_CORE_READ(task, pid);
	record->parent = tid_at(BPF_CORE_READ(task, real_parent, group_leader));
	record->started = BPF_CORE_READ(task, start_time);
	record->exit_futex = (__u64)BPF_CORE_READ(task, clear_child_tid);
	record->switches = switches_at(task);
	record->state = state_letter(BPF_CORE_READ(task, __state));
	if (runs_program(task))
		record->space = first_space_at(task, record->name.pid);
	if (awaits_io(task))
		record->flags |= TASK_AWAITS_IO;
	if (has_locked_memory(task))
		record->flags |= TASK_HAS_LOCKED_MEMORY;
	if (is_on_cpu(task))
		record->flags |= TASK_IS_ON_CPU;
	return 0;
}

/* Of one that is off its CPU. */
static __always_inline void read_position(struct task_record *record, struct task_struct *task,
					  const struct pt_regs *regs)
{
	record->since = last_ran(task);
	if (!record->space)
		return;
	record->call = syscall_number(regs);
	record->regs = registers_in_kernel(regs);
	copy_saved_regs(record->saved, regs);
	for (int i = 0; i < CALL_ARGS; i++)
		record->args[i] = syscall_arg(regs, i);
}

/* If so, what has been read of it may be of two sleeps. */
static __always_inline bool has_run_since(const struct task_record *record,
					  struct task_struct *task)
{
	asm volatile("" ::: "memory");
	return is_on_cpu(task) || switches_at(task) != record->switches;
}

#endif
