// SPDX-License-Identifier: GPL-2.0
/* Reads sleeping threads without waking them, as ptrace would. */
#include "bpf_skel/blocked/blocked_data.h"
#include "bpf_skel/kernel/kernel_locks.bpf.h"

/* Set in what is no mutex: the kernel's tags for semaphores, and its mark of a woken waiter. */
#define NO_MUTEX 3

const volatile __u32 blocker_offset; /* in a task; 0 if the kernel does not keep it */

static __always_inline __u64 awaited_mutex(void *task)
{
	__u64 blocker = 0;

	if (blocker_offset)
		bpf_probe_read_kernel(&blocker, sizeof(blocker), task + blocker_offset);
	return blocker & NO_MUTEX ? 0 : blocker;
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
