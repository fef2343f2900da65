/* SPDX-License-Identifier: GPL-2.0 */
/* Which tasks are traced, and what their ids are. */
#ifndef PERF_LOCKS_BPF_SKEL_TARGET_BPF_H
#define PERF_LOCKS_BPF_SKEL_TARGET_BPF_H

#include "bpf_skel/arch/arch.h"
#include "bpf_skel/common/lock_data.h"

#define MAX_PID_NS_LEVEL 32
#define MAX_CGROUP_DEPTH 24
#define EXIT_SIGNAL_MASK 0x7f

const volatile struct trace_config cfg = {};

/* Set between start and stop, so that attaching and detaching are not measured. */
volatile __u32 tracing;

/* A bit for each id: it cannot fill up, and a fork sets the right value for a reused id. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct task_bits);
} task_filter SEC(".maps");

extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;

/*
 * Read a task's pointers through this. For each one that is read from a trusted task, the verifier
 * searches all the kernel's types by name up to four times, which would be half of its time.
 * Kernels without the cast have no such search.
 */
static __always_inline struct task_struct *untrusted(struct task_struct *task)
{
	return cfg.task_type ? bpf_rdonly_cast(task, cfg.task_type) : task;
}

/* For a loop's second bound. Newer clangs would make one of the two, which 6.1 cannot follow. */
static __always_inline __u32 opaque(__u32 bound)
{
	asm volatile("" : "+r"(bound));
	return bound;
}

/* The id in the profiler's pid namespace; 0 for a task outside it. */
__noinline __u32 id_in_our_ns(__u64 task)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);

	for (__u32 i = 0; i <= MAX_PID_NS_LEVEL && i <= opaque(level); i++) {
		struct upid *upid = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
				    i * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(upid, ns, ns.inum) == cfg.pid_ns)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

/* The verifier lets a pointer become a number only by way of memory that it does not track. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

/*
 * An interrupt of the kernel has a stack of its own, and a tracepoint's arguments @ctx lie on the
 * current one. A task that is killed on its way back from an interrupt does its own work again.
 */
static __always_inline bool is_in_interrupt(const void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return address_of(ctx) < (__u64)BPF_CORE_READ(task, stack) ||
	       address_of(ctx) > address_of(user_regs(task)) ||
	       (!(task->flags & PF_SIGNALED) && is_interrupt_entry(user_regs(task)));
}

/* Of a wait whose program ends. Unless a signal did that, it was cut short and has not failed. */
static __always_inline enum outcome outcome_at_exit(struct task_struct *task)
{
	return untrusted(task)->signal->group_exit_code & EXIT_SIGNAL_MASK ? OUTCOME_FAILED :
									     OUTCOME_UNFINISHED;
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
	return cfg.pid_ns ? id_in_our_ns(address_of(task)) : (__u32)task->pid;
}

/* The same for a task that is known only by its address. */
static __always_inline __u32 tid_at(struct task_struct *task)
{
	return cfg.pid_ns ? id_in_our_ns((__u64)task) : (__u32)BPF_CORE_READ(task, pid);
}

/* The id that the task at @address has in its own pid namespace. */
__noinline __u32 own_id_at(__u64 address)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)address, thread_pid);
	struct upid *upid = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
			    BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	return BPF_CORE_READ(upid, nr);
}

/* The id that the current task knows itself by, and writes into the locks that it owns. */
static __always_inline __u32 own_tid(void)
{
	return own_id_at(bpf_get_current_task());
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
	return cfg.pid_ns ? id_in_our_ns(address_of(untrusted(task)->group_leader)) :
			    (__u32)task->tgid;
}

static __always_inline struct task_bits *bits_of(__u32 id)
{
	__u32 index = id / 64;

	return bpf_map_lookup_elem(&task_filter, &index);
}

static __always_inline bool in_target_process(struct task_struct *task)
{
	__u32 pid = pid_of(task);
	struct task_bits *bits = bits_of(pid);

	return bits && (bits->processes >> (pid % 64) & 1);
}

static __always_inline bool is_target_task(struct task_struct *task)
{
	struct task_bits *bits;
	__u32 tid;

	if (cfg.children_only)
		return in_target_process(untrusted(task)->real_parent);
	if (in_target_process(task))
		return true;
	tid = tid_of(task);
	bits = bits_of(tid);
	return bits && (bits->threads >> (tid % 64) & 1);
}

__noinline int is_target_cgroup(__u64 id)
{
	for (__u32 i = 0; i < MAX_CGROUPS && i < cfg.nr_cgroups; i++) {
		if (cfg.cgroup_filter[i] == id)
			return 1;
	}
	return 0;
}

static __always_inline bool in_target_cgroup(struct task_struct *task)
{
	struct cgroup_subsys_state *css = &untrusted(task)->cgroups->dfl_cgrp->self;

	for (int i = 0; i < MAX_CGROUP_DEPTH && css; i++, css = css->parent) {
		if (is_target_cgroup(css->cgroup->kn->id))
			return true;
	}
	return false;
}

__noinline int in_lock_filter(__u64 lock)
{
	for (__u32 i = 0; i < MAX_LOCK_RANGES && i < cfg.nr_lock_ranges; i++) {
		if (lock - cfg.lock_filter[i][0] < cfg.lock_filter[i][1])
			return 1;
	}
	return 0;
}

static __always_inline bool is_target_lock(__u64 lock, __u32 type)
{
	return !(cfg.type_filter >> (type % 64) & 1) &&
	       (!cfg.nr_lock_ranges || in_lock_filter(lock));
}

static __always_inline bool is_target_cpu(__u32 cpu)
{
	return !cfg.has_cpu_filter || (cfg.cpu_filter[cpu % MAX_CPUS / 64] >> (cpu % 64) & 1);
}

static __always_inline bool passes_task_filter(struct task_struct *task)
{
	return tracing && (!cfg.has_task_filter || is_target_task(task));
}

/* @task is the current one. */
static __always_inline bool is_target(struct task_struct *task)
{
	if (!passes_task_filter(task))
		return false;
	if (cfg.has_cpu_filter && !is_target_cpu(bpf_get_smp_processor_id()))
		return false;
	return !cfg.nr_cgroups || in_target_cgroup(task);
}

static __always_inline void set_bit_to(__u64 *word, __u32 id, bool value)
{
	__u64 bit = 1ULL << (id % 64);

	if (value)
		__sync_fetch_and_or(word, bit);
	else if (*word & bit)
		__sync_fetch_and_and(word, ~bit);
}

SEC("tp_btf/sched_process_fork")
int follow_fork(__u64 *ctx)
{
	struct task_struct *parent = (void *)ctx[0], *child = (void *)ctx[1];
	bool is_process = child->pid == child->tgid, followed = is_target_task(parent);
	__u32 id = tid_of(child);
	struct task_bits *bits = bits_of(id);

	if (!bits || !id)
		return 0;
	set_bit_to(&bits->processes, id, followed && is_process);
	set_bit_to(&bits->threads, id, followed && !is_process);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";

#endif
