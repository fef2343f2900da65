/* SPDX-License-Identifier: GPL-2.0 */
/* Lists who has certain open files: see util/locks/file/sharers.c. */
#ifndef PERF_LOCKS_BPF_SKEL_FILE_SHARERS_BPF_H
#define PERF_LOCKS_BPF_SKEL_FILE_SHARERS_BPF_H

#include "bpf_skel/file/locks.bpf.h"

/* A set of addresses. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_SOUGHT_FILES);
	__type(key, __u64);
	__type(value, __u8);
} sought_files SEC(".maps");

SEC("iter/task_file")
int list_sharers(struct bpf_iter__task_file *ctx)
{
	struct task_struct *task = ctx->task;
	struct file_sharer sharer = { .file = file_id(address_of(ctx->file)), .call = -1 };

	if (!task || !bpf_map_lookup_elem(&sought_files, &sharer.file))
		return 0;
	sharer.started = task->start_time;
	sharer.name.pid = pid_of(task);
	sharer.name.tid = tid_of(task);
	bpf_core_read(sharer.name.comm, COMM_LEN, &task->comm);
	sharer.kernel_pid = task->tgid;
	sharer.parent = pid_of(untrusted(task)->real_parent);
	if (task->__state & TASK_INTERRUPTIBLE)
		sharer.call = syscall_number(user_regs(task));
	bpf_seq_write(ctx->meta->seq, &sharer, sizeof(sharer));
	return 0;
}

#endif
