// SPDX-License-Identifier: GPL-2.0
/* Reads sleeping threads without waking them, as ptrace would. */
#include "bpf_skel/blocked/blocked_data.h"
#include "bpf_skel/kernel/kernel_locks.bpf.h"

#define BLOCKER_TYPE 3 /* 0 for a mutex */

struct task_struct___blocked_on {
	struct mutex *blocked_on;
} __attribute__((preserve_access_index));

struct task_struct___blocker {
	unsigned long blocker;
} __attribute__((preserve_access_index));

static __always_inline __u64 awaited_mutex(void *task)
{
	struct task_struct___blocked_on *first = task;
	struct task_struct___blocker *second = task;
	__u64 blocker;

	if (bpf_core_field_exists(second->blocker)) {
		blocker = BPF_CORE_READ(second, blocker);
		return blocker & BLOCKER_TYPE ? 0 : blocker;
	}
	/* Older debug kernels have a member of this name that points to something else. */
	return bpf_core_field_exists(first->blocked_on) ? (__u64)BPF_CORE_READ(first, blocked_on) :
							  0;
}

SEC("iter/task")
int list_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task, *owner;
	struct sleeper sleeper = {};

	if (!task || !task->__state)
		return 0;
	sleeper.tid = tid_of(task);
	sleeper.bp = regs_fp(user_regs(task));
	sleeper.mutex = awaited_mutex(task);
	owner = (void *)owner_of(sleeper.mutex, LCB_F_MUTEX);
	if (owner)
		sleeper.owner = tid_at(owner);
	bpf_seq_write(ctx->meta->seq, &sleeper, sizeof(sleeper));
	return 0;
}
