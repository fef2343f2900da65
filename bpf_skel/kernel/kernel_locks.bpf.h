/* SPDX-License-Identifier: GPL-2.0 */
/* What can be told of a kernel lock from its address: what it is a member of, and who owns it. */
#ifndef PERF_LOCKS_BPF_SKEL_KERNEL_LOCKS_BPF_H
#define PERF_LOCKS_BPF_SKEL_KERNEL_LOCKS_BPF_H

#include "bpf_skel/common/object.bpf.h"
#include "bpf_skel/kernel/kernel_data.h"
#include "bpf_skel/kernel/queue_types.h"

#define ORDER_SHIFT 16
#define OWNER_FLAGS 7
#define READER_OWNED 1
#define FREEZE_LEVELS 3

const volatile struct naming_config naming = {};

extern struct kmem_cache *bpf_get_kmem_cache(__u64 addr) __ksym __weak;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, struct slab_cache);
} slab_caches SEC(".maps");

/* The reader adds each place whose name -L does not want, which spares us those stacks. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, struct lock_place);
	__type(value, __u8);
} unwanted SEC(".maps");

#define TRY_OBJECT(kind, pointer)                                    \
	do {                                                         \
		__u64 offset = lock - (__u64)(pointer);              \
                                                                     \
		if (offset < naming.size[kind])                      \
			return (kind) << LABEL_OFFSET_BITS | offset; \
	} while (0)

/* @fd may be no descriptor at all. An object that holds the lock is right even so. */
__noinline __u32 label_in_file(__u64 lock, __u64 files, __u32 fd)
{
	struct file *file = file_of(files, fd);
	struct inode *inode;

	if (!file)
		return 0;
	TRY_OBJECT(IN_FILE, file);
	inode = BPF_CORE_READ(file, f_inode);
	TRY_OBJECT(IN_INODE, inode);
	if ((BPF_CORE_READ(inode, i_mode) & FILE_TYPE) == TYPE_FIFO)
		TRY_OBJECT(IN_PIPE, BPF_CORE_READ(inode, i_pipe));
	if ((BPF_CORE_READ(inode, i_mode) & FILE_TYPE) == TYPE_SOCKET) {
		struct socket *socket = BPF_CORE_READ(file, private_data);

		TRY_OBJECT(IN_SOCKET, socket);
		TRY_OBJECT(IN_SOCK, BPF_CORE_READ(socket, sk));
	}
	return 0;
}

static __always_inline __u64 inode_around(__u64 lock)
{
	return lock - bpf_core_field_offset(struct inode___more, i_rwsem);
}

/* Another task's memory, or a file by its path, is out of reach. But these point to themselves. */
__noinline __u32 label_of_rwsem(__u64 lock)
{
	__u64 offset = bpf_core_field_offset(struct mm_struct___more, mmap_lock);
	struct mm_struct___more *mm = (void *)(lock - offset);
	struct inode___more *inode = (void *)inode_around(lock);

	if ((void *)BPF_CORE_READ(inode, i_mapping, host) == inode)
		TRY_OBJECT(IN_INODE, inode);
	if (bpf_core_field_exists(mm->owner) && (void *)BPF_CORE_READ(mm, owner, mm) == mm)
		TRY_OBJECT(IN_MM, mm);
	return 0;
}

static __always_inline __u64 freeze_lock_offset(int level)
{
	return bpf_core_field_offset(struct super_block___frozen, s_writers.rw_sem) +
	       level * bpf_core_type_size(struct percpu_rw_semaphore);
}

__noinline __u32 label_of_percpu_rwsem(__u64 lock)
{
	for (int level = 0; level < FREEZE_LEVELS; level++) {
		struct super_block___frozen *super = (void *)(lock - freeze_lock_offset(level));

		if (BPF_CORE_READ(super, s_root, d_sb) == super)
			TRY_OBJECT(IN_SUPER, super);
	}
	return 0;
}

/* A system call has its descriptor first, and splice() a second one third. */
__noinline __u32 label_of(__u64 lock, __u64 waiter, __u32 first_arg, __u32 third_arg)
{
	struct task_struct *task = (void *)waiter;
	__u64 files = (__u64)BPF_CORE_READ(task, files);

	TRY_OBJECT(IN_TASK, task);
	TRY_OBJECT(IN_MM, BPF_CORE_READ(task, mm));
	TRY_OBJECT(IN_FILES, files);
	TRY_OBJECT(IN_FS, BPF_CORE_READ(task, fs));
	TRY_OBJECT(IN_SIGNAL, BPF_CORE_READ(task, signal));
	TRY_OBJECT(IN_SIGHAND, BPF_CORE_READ(task, sighand));
	return label_in_file(lock, files, first_arg) ?: label_in_file(lock, files, third_arg);
}

/* Now, and not when the report is made: by then the page may belong to another cache. */
__noinline __u64 slab_place_of(__u64 lock)
{
	struct kmem_cache *cache = naming.has_slab_lookup ? bpf_get_kmem_cache(lock) : NULL;
	__u64 id, offset;

	if (!cache || !cache->size)
		return 0;
	id = address_of(cache) << LABEL_OFFSET_BITS;
	/* A slab is aligned to its size. */
	offset = lock & (((__u64)cfg.page_bytes << (cache->oo.x >> ORDER_SHIFT)) - 1);
	offset = (offset - cache->red_left_pad) % cache->size;
	if (!bpf_map_lookup_elem(&slab_caches, &id)) {
		struct slab_cache about = { .object_size = cache->object_size,
					    .users = cache->refcount };

		bpf_probe_read_kernel_str(about.name, sizeof(about.name), cache->name);
		bpf_map_update_elem(&slab_caches, &id, &about, BPF_NOEXIST);
	}
	return offset >> LABEL_OFFSET_BITS ? 0 : id | offset;
}

static __always_inline void place_lock(struct lock_place *place, __u64 lock, __u32 flags,
				       struct task_struct *waiter)
{
	const struct pt_regs *regs = user_regs(waiter);

	place->label =
		label_of(lock, address_of(waiter), syscall_arg(regs, 0), syscall_arg(regs, 2));
	if (!place->label && (flags & LCB_F_PERCPU))
		place->label = label_of_percpu_rwsem(lock);
	else if (!place->label && !(flags & (LCB_F_SPIN | LCB_F_MUTEX)))
		place->label = label_of_rwsem(lock);
	place->detail = slab_place_of(lock);
}

/* The file that the lock guards, or the root of the file system; else 0. */
static __always_inline __u64 object_of_lock(__u64 lock, __u64 label)
{
	struct super_block___frozen *super = (void *)(lock - (__u16)label);

	if (label == (IN_INODE << LABEL_OFFSET_BITS | (lock - inode_around(lock))))
		return object_of_inode(inode_around(lock), FOR_PROBE);
	if (label >> LABEL_OFFSET_BITS == IN_SUPER)
		return object_of_dentry((__u64)BPF_CORE_READ(super, s_root), FOR_PROBE);
	return 0;
}

/* False if -L does not want the lock. */
static __always_inline bool find_place(struct lock_place *place, __u64 lock, __u32 flags)
{
	*place = (struct lock_place){};
	if (!naming.wanted)
		return true;
	place_lock(place, lock, flags, bpf_get_current_task_btf());
	return !naming.filters || !bpf_map_lookup_elem(&unwanted, place);
}

static __always_inline void set_place(struct contention_key *key, const struct lock_place *place,
				      __u64 lock)
{
	if (naming.wanted) {
		key->label = place->label;
		key->detail = place->detail;
	}
	if (cfg.names_objects)
		key->object = object_of_lock(lock, place->label);
}

/* The task that the lock says is its owner; 0 if it has none, or readers. */
__noinline __u64 owner_of(__u64 lock, __u32 flags)
{
	struct rw_semaphore___rt *rt_rwsem = (void *)lock;
	struct rw_semaphore *rwsem = (void *)lock;
	struct mutex___rt *rt_mutex = (void *)lock;
	struct mutex *mutex = (void *)lock;
	__u64 owner = 0;

	if (flags == LCB_F_RT) {
		owner = (__u64)BPF_CORE_READ((struct rt_mutex_base *)lock, owner);
	} else if (flags & LCB_F_MUTEX) {
		if (bpf_core_field_exists(mutex->owner))
			owner = BPF_CORE_READ(mutex, owner.counter);
		else if (bpf_core_field_exists(rt_mutex->rtmutex))
			owner = (__u64)BPF_CORE_READ(rt_mutex, rtmutex.owner);
	} else if (!(flags & (LCB_F_SPIN | LCB_F_PERCPU)) && flags) {
		if (bpf_core_field_exists(rwsem->owner))
			owner = BPF_CORE_READ(rwsem, owner.counter);
		else if (bpf_core_field_exists(rt_rwsem->rwbase))
			owner = (__u64)BPF_CORE_READ(rt_rwsem, rwbase.rtmutex.owner) &
				~READER_OWNED;
		owner = owner & READER_OWNED ? 0 : owner;
	}
	return owner & ~(__u64)OWNER_FLAGS;
}

#endif
