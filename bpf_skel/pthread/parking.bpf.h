/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the lock of a thread that sleeps on some other word, by the routes that the reader adds:
 * see util/runtime/parking.h. A walk tells whether it has passed a site, so other waits pay
 * nothing.
 *
 * Until its route is known, a wait goes by the id of its word, and its stack is copied. Each of its
 * facts names that copy, from which the reader finds the lock and corrects the id.
 *
 * A release is seen only as the wake-up of a thread whose lock is known. One that slept since
 * before the trace, say, may have been handed any lock of its process. So the time of the last such
 * wake-up goes with each release, and nobody is blamed for what came before it.
 */
#ifndef PERF_LOCKS_BPF_SKEL_PARKING_BPF_H
#define PERF_LOCKS_BPF_SKEL_PARKING_BPF_H

#include "bpf_skel/pthread/futex.bpf.h"
#include "bpf_skel/pthread/parking_data.h"

#define MAX_ROUTES 4096
#define PARKING_PROCESSES 16384

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_ROUTES);
	__type(key, __u64);
	__type(value, struct parking_route);
} parking_routes SEC(".maps");

struct parking_process {
	__u64 unseen_at;     /* when a thread whose lock is not known was last woken, or then ran */
	__u32 unseen_waiter; /* that thread, until it has run */
	__u32 tgid;	     /* once a traced thread has parked */
};

/* Processes may share an entry, which can only make a holder unknown. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PARKING_PROCESSES);
	__type(key, __u32);
	__type(value, struct parking_process);
} parking_processes SEC(".maps");

static __always_inline struct parking_process *parking_process_of(struct task_struct *task)
{
	__u32 index = (__u32)task->tgid % PARKING_PROCESSES;

	return bpf_map_lookup_elem(&parking_processes, &index);
}

/* If so, the lock of a traced thread may pass through this one, and only a slot can tell that. */
static __always_inline bool is_in_parking_process(struct task_struct *task)
{
	struct parking_process *process = cfg.by_holder ? parking_process_of(task) : NULL;

	return process && process->tgid == (__u32)task->tgid;
}

static __always_inline __u64 saved_register(__u32 index)
{
	const struct pt_regs *regs = user_regs(bpf_get_current_task_btf());
	__u64 found = 0;
	__u32 i = 0;

#define PICK(value) found |= (value) & -(__u64)(i++ == index);
	FOR_EACH_SAVED(regs, PICK)
	return found;
}

__noinline __u64 follow_path(const struct word_path *path, const struct walk *w, __u64 futex)
{
	__u64 word, index;

	if (!path || !w || path->origin == ORIGIN_NONE)
		return 0;
	index = path->index;
	asm volatile("" : "+r"(index));
	if (path->origin == ORIGIN_FUTEX)
		word = futex;
	else if (path->origin == ORIGIN_REGISTER)
		word = saved_register(index);
	else if (index < TOP_WORDS)
		word = w->top_bases[index];
	else
		return 0;
	word += path->offsets[0];
	for (__u32 i = 1; i <= MAX_PATH_READS && i <= opaque(path->nr_reads); i++)
		word = read_word(word) + path->offsets[i];
	return word;
}

/* After a walk of the current thread that has passed a site. False if it has no route yet. */
__noinline int follow_route(const struct walk *w, __u64 futex, struct parked *parked)
{
	const struct parking_route *route;
	__u64 words[NR_PATHS], key;

	if (!w || !parked)
		return 0;
	key = w->space;
	for (__u32 i = 1; i <= INTERNAL_FRAMES && i <= opaque(w->site); i++)
		key = route_key_step(key, w->stack.ip[i]);
	route = bpf_map_lookup_elem(&parking_routes, &key);
	if (!route)
		return 0;
	for (int i = 0; i < NR_PATHS; i++)
		words[i] = follow_path(&route->paths[i], w, futex);
	judge_parked(route, words, parked);
	return 1;
}

/*
 * Corrects @key, whose stack has just been walked. Returns whether that is a copy which is left to
 * the reader to find a lock in.
 */
static __always_inline bool find_parked(struct contention_key *key, struct walk *w, __u64 futex,
					struct parked *parked)
{
	if (!w->site || (key->type & CALL_LIKE_MUTEX))
		return w->stuck;
	if (follow_route(w, futex, parked)) {
		if (parked->as) {
			key->label = parked->as;
			key->lock = parked->object;
		}
		return false;
	}
	if (!w->stuck)
		key->stack = send_stack(w);
	return true;
}

/* The current thread's new wait is for @object, and it will be woken to take @lock. */
static __always_inline void move_to_lock(struct wait_slot *slot, __u64 futex, __u64 object,
					 __u64 lock)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct parking_process *process =
		cfg.by_holder && slot->is_counted ? parking_process_of(task) : NULL;

	/* Those that it shares the lock with may know that by another id. */
	slot->is_wanted = true;
	slot->lock = parked_lock_id(slot->word, futex, lock);
	slot->timed.lock = object;
	if (process && process->tgid != (__u32)task->tgid)
		process->tgid = task->tgid;
}

/* Completes the slot of the current thread's new wait. */
__noinline int note_parking(struct wait_slot *slot, __u64 futex)
{
	struct walk *w = this_walk();
	struct parked parked = {};

	if (!slot || !w)
		return 0;
	slot->word = slot->lock;
	slot->copy = find_parked(&slot->timed.key, w, futex, &parked) ? slot->timed.key.stack : 0;
	if (slot->copy)
		slot->is_wanted = true;
	if (parked.as)
		move_to_lock(slot, futex, parked.object, parked.lock);
	return 0;
}

/* The same for a call that has not slept. */
static __always_inline void note_unslept_parking(struct timed *timed, __u64 futex)
{
	struct walk *w = bpf_task_storage_get(&task_walks, bpf_get_current_task_btf(), NULL, 0);
	struct parked parked = {};

	if (w)
		find_parked(&timed->key, w, futex, &parked);
}

static __always_inline bool may_be_parked(const struct wait_slot *slot)
{
	return slot->copy || slot->timed.key.label;
}

/* Whether nothing can tell which lock the thread of this slot, or of none, is woken to take. */
static __always_inline bool has_unknown_lock(const struct wait_slot *slot)
{
	return !slot || !slot->timed.key.stack || slot->lock == UNKNOWN_LOCK;
}

static __always_inline void note_unseen_wakeup(struct task_struct *waiter)
{
	struct parking_process *process = parking_process_of(waiter);

	if (process) {
		process->unseen_at = bpf_ktime_get_ns();
		process->unseen_waiter = waiter->pid;
	}
}

static __always_inline void note_unseen_arrival(struct task_struct *waiter)
{
	struct parking_process *process = parking_process_of(waiter);

	if (process && process->unseen_waiter == (__u32)waiter->pid) {
		process->unseen_at = bpf_ktime_get_ns();
		process->unseen_waiter = 0;
	}
}

/* For the current thread's release, which wakes the thread of @slot. */
static __always_inline void add_doubts(struct fact_record *fact, const struct wait_slot *slot)
{
	struct parking_process *process = parking_process_of(bpf_get_current_task_btf());

	fact->copy = slot->copy;
	fact->unseen_at = process ? process->unseen_at : 0;
}

/* As note_waiter(), of a wait that has a copy. */
__noinline int note_copied(const struct wait_slot *slot, __u32 kind, __u32 waiter, __u64 other)
{
	struct fact_record fact;

	if (!slot || !begin_fact(&fact, slot->lock, kind))
		return 0;
	fact.waiter = waiter;
	fact.copy = slot->copy;
	name_task(&fact.other, other);
	return send_fact(&fact, slot->lock);
}

static __always_inline void note_slot_resumed(const struct wait_slot *slot,
					      struct task_struct *waiter)
{
	if (slot->copy)
		note_copied(slot, FACT_RESUMED, stream_id(waiter), address_of(waiter));
	else
		note_resumed(slot->lock, waiter);
}

static __always_inline void note_copied_wakeup(const struct wait_slot *slot,
					       struct task_struct *waiter, bool is_release)
{
	note_copied(slot, FACT_WOKEN, stream_id(waiter), is_release ? bpf_get_current_task() : 0);
	if (is_on_cpu(waiter))
		note_slot_resumed(slot, waiter);
}

#endif
