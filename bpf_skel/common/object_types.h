/* SPDX-License-Identifier: GPL-2.0 */
/* More of kernel_types.h: files, sockets and the groups of the scheduler. */
#ifndef PERF_LOCKS_BPF_SKEL_OBJECT_TYPES_H
#define PERF_LOCKS_BPF_SKEL_OBJECT_TYPES_H

#include "bpf_skel/common/kernel_types.h"

#define FILE_TYPE 0170000
#define TYPE_FIFO 0010000
#define TYPE_CHARACTER 0020000
#define TYPE_SOCKET 0140000

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct super_block {
	__u32 s_dev;
};

struct qstr {
	__u64 hash_len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct hlist_node d_alias;
};

struct dentry___in_union {
	union {
		struct hlist_node d_alias;
	} d_u;
};

struct path {
	struct dentry *dentry;
};

struct address_space {
	struct inode *host;
};

struct inode___more {
	unsigned long i_ino;
	__u32 i_rdev;
	struct super_block *i_sb;
	struct address_space *i_mapping;
	struct rw_semaphore i_rwsem;
	struct hlist_head i_dentry;
};

struct file___more {
	struct path f_path;
};

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	__u32 fd;
	struct file *file;
};

struct socket___more {
	struct file *file;
};

struct mm_struct___more {
	struct rw_semaphore mmap_lock;
	struct task_struct *owner;
};

struct in6_addr {
	union {
		__u8 u6_addr8[16];
	} in6_u;
};

struct sock_common {
	__u32 skc_daddr, skc_rcv_saddr;
	__u16 skc_dport, skc_num;
	unsigned short skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	struct socket___more *sk_socket;
};

struct unix_address {
	int len;
	char name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct kernfs_node___named {
	const char *name;
	struct kernfs_node___named *parent;
};

struct kernfs_node___rcu {
	struct kernfs_node___named *__parent;
};

struct hrtimer {
	__s64 _softexpires;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota, throttled_time;
	struct hrtimer period_timer;
	int nr_throttled;
};

struct cfs_rq___quota {
	__u64 throttled_clock_self_time, throttled_clock_pelt_time;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct task_struct___more {
	struct task_group *sched_task_group;
	unsigned int in_iowait : 1, frozen : 1;
};

#pragma clang attribute pop

#endif
