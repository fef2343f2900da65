// SPDX-License-Identifier: GPL-2.0
/*
 * Lists all threads as they are now, without waking them as ptrace would. For a trace, it then
 * tells when the sleeps of some of them end.
 */
#include "bpf_skel/blocked/kernel_wait.bpf.h"
#include "bpf_skel/common/arrival.bpf.h"
#include "bpf_skel/common/sleeper.bpf.h"

/* The reader adds the sleepers, by the kernel's ids, and empties an entry to hear of it again. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 131072);
	__type(key, __u32);
	__type(value, struct wake_record);
} wakes SEC(".maps");

__u64 nr_resumed;

static __always_inline char state_of(struct task_struct *task)
{
	__u32 state = task->__state;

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

static __always_inline void name_thread(struct task_name *name, struct task_struct *task)
{
	name->pid = pid_of(task);
	name->tid = tid_of(task);
	bpf_core_read(name->comm, COMM_LEN, &task->comm);
}

static __always_inline void read_registers(struct task_record *record, const struct pt_regs *regs)
{
	record->call = syscall_number(regs);
	record->regs = registers_in_kernel(regs);
	copy_saved_regs(record->saved, regs);
	for (int i = 0; i < CALL_ARGS; i++)
		record->args[i] = syscall_arg(regs, i);
}

SEC("iter/task")
int list_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	/* Too large for the stack. Only one listing runs at a time. */
	static struct task_record record;

	if (!task)
		return 0;
	__builtin_memset(&record, 0, sizeof(record));
	record.call = -1;
	name_thread(&record.name, task);
	record.own_id = own_id_at(address_of(task));
	record.kernel_id = task->pid;
	record.parent = pid_of(task->real_parent);
	record.started = task->start_time;
	record.exit_futex = (__u64)BPF_CORE_READ(task, clear_child_tid);
	record.switches = task->nvcsw + task->nivcsw;
	record.state = state_of(task);
	if (is_on_cpu(task))
		record.flags |= TASK_IS_ON_CPU;
	if (!cfg.nr_cgroups || in_target_cgroup(task))
		record.flags |= TASK_IS_IN_CGROUPS;
	if (awaits_io(task))
		record.flags |= TASK_AWAITS_IO;
	if (has_locked_memory(task))
		record.flags |= TASK_HAS_LOCKED_MEMORY;
	if (record.state != 'R' && record.state != 'Z' && !(record.flags & TASK_IS_ON_CPU)) {
		record.since = last_ran(task);
		if (task->mm && !(task->flags & PF_KTHREAD))
			read_registers(&record, user_regs(task));
		find_kernel_wait(&record, task, ctx->meta->session_id);
		/* If it has run meanwhile, what was read may be of two sleeps. */
		asm volatile("" ::: "memory");
		if (is_on_cpu(task) || task->nvcsw + task->nivcsw != record.switches) {
			record.kernel = (struct kernel_wait){};
			record.flags |= TASK_IS_ON_CPU;
			record.state = 'R';
			record.since = 0;
		}
	}
	bpf_seq_write(ctx->meta->seq, &record, sizeof(record));
	return 0;
}

/* SIGINT, SIGQUIT, SIGKILL and SIGTERM. */
#define ENDING_SIGNALS (1 << 1 | 1 << 2 | 1 << 8 | 1 << 14)

static __always_inline __u64 pending_signals(struct task_struct *task)
{
	return task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0];
}

SEC("tp_btf/sched_waking")
int on_wakeup(__u64 *ctx)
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
SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	note_run((void *)ctx[1]);
	note_run((void *)ctx[2]);
	return 0;
}
