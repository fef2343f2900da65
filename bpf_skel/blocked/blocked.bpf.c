// SPDX-License-Identifier: GPL-2.0
/*
 * Lists all threads as they are now, without waking them as ptrace would. For a trace, it then
 * tells when the sleeps of some of them end.
 */
#include "bpf_skel/blocked/kernel_wait.bpf.h"
#include "bpf_skel/common/ends.bpf.h"
#include "bpf_skel/common/loop.bpf.h"
#include "bpf_skel/common/marks.bpf.h"
#include "bpf_skel/common/task.bpf.h"

/* The reader adds the sleepers, by the kernel's ids, and empties an entry to hear of it again. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 131072);
	__type(key, __u32);
	__type(value, struct wake_record);
} wakes SEC(".maps");

__u64 nr_resumed;

static __always_inline void name_thread(struct task_name *name, struct task_struct *task)
{
	name->pid = pid_of(task);
	name->tid = tid_of(task);
	bpf_core_read(name->comm, COMM_LEN, &task->comm);
}

SEC("iter/task")
int list_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	/* Too large for the stack. Only one listing runs at a time. */
	static struct listed_thread thread;
	struct task_record *record = &thread.task;

	if (!task)
		return 0;
	read_task(record, address_of(task));
	thread.kernel = (struct kernel_wait){};
	if (!cfg.nr_cgroups || in_target_cgroup(task))
		record->flags |= TASK_IS_IN_CGROUPS;
	if (record->state != 'R' && record->state != 'Z' && !(record->flags & TASK_IS_ON_CPU)) {
		read_position(record, task, user_regs(task));
		find_kernel_wait(&thread, task, ctx->meta->session_id);
		if (has_run_since(record, task)) {
			thread.kernel = (struct kernel_wait){};
			record->flags |= TASK_IS_ON_CPU;
			record->state = 'R';
			record->since = 0;
		}
	}
	bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
	return 0;
}

/* SIGINT, SIGQUIT, SIGKILL and SIGTERM. */
#define ENDING_SIGNALS (1 << 1 | 1 << 2 | 1 << 8 | 1 << 14)

static __always_inline __u64 pending_signals(struct task_struct *task)
{
	return task->pending.signal.sig[0] | untrusted(task)->signal->shared_pending.signal.sig[0];
}

SCHED_PROBE(sched_waking, on_wakeup)
{
	struct task_struct *task = (void *)ctx[0];
	__u32 id = task->pid;
	struct wake_record *wake = bpf_map_lookup_elem(&wakes, &id);

	if (!wake || wake->woken)
		return 0;
	if (!is_in_interrupt(ctx))
		name_thread(&wake->waker, bpf_get_current_task_btf());
	wake->has_signal = !!pending_signals(task);
	wake->woken = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void note_run(struct task_struct *task)
{
	__u32 id = task->pid;
	struct wake_record *wake = bpf_map_lookup_elem(&wakes, &id);

	/* Not at the wake-up: that of a reader of a signalfd comes before the signal is pending. */
	if (wake && (pending_signals(task) & ENDING_SIGNALS))
		wake->is_told_to_end = true;
	if (wake && !wake->resumed) {
		wake->resumed = bpf_ktime_get_ns();
		__sync_fetch_and_add(&nr_resumed, 1);
	}
}

/* The one that leaves too, since its arrival may not have been seen: see arrival.bpf.h. */
SCHED_PROBE(sched_switch, on_switch)
{
	note_run((void *)ctx[1]);
	note_run((void *)ctx[2]);
	return 0;
}
