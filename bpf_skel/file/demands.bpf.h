/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who is in the way of the ranges that threads wait for.
 *
 * A file has many locks, which overlap, merge and split, and the tracepoints come after the fact
 * and in any order. So nothing is worked out from the calls. Each range that is waited for is a
 * demand, which the stream takes for a lock. After every change to the locks of a file with
 * demands, the kernel's list tells what is in the way of each, and a change of that is a fact.
 *
 * Limit: the holders of 16 ranges of one file are followed at a time. Others count as the loss
 * hand_overs.
 */
#ifndef PERF_LOCKS_BPF_SKEL_FILE_DEMANDS_BPF_H
#define PERF_LOCKS_BPF_SKEL_FILE_DEMANDS_BPF_H

#include "bpf_skel/file/tries.bpf.h"
#include "bpf_skel/user/user.bpf.h"

#define DEMANDS_PER_FILE 16
#define MAX_WANTED_FILES 2048
#define NR_TAKERS 16384

struct demand {
	__u64 id;
	struct file_range range;
	__u64 own;	/* the waiter's owner, if it has a part of the range already */
	__u64 holder;	/* the owner that was last seen in its way */
	__u64 asked;	/* when it was last refused: a first try has no open wait to keep it */
	bool is_older;	/* than the trace. Such a wait has no slot, so this stays for good */
	bool is_wanted; /* by a thread that is traced or followed */
};

struct demands {
	struct demand at[DEMANDS_PER_FILE];
};

/* By the addresses of inodes. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_WANTED_FILES);
	__type(key, __u64);
	__type(value, struct demands);
} wanted_files SEC(".maps");

/* Never written: the value of a new entry. */
static struct demands no_demands;

/* A lock names only a process. Every grant notes its thread here, over whatever was there. */
struct taker {
	__u64 tag;
	__u32 kernel_pid;
	struct task_name name;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, NR_TAKERS);
	__type(key, __u32);
	__type(value, struct taker);
} takers SEC(".maps");

static __always_inline struct taker *taker_at(__u64 tag)
{
	__u32 index = tag % NR_TAKERS;

	return bpf_map_lookup_elem(&takers, &index);
}

__noinline int note_taker(__u64 inode, __u64 owner)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 tag = mix(mix(0, inode), owner);
	struct taker *taker = taker_at(tag);

	if (!taker)
		return 0;
	taker->tag = tag;
	taker->kernel_pid = task->tgid;
	taker->name.pid = pid_of(task);
	taker->name.tid = stream_id(task);
	bpf_get_current_comm(taker->name.comm, COMM_LEN);
	return 0;
}

/* Its range is set already, and the request is @owner's. */
static __always_inline void make_demand(struct demand *demand, __u64 owner)
{
	demand->own = own_part(&demand->range, owner);
	demand->id = demand_id(&demand->range, demand->own);
}

static __always_inline bool is_live(const struct demand *demand, __u64 now)
{
	return demand->id && (demand->is_older || now < demand->asked + longest_pause_ns ||
			      is_watched(demand->id));
}

static __always_inline void send_if_room(const struct fact_record *fact, __u64 lock)
{
	if (stream_has_room(lock, fact->time, WORTH_KEEPING))
		send_fact(fact, lock);
	else
		lose_fact(lock);
}

/* Completes and sends a FACT_BLOCKED. */
__noinline int send_blocker(struct fact_record *fact, const struct demand *demand,
			    const struct file_blocker *blocker)
{
	struct taker *taker;
	__u64 tag;

	if (!fact || !demand || !blocker)
		return 0;
	tag = mix(mix(0, demand->range.inode), blocker->owner);
	taker = taker_at(tag);
	fact->kind = FACT_BLOCKED;
	fact->file = blocker->file;
	fact->taker_pid = blocker->taker_pid;
	if (demand->is_wanted)
		fact->flags |= FACT_IS_WANTED;
	/* No release of a lease is seen, to correct a search that comes too late. */
	if (blocker->type == FILE_POSIX || blocker->type == FILE_LEASE)
		fact->flags |= FACT_IS_OF_PROCESS;
	if (taker && taker->tag == tag && taker->kernel_pid == blocker->taker_pid)
		fact->other = taker->name;
	send_if_room(fact, demand->id);
	return 0;
}

/* False if another demand has it. */
__noinline int take_place(struct demand *place, const struct demand *demand)
{
	__u64 id = place ? place->id : 0;

	if (!place || !demand || (id != demand->id && is_live(place, demand->asked)))
		return false;
	place->asked = demand->asked;
	if (__sync_val_compare_and_swap(&place->id, id, demand->id) != id &&
	    place->id != demand->id)
		return false;
	*place = *demand;
	return true;
}

/* Returns its place among the file's demands, or -1 if all are in use. */
__noinline int place_demand(struct demands *demands, const struct demand *demand)
{
	if (!demands || !demand)
		return -1;
	for (int i = 0; i < DEMANDS_PER_FILE; i++) {
		if (demands->at[i].id == demand->id)
			return i;
	}
	for (int i = 0; i < DEMANDS_PER_FILE; i++) {
		if (take_place(&demands->at[i], demand))
			return i;
	}
	return -1;
}

/* The current thread finds its demand in another's hands; or for an older one, a sleeper has. */
__noinline int note_demand(const struct demand *demand, int is_counted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file_blocker blocker = {};
	struct fact_record fact = {};
	struct demands *demands;
	struct demand *place;
	__u64 inode, index;

	if (!demand)
		return 0;
	inode = demand->range.inode;
	if (!bpf_map_lookup_elem(&wanted_files, &inode))
		bpf_map_update_elem(&wanted_files, &inode, &no_demands, BPF_NOEXIST);
	demands = bpf_map_lookup_elem(&wanted_files, &inode);
	index = demands ? place_demand(demands, demand) : -1;
	asm volatile("" : "+r"(index));
	/* Its next holder would not be seen, so none is named. */
	if (!demands || index >= DEMANDS_PER_FILE)
		return lose_fact(demand->id);
	place = &demands->at[index];
	place->asked = demand->asked;
	place->is_wanted |= demand->is_wanted;
	place->is_older |= demand->is_older;
	fact.time = bpf_ktime_get_ns();
	read_blocker(&blocker, find_conflict(&demand->range, demand->own, false));
	if (!blocker.owner)
		return 0;
	place->holder = blocker.owner;
	if (!demand->is_older) {
		fact.waiter = stream_id(task);
		fact.waiter_pid = pid_of(task);
		fact.flags = is_counted ? FACT_IS_COUNTED : 0;
	}
	return send_blocker(&fact, demand, &blocker);
}

__noinline int touches(const struct file_range *range, __u64 request)
{
	struct file_range changed = {};

	read_range(&changed, 0, request);
	return range && changed.start <= range->end && changed.end >= range->start;
}

/* The current thread has been granted @request, which may be to unlock. */
__noinline int review_demand(struct demand *demand, __u64 request)
{
	struct fact_record fact = { .time = bpf_ktime_get_ns(), .kind = FACT_RELEASED };
	struct file_blocker blocker = {};
	__u64 before, owner;

	if (!demand || !is_live(demand, fact.time) || !touches(&demand->range, request))
		return 0;
	before = demand->holder;
	owner = lock_member(request, owner);
	read_blocker(&blocker, find_conflict(&demand->range, demand->own, false));
	/* A change that another thread has made is left to that thread's probe. */
	if (blocker.owner == before || (owner != before && owner != blocker.owner) ||
	    __sync_val_compare_and_swap(&demand->holder, before, blocker.owner) != before)
		return 0;
	if (owner == before) {
		fact.file = file_id(lock_member(request, file));
		fact.stack = user_stack_id(IN_PROGRAM);
		name_task(&fact.other, bpf_get_current_task());
		send_if_room(&fact, demand->id);
	}
	fact = (struct fact_record){ .time = fact.time };
	return blocker.owner ? send_blocker(&fact, demand, &blocker) : 0;
}

__noinline int review_demands(__u64 inode, __u64 request)
{
	struct demands *demands = bpf_map_lookup_elem(&wanted_files, &inode);

	for (int i = 0; demands && i < DEMANDS_PER_FILE && demands->at[i].id; i++)
		review_demand(&demands->at[i], request);
	return 0;
}

#endif
