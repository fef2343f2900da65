/* SPDX-License-Identifier: GPL-2.0 */
/* The few members of the kernel's types that we read. libbpf finds their offsets. */
#ifndef PERF_LOCKS_BPF_SKEL_KERNEL_TYPES_H
#define PERF_LOCKS_BPF_SKEL_KERNEL_TYPES_H

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define PF_SIGNALED 0x400
#define PF_KTHREAD 0x200000

#define MAX_KERNEL_STACK 65536

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct mm_struct {
	unsigned long start_code, end_code, start_data, brk, start_stack, arg_start, exec_vm;
	struct file *exe_file;
};

struct vm_area_struct {
	unsigned long vm_start, vm_pgoff, vm_flags;
	struct file *vm_file;
};

struct vm_unmapped_area_info {
	unsigned long length;
};

struct hrtimer_sleeper {
	struct task_struct *task;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	struct sigpending shared_pending;
	int group_exit_code;
};

struct restart_block {
	struct {
		__u32 *uaddr;
		__u32 val, flags;
	} futex;
};

struct rq {
	__u64 clock, clock_task;
	int cpu;
};

struct sched_info {
	unsigned long long last_arrival, last_queued;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	__u64 exec_start, sum_exec_runtime, prev_sum_exec_runtime;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	struct pipe_inode_info *i_pipe;
};

struct file {
	struct inode *f_inode;
	struct address_space *f_mapping;
	void *private_data;
};

struct socket {
	struct sock *sk;
};

struct kmem_cache_order_objects {
	unsigned int x;
};

struct kmem_cache {
	unsigned int size, object_size, red_left_pad;
	struct kmem_cache_order_objects oo;
	int refcount;
	const char *name;
};

struct rt_mutex_base {
	struct task_struct *owner;
};

struct rwbase_rt {
	struct rt_mutex_base rtmutex;
};

typedef struct {
	long counter;
} atomic64_t;

struct rw_semaphore {
	atomic64_t count, owner;
};

/* On PREEMPT_RT. */
struct rw_semaphore___rt {
	struct rwbase_rt rwbase;
};

struct mutex___rt {
	struct rt_mutex_base rtmutex;
};

struct task_struct {
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct files_struct *files;
	struct signal_struct *signal;
	void *fs, *sighand, *stack;
	int *clear_child_tid;
	struct sigpending pending;
	struct restart_block restart_block;
	unsigned long jobctl;
	int on_cpu;
	struct sched_entity se;
	struct sched_info sched_info;
	char comm[16];
	unsigned int __state, flags;
	int pid, tgid;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
};

struct bpf_iter_meta {
	struct seq_file *seq;
	__u64 session_id;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct mutex_waiter {
	struct list_head list;
	struct task_struct *task;
};

struct mutex {
	atomic64_t owner;
	struct list_head wait_list;
};

/* Newer kernels keep only a pointer to the head of the queue. */
struct mutex___first_waiter {
	struct mutex_waiter *first_waiter;
};

#pragma clang attribute pop

/* The member's size differs between kernels, and one for a single CPU lacks it. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

#endif
