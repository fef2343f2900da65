/* SPDX-License-Identifier: GPL-2.0 */
/* What can be read off any task, even one that is known only by its address. */
#ifndef PERF_LOCKS_BPF_SKEL_SLEEPER_BPF_H
#define PERF_LOCKS_BPF_SKEL_SLEEPER_BPF_H

#include "bpf_skel/common/object_types.h"
#include "bpf_skel/common/target.bpf.h"

#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_NOLOAD 0x400 /* with TASK_UNINTERRUPTIBLE, a kernel thread that has no work */
#define TASK_FROZEN 0x8000

#define RWSEM_WRITER_OR_WAITERS 3

/* Whether one more reader of the task's mmap_lock would have to wait. */
static __always_inline bool has_locked_memory(struct task_struct *task)
{
	struct mm_struct___more *mm = (void *)BPF_CORE_READ(task, mm);
	struct rw_semaphore *lock = mm ? __builtin_preserve_access_index(&mm->mmap_lock) : NULL;

	if (!lock)
		return false;
	if (bpf_core_field_exists(lock->count))
		return BPF_CORE_READ(lock, count.counter) & RWSEM_WRITER_OR_WAITERS;
	return BPF_CORE_READ((struct rw_semaphore___rt *)lock, rwbase.rtmutex.owner) != NULL;
}

static __always_inline bool awaits_io(struct task_struct *task)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro */
	return BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___more *)task, in_iowait);
}

static __always_inline bool runs_program(struct task_struct *task)
{
	return BPF_CORE_READ(task, mm) && !(BPF_CORE_READ(task, flags) & PF_KTHREAD);
}

#endif
