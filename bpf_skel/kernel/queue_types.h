/* SPDX-License-Identifier: GPL-2.0 */
/* More of kernel_types.h: the queues of the locks that sleep. */
#ifndef PERF_LOCKS_BPF_SKEL_QUEUE_TYPES_H
#define PERF_LOCKS_BPF_SKEL_QUEUE_TYPES_H

#include "bpf_skel/common/object_types.h"

enum pageflags {
	PG_locked,
	PG_writeback,
	PG_uptodate,
};

enum fault_flag {
	FAULT_FLAG_VMA_LOCK,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct refcount_struct {
	atomic_t refs;
} refcount_t;

struct rw_semaphore___list {
	struct list_head wait_list;
};

struct rw_semaphore___first_waiter {
	void *first_waiter;
};

struct rwsem_waiter {
	enum rwsem_waiter_type {
		RWSEM_WAITING_FOR_WRITE,
		RWSEM_WAITING_FOR_READ
	} type;
	unsigned long timeout;
};

struct rt_mutex_waiter {
	struct rt_mutex_base *lock;
};

struct task_struct___pi {
	struct rt_mutex_waiter *pi_blocked_on;
};

struct wait_queue_head {
	struct list_head head;
};

struct wait_queue_entry {
	unsigned int flags;
	void *private, *func;
	struct list_head entry;
};

struct rcuwait {
	struct task_struct *task;
};

struct rcu_sync {
	int gp_count;
};

struct percpu_rw_semaphore {
	struct rcu_sync rss;
	unsigned int *read_count;
	struct rcuwait writer;
	struct wait_queue_head waiters;
	atomic_t block;
};

struct sb_writers {
	int frozen;
	struct percpu_rw_semaphore rw_sem[3];
};

struct dentry___of_super {
	void *d_sb;
};

struct super_block___frozen {
	struct dentry___of_super *s_root;
	struct rw_semaphore s_umount;
	struct sb_writers s_writers;
};

struct folio {
	struct address_space *mapping;
};

struct wait_page_queue {
	struct folio *folio;
	int bit_nr;
	struct wait_queue_entry wait;
};

/* Before these, a mapping's lock was an rwsem, or there was none. */
struct mm_struct___vma_lock {
	struct rcuwait vma_writer_wait;
};

struct vm_area_struct___lock {
	struct mm_struct *vm_mm;
	refcount_t vm_refcnt;
};

struct vm_area_struct___rwsem {
	struct vma_lock *vm_lock;
};

struct vm_area_struct___range {
	unsigned long vm_start, vm_end;
	struct mm_struct *vm_mm;
};

struct vm_fault {
	struct vm_area_struct *vma;
	unsigned long address, real_address;
	enum fault_flag flags;
};

#pragma clang attribute pop

#endif
