/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Carries waits, and facts about their locks, to user space.
 *
 * The probes run inside the locking code and the scheduler, where a BPF ring buffer's own lock and
 * wake-up can deadlock the machine. So each CPU has a plain array for a ring. A writer claims a
 * record by adding to the head, and publishes it by writing its position last. Nobody is woken:
 * util/capture/bpf/stream.c empties the rings on a timer, which also bounds the rate.
 *
 * A full ring drops the record, and leaves the time in the lock's bucket. Every later record of
 * the lock carries that time, so the reader always knows where its picture has holes. Busy locks
 * may fill only half a ring, which keeps a storm on one lock from hiding the others.
 */
#ifndef PERF_LOCKS_BPF_SKEL_STREAM_BPF_H
#define PERF_LOCKS_BPF_SKEL_STREAM_BPF_H

#include "bpf_skel/common/meter.bpf.h"
#include "bpf_skel/common/stream_data.h"

/* For writers that interrupt another between its look at the tail and its claim. */
#define RING_SPARE 64

/* A lock is busy once it has sent so many records in a period of about 8 ms. */
#define BUSY_RECORDS 128
#define PERIOD_SHIFT 23
/*
 * For a budget, a lock is shed once it has had so many records in each of so many periods. A long
 * hold makes it fall silent, which ends that. So a stall's end is recorded, and its begin is too.
 */
#define LIVELY_RECORDS 32
#define LIVELY_PERIODS 4

enum worth {
	WORTH_LITTLE,
	WORTH_KEEPING, /* it is never shed: a thread blocks, which may be how a stall begins */
	WORTH_MUCH,    /* even a busy lock's may use the second half of the ring */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stream_record);
} stream_rings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stream_cursor);
} stream_cursors SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct lock_bucket);
} lock_buckets SEC(".maps");

/* Of a shared lock that a record was lost about, only the place in its page may be known. */
static __always_inline struct lock_bucket *bucket_of_lock(__u64 lock)
{
	__u64 key = lock & LOCK_IS_SHARED ? lock % LEAST_PAGE_BYTES : lock;
	__u32 index = (key * GOLDEN_RATIO >> 32) % LOCK_BUCKETS;

	return bpf_map_lookup_elem(&lock_buckets, &index);
}

static __always_inline void count_waiters(__u64 lock, __s64 change)
{
	struct lock_bucket *bucket = bucket_of_lock(lock);

	if (bucket)
		__sync_fetch_and_add(&bucket->waiters, change);
}

/* Whether a traced thread may be waiting for the lock. */
static __always_inline bool is_watched(__u64 lock)
{
	struct lock_bucket *bucket = cfg.by_holder ? bucket_of_lock(lock) : NULL;

	return bucket && bucket->waiters;
}

__noinline int lose_fact(__u64 lock)
{
	struct lock_bucket *bucket = bucket_of_lock(lock);

	if (bucket)
		bucket->lost_at = bpf_ktime_get_ns();
	count_loss(LOSS_FACT);
	return 0;
}

__noinline int stream_has_room(__u64 lock, __u64 time, enum worth worth)
{
	__u32 cpu = bpf_get_smp_processor_id(), period = time >> PERIOD_SHIFT;
	struct stream_cursor *cursor = bpf_map_lookup_elem(&stream_cursors, &cpu);
	struct lock_bucket *bucket = bucket_of_lock(lock);
	__u64 room = cfg.ring_size - RING_SPARE;

	if (!cursor || !bucket)
		return 0;
	/* Another CPU's record may be a moment older. */
	if (bucket->period != period && bucket->period != period + 1) {
		if (bucket->period + 1 != period || bucket->records < LIVELY_RECORDS)
			bucket->lively_periods = 0;
		else if (bucket->lively_periods < LIVELY_PERIODS)
			bucket->lively_periods++;
		bucket->period = period;
		bucket->records = 0;
	}
	if (bucket->records < BUSY_RECORDS)
		bucket->records++;
	else if (worth != WORTH_MUCH)
		room /= 2;
	if (sheds(SHED_INTERVALS) && worth == WORTH_LITTLE &&
	    bucket->lively_periods >= LIVELY_PERIODS)
		return 0;
	return cursor->head - *(volatile __u64 *)&cursor->tail < room;
}

/* After stream_has_room(). The caller fills the record, and gives @position to stream_publish(). */
static __always_inline struct stream_record *stream_claim(enum stream_kind kind, __u64 lock,
							  __u64 *position)
{
	__u32 cpu = bpf_get_smp_processor_id(), index;
	struct stream_cursor *cursor = bpf_map_lookup_elem(&stream_cursors, &cpu);
	struct lock_bucket *bucket = bucket_of_lock(lock);
	struct stream_record *record;

	/* A probe may have been preempted since it looked. */
	if (!cursor || !bucket ||
	    cursor->head - *(volatile __u64 *)&cursor->tail >= cfg.ring_size - RING_SPARE / 2)
		return NULL;
	*position = __sync_fetch_and_add(&cursor->head, 1) + 1;
	index = cpu * cfg.ring_size + ((*position - 1) & (cfg.ring_size - 1));
	record = bpf_map_lookup_elem(&stream_rings, &index);
	if (record) {
		record->kind = kind;
		record->lock = lock;
		record->lost_at = bucket->lost_at;
	}
	return record;
}

static __always_inline void stream_publish(struct stream_record *record, __u64 position)
{
	store_release(&record->position, position);
}

/* See visible_id(). */
static __always_inline __u32 stream_id(struct task_struct *task)
{
	return tid_of(task) ?: MAX_PIDS + task->pid;
}

/* The task that is known only by its address; nobody for 0. */
__noinline int name_task(struct task_name *name, __u64 address)
{
	struct task_struct *task = (void *)address;

	if (!name || !task)
		return 0;
	name->tid = tid_at(task) ?: MAX_PIDS + BPF_CORE_READ(task, pid);
	name->pid = cfg.pid_ns ? tid_at(BPF_CORE_READ(task, group_leader)) :
				 (__u32)BPF_CORE_READ(task, tgid);
	BPF_CORE_READ_INTO(&name->comm, task, comm);
	return 0;
}

/*
 * Starts a fact, if anyone wants it and there is room: only then is it worth a stack. The caller
 * adds the rest, and calls send_fact().
 */
static __always_inline bool begin_fact(struct fact_record *fact, __u64 lock, enum fact_kind kind)
{
	if (!is_watched(lock))
		return false;
	*fact = (struct fact_record){ .time = bpf_ktime_get_ns(), .kind = kind };
	if (stream_has_room(lock, fact->time, kind == FACT_BLOCKED ? WORTH_KEEPING : WORTH_LITTLE))
		return true;
	lose_fact(lock);
	return false;
}

__noinline int send_fact(const struct fact_record *fact, __u64 lock)
{
	struct stream_record *record;
	__u64 position;

	if (!fact)
		return 0;
	record = stream_claim(STREAM_FACT, lock, &position);
	if (!record)
		return lose_fact(lock);
	record->fact = *fact;
	stream_publish(record, position);
	return 0;
}

/* A fact of @waiter, with the task at @other, if not 0. */
__noinline int note_waiter(__u64 lock, __u32 kind, __u32 waiter, __u64 other)
{
	struct fact_record fact;

	if (!begin_fact(&fact, lock, kind))
		return 0;
	fact.waiter = waiter;
	name_task(&fact.other, other);
	return send_fact(&fact, lock);
}

/* The current thread finds the lock taken: by the task at @owner, if not 0. */
__noinline int note_blocking(__u64 lock, __u64 owner, int is_counted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fact_record fact;

	if (!begin_fact(&fact, lock, FACT_BLOCKED))
		return 0;
	fact.waiter = stream_id(task);
	fact.waiter_pid = pid_of(task);
	fact.flags = is_counted ? FACT_IS_COUNTED : 0;
	name_task(&fact.other, owner);
	return send_fact(&fact, lock);
}

/* After begin_fact(), in the thread that lets go. */
static __always_inline void send_release(struct fact_record *fact, __u64 lock, __u64 stack)
{
	fact->stack = stack;
	name_task(&fact->other, bpf_get_current_task());
	send_fact(fact, lock);
}

static __always_inline void note_resumed(__u64 lock, struct task_struct *waiter)
{
	note_waiter(lock, FACT_RESUMED, stream_id(waiter), address_of(waiter));
}

/* At sched_waking. */
static __always_inline void note_wakeup(__u64 lock, struct task_struct *waiter, bool may_be_release)
{
	note_waiter(lock, FACT_WOKEN, stream_id(waiter),
		    may_be_release ? bpf_get_current_task() : 0);
	/* It has not left its CPU yet, and so may never be switched in. */
	if (is_on_cpu(waiter))
		note_resumed(lock, waiter);
}

#endif
