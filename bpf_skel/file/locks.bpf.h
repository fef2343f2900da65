/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads the kernel's lists of file locks. They are read by address and without their spinlock, so
 * a walk that meets a change may find nothing, and every walk is bounded.
 */
#ifndef PERF_LOCKS_BPF_SKEL_FILE_LOCKS_BPF_H
#define PERF_LOCKS_BPF_SKEL_FILE_LOCKS_BPF_H

#include "bpf_skel/common/object.bpf.h"
#include "bpf_skel/file/file_data.h"

#define FL_POSIX 1
#define FL_FLOCK 2
#define FL_CLOSE 64
#define FL_OFDLCK 1024
#define F_WRLCK 1
#define F_UNLCK 2
/* The result of a request that has been queued. */
#define FILE_LOCK_DEFERRED 1

#define MAX_LOCKS_WALKED 16384

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct wait_queue_head {
	struct list_head head;
};

/* Newer kernels begin both a lock and a lease with this. */
struct file_lock_core {
	void *flc_blocker, *flc_owner;
	struct list_head flc_list, flc_blocked_requests;
	unsigned int flc_flags;
	unsigned char flc_type;
	int flc_pid;
	struct wait_queue_head flc_wait;
	struct file *flc_file;
};

struct file_lock___flat {
	void *fl_blocker, *fl_owner;
	struct list_head fl_list, fl_blocked_requests;
	unsigned int fl_flags;
	unsigned char fl_type;
	unsigned int fl_pid;
	struct wait_queue_head fl_wait;
	struct file *fl_file;
};

struct file_lock {
	long long fl_start, fl_end;
};

struct file_lock_context {
	struct list_head flc_flock, flc_posix, flc_lease;
};

struct inode___locks {
	struct file_lock_context *i_flctx;
};

#pragma clang attribute pop

#define lock_member(lock, name)                                                      \
	(bpf_core_type_exists(struct file_lock_core) ?                               \
		 (__u64)BPF_CORE_READ((struct file_lock_core *)(lock), flc_##name) : \
		 (__u64)BPF_CORE_READ((struct file_lock___flat *)(lock), fl_##name))

#define lock_offset(name)                                                   \
	(bpf_core_type_exists(struct file_lock_core) ?                      \
		 bpf_core_field_offset(struct file_lock_core, flc_##name) : \
		 bpf_core_field_offset(struct file_lock___flat, fl_##name))

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline enum file_lock_type type_of_lock(__u64 lock)
{
	__u32 flags = lock_member(lock, flags);

	if (flags & FL_OFDLCK)
		return FILE_OFD;
	if (flags & FL_POSIX)
		return FILE_POSIX;
	return flags & FL_FLOCK ? FILE_FLOCK : FILE_LEASE;
}

__noinline int read_range(struct file_range *range, __u64 inode, __u64 lock)
{
	if (!range)
		return 0;
	range->inode = inode;
	range->type = type_of_lock(lock);
	/* Who is blocked by a lease is so by all of the file's: a write lease has no fellows. */
	range->is_write = range->type == FILE_LEASE || lock_member(lock, type) == F_WRLCK;
	range->start = range->end = 0;
	if (range->type == FILE_POSIX || range->type == FILE_OFD) {
		range->start = BPF_CORE_READ((struct file_lock *)lock, fl_start);
		range->end = BPF_CORE_READ((struct file_lock *)lock, fl_end);
	}
	return 0;
}

static __always_inline bool is_same_range(const struct file_range *a, const struct file_range *b)
{
	return a->inode == b->inode && a->start == b->start && a->end == b->end &&
	       a->type == b->type && a->is_write == b->is_write;
}

static __always_inline __u64 list_for(const struct file_range *range)
{
	struct inode___locks *inode = (void *)range->inode;
	__u64 context = (__u64)BPF_CORE_READ(inode, i_flctx);

	if (range->type == FILE_FLOCK)
		return context + bpf_core_field_offset(struct file_lock_context, flc_flock);
	if (range->type == FILE_LEASE)
		return context + bpf_core_field_offset(struct file_lock_context, flc_lease);
	return context + bpf_core_field_offset(struct file_lock_context, flc_posix);
}

struct lock_search {
	struct file_range wanted;
	__u64 head, at, owner, found;
	bool wants_own;
};

static long search_step(__u32 i, struct lock_search *search)
{
	__u64 next = word_at(search->at), lock = next - lock_offset(list);
	struct file_range held = {};

	/* A lock that has been taken off the list points at itself. */
	if (!next || next == search->head || next == search->at)
		return 1;
	search->at = next;
	read_range(&held, 0, lock);
	if (held.start > search->wanted.end || held.end < search->wanted.start ||
	    !(held.is_write || search->wanted.is_write) ||
	    (lock_member(lock, owner) == search->owner) != search->wants_own)
		return 0;
	search->found = lock;
	return 1;
}

/* The first lock that conflicts with @range and is not @owner's; with @wants_own, that is. */
__noinline __u64 find_conflict(const struct file_range *range, __u64 owner, int wants_own)
{
	struct lock_search search = { .owner = owner, .wants_own = wants_own };

	if (!range)
		return 0;
	search.wanted = *range;
	search.head = search.at = list_for(range);
	bpf_loop(MAX_LOCKS_WALKED, search_step, &search, 0);
	return search.found;
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * GOLDEN_RATIO;
	return hash ^ hash >> 32;
}

/* Of an open file, or 0 for none. Its address alone is soon another's, once it has been closed. */
static __always_inline __u64 file_id(__u64 file)
{
	return file ? mix(file, (__u64)BPF_CORE_READ((struct file *)file, f_inode)) : 0;
}

/* @lock may be 0. */
__noinline int read_blocker(struct file_blocker *blocker, __u64 lock)
{
	if (!blocker)
		return 0;
	*blocker = (struct file_blocker){};
	if (!lock)
		return 0;
	blocker->owner = lock_member(lock, owner);
	blocker->file = file_id(lock_member(lock, file));
	blocker->taker_pid = lock_member(lock, pid);
	blocker->type = type_of_lock(lock);
	return 0;
}

/* @owner if it has a lock that would be in the way of anyone else's request for @range; else 0. */
static __always_inline __u64 own_part(const struct file_range *range, __u64 owner)
{
	return range->type != FILE_LEASE && find_conflict(range, owner, true) ? owner : 0;
}

/* See demands.bpf.h. It is even, and so not LOCK_IS_SHARED. */
static __always_inline __u64 demand_id(const struct file_range *range, __u64 own)
{
	__u64 id = mix(mix(mix(0, range->inode), range->start), range->end);

	return mix(mix(id, range->type << 1 | range->is_write), own) << 1 ?: 2;
}

/* By the name that it was opened by. */
static __always_inline __u64 path_of_file(__u64 file, enum draft draft)
{
	return object_of_dentry((__u64)BPF_CORE_READ((struct file___more *)file, f_path.dentry),
				draft);
}

/* In the probe of @request. Who breaks a lease has no open file yet. */
static __always_inline __u64 path_in_probe(const struct file_range *range, __u64 request)
{
	if (range->type == FILE_LEASE)
		return object_of_inode(range->inode, FOR_LEASE);
	return path_of_file(lock_member(request, file),
			    range->type == FILE_FLOCK ? FOR_FLOCK : FOR_RANGE_LOCK);
}

static __always_inline __u64 number_of_inode(__u64 inode)
{
	return BPF_CORE_READ((struct inode *)inode, i_ino);
}

#endif
