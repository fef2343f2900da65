/* SPDX-License-Identifier: GPL-2.0 */
/* The few members of the kernel's types that we read. libbpf relocates them for the running kernel.
 */
#ifndef PERF_LOCKS_BPF_SKEL_KERNEL_TYPES_H
#define PERF_LOCKS_BPF_SKEL_KERNEL_TYPES_H

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80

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
	unsigned long start_code, end_code, start_stack, arg_start;
};

struct thread_struct {
	unsigned long fsbase;
};

/* The sources for user programs load on x86-64 only. */
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip,
		cs, flags, sp, ss;
};

struct task_struct {
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct thread_struct thread;
	char comm[16];
	unsigned int __state;
	int pid, tgid;
	unsigned long nvcsw, nivcsw;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
};

struct mutex_waiter {
	struct list_head list;
	struct task_struct *task;
};

struct mutex {
	struct list_head wait_list;
};

/* Newer kernels keep only a pointer to the head of the queue. */
struct mutex___first_waiter {
	struct mutex_waiter *first_waiter;
};

#pragma clang attribute pop

#endif
