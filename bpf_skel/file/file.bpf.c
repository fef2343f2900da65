// SPDX-License-Identifier: GPL-2.0
/*
 * Waits for file locks, seen at the kernel's filelock tracepoints. None is on the scheduler.
 *
 * A queued wait begins when its request is deferred, and ends at the next other result, or with the
 * signal that interrupts it. A wait by polling (see tries.bpf.h) is opened at the second try, as of
 * the first. Nothing tells when a program gives that up, so it ends at its last try once the next
 * is overdue.
 *
 * A thread has at most one open wait. While it is not in the queue, the slot's end is when it was
 * last seen to want the lock.
 *
 * Limits:
 * - Waits that NFS, FUSE or a cluster file system handles itself are not in the kernel's lists.
 * - Lock files that are only created and removed, and SQLite's connections within one process, take
 *   no lock in the kernel. why shows a library's sleeps between such tries as doubtful.
 */
#include "bpf_skel/file/demands.bpf.h"
#include "bpf_skel/file/queues.bpf.h"
#include "bpf_skel/file/sharers.bpf.h"

#define SIG_IGN 1
#define SA_RESTART 0x10000000
/* From SIGCHLD to SIGURG, and SIGWINCH: by default they stop a thread, or do nothing. */
#define HARMLESS_SIGNALS (0x7fULL << 17 | 1ULL << 28)

/* The flush leaves a wait for this much longer than its thread would, so they never both end it. */
#define GRACE_NS 100000000

#ifdef INJECT_FAULTS
/* The nth end of a wait is skipped, as when its probe is preempted on that CPU. */
const volatile __u32 skip_nth_end = 0;
__u32 ends_seen;
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sigaction {
	void *sa_handler;
	unsigned long sa_flags;
};

struct k_sigaction {
	struct sigaction sa;
};

#pragma clang attribute pop

/* Ends the current thread's open wait, if it has one; for a @time of 0, when it was last seen. */
__noinline int end_wait(__u64 time, __u32 outcome)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct wait_set *set = set_of(id);
	int way = find_sleep(id);
	struct wait_slot *slot;

	if (way < 0 || !set)
		return 0;
	slot = &set->slot[bounded_way(way)];
	if (!time && slot->is_asleep) {
		drop_stale_wait(set, bounded_way(way), owner_word(id, SLOT_OPEN));
		return 0;
	}
	if (__sync_val_compare_and_swap(&set->owner[bounded_way(way)], owner_word(id, SLOT_OPEN),
					owner_word(id, SLOT_BUSY)) != owner_word(id, SLOT_OPEN))
		return 0;
	slot->outcome = outcome;
	return end_user_wait(id, way, time ?: slot->end);
}

static __always_inline void see_waiting(struct wait_slot *slot, __u64 time, bool is_queued)
{
	slot->timed.key.label = is_queued ? BY_QUEUEING : BY_POLLING;
	slot->is_asleep = is_queued;
	slot->end = time;
	slot->switches = bpf_get_current_task_btf()->nvcsw;
}

/* Whether the current thread's open wait is for this demand. One for another is ended. */
__noinline int goes_on(const struct demand *demand, int is_queued)
{
	struct wait_slot *slot = sleep_of(bpf_get_current_pid_tgid());

	if (!slot || !demand)
		return 0;
	if (slot->lock != demand->id ||
	    (!slot->is_asleep && demand->asked - slot->end > longest_pause_ns))
		return end_wait(0, OUTCOME_FAILED);
	see_waiting(slot, demand->asked, is_queued);
	return 1;
}

struct beginning {
	__u64 time, path, stack;
	bool is_queued, is_counted;
};

__noinline int begin_wait(const struct demand *demand, const struct beginning *beginning)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_set *set = set_of(task->pid);
	struct wait_slot *slot;
	int way;

	if (!set || !demand || !beginning)
		return 0;
	slot = claim_user_wait(set, task, demand->id, number_of_inode(demand->range.inode),
			       demand->range.type, beginning->is_counted, &way);
	if (!slot)
		return 0;
	slot->timed.key.stack = beginning->stack;
	slot->timed.key.object = beginning->path;
	see_waiting(slot, demand->asked, beginning->is_queued);
	open_wait(set, bounded_way(way), task->pid);
	slot->begin = beginning->time;
	return 0;
}

static __always_inline int on_conflict(__u64 inode, __u64 request, bool is_queued,
				       const enum walk_context context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct beginning beginning = { .is_queued = is_queued, .is_counted = is_target(task) };
	struct demand demand = { .asked = bpf_ktime_get_ns() };
	bool is_wait;

	/* The kernel's NFS servers queue their clients' requests, and go on. */
	if (!untrusted(task)->mm)
		return 0;
	demand.is_wanted = beginning.is_counted || is_followed(task);
	/* Any thread that queues may turn out to hold up the target, and then it is too late. */
	if (!demand.is_wanted && !(is_queued && cfg.by_cause) && find_sleep(task->pid) < 0)
		return 0;
	read_range(&demand.range, inode, request);
	make_demand(&demand, lock_member(request, owner));
	beginning.time =
		is_queued ? demand.asked : note_refusal(&demand.range, demand.id, demand.asked);
	is_wait = is_queued || beginning.time != demand.asked;
	if (is_queued)
		bpf_map_delete_elem(&tries, &(__u32){ task->pid });
	if (!goes_on(&demand, is_queued) && is_wait) {
		beginning.path = path_in_probe(&demand.range, request);
		beginning.stack = demand.is_wanted ? user_stack_id(context) : 0;
		begin_wait(&demand, &beginning);
	}
	return cfg.by_holder ? note_demand(&demand, is_wait && beginning.is_counted) : 0;
}

/* A function of its own, so that its frame is not below those of the other results. */
__noinline int on_conflict_in_program(__u64 inode, __u64 request, int is_queued)
{
	return on_conflict(inode, request, is_queued, IN_PROGRAM);
}

/* A wait by polling is one of refused tries, and so counts as failed however it ends. */
__noinline int end_tries(__u64 inode, __u64 request, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct beginning beginning = {};
	struct file_tries ended = {};
	struct demand demand = {};
	int progress = note_grant(&ended, inode, request, now);

	if (progress == NO_PROGRESS)
		return 0;
	if (progress == GOT_IT && ended.first == ended.last) {
		demand.range = ended.range;
		demand.id = ended.demand;
		beginning.time = ended.first;
		beginning.is_counted = is_target(task);
		beginning.path = path_in_probe(&demand.range, request);
		beginning.stack = user_stack_id(IN_PROGRAM);
		begin_wait(&demand, &beginning);
	}
	return end_wait(progress == GOT_IT ? now : 0, OUTCOME_FAILED);
}

/* Whether a call that was queued has come back from a signal's handler. */
static __always_inline bool is_restart(const struct wait_slot *slot, __u64 inode, __u64 now)
{
	return slot->timed.key.label == BY_QUEUEING && now - slot->end <= longest_pause_ns &&
	       slot->timed.key.lock == (cfg.by_lock ? number_of_inode(inode) : 0);
}

/* Ends a wait in the kernel's queue. Returns the time if there may be tries to end instead. */
__noinline __u64 end_queueing(__u64 inode, int result)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct wait_slot *slot = sleep_of(id);
	__u64 now;

#ifdef INJECT_FAULTS
	if (slot && skip_nth_end && __sync_add_and_fetch(&ends_seen, 1) == skip_nth_end)
		return 0;
#endif
	now = slot || bpf_map_lookup_elem(&tries, &id) ? bpf_ktime_get_ns() : 0;
	if (slot && slot->is_asleep)
		end_wait(now, result ? OUTCOME_FAILED : OUTCOME_ACQUIRED);
	else if (slot && !result && is_restart(slot, inode, now))
		end_wait(now, OUTCOME_ACQUIRED);
	else if (!result)
		return now;
	return 0;
}

static __always_inline int take_result(__u64 inode, __u64 request, int result)
{
	if (result == FILE_LOCK_DEFERRED || result == -EAGAIN)
		return on_conflict_in_program(inode, request, result == FILE_LOCK_DEFERRED);
	if (lock_member(request, type) != F_UNLCK) {
		__u64 now = end_queueing(inode, result);

		if (now)
			end_tries(inode, request, now);
		if (cfg.by_holder && !result)
			note_taker(inode, lock_member(request, owner));
	} else {
		note_unlock(inode, request);
	}
	return cfg.by_holder && !result ? review_demands(inode, request) : 0;
}

/*
 * These two are verified at length, and so each serves two tracepoints, which only a raw_tp can.
 * This one is at flock_lock_inode and posix_lock_inode.
 */
METERED("raw_tp", on_result)
{
	if (tracing)
		take_result(ctx[0], ctx[1], ctx[2]);
	return 0;
}

/*
 * At break_lease_block and break_lease_noblock. The probes of leases run with a spinlock held.
 *
 * The first is given the request in its queue or, by newer kernels, the lease that has the queue.
 * The second is given a request that is in none. A request tells nothing else, so 0 stands for it.
 */
SEC("raw_tp")
int on_lease_conflict(__u64 *ctx)
{
	__u64 lease = ctx[1], queue = lease + lock_offset(blocked_requests);
	bool is_queued = lock_member(lease, blocker) | (word_at(queue) ^ queue);

	if (tracing)
		on_conflict(ctx[0], 0, is_queued, IN_SCHEDULER);
	return 0;
}

/* If it is still in the queue, a signal has woken it, or else the lease is about to be revoked. */
SEC("tp_btf/break_lease_unblock")
int on_lease_unblock(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool has_signal = task->pending.signal.sig[0] ||
			  untrusted(task)->signal->shared_pending.signal.sig[0];
	__u64 request = address_of((void *)ctx[1]); /* newer kernels give none */
	bool has_failed = has_signal && (!request || lock_member(request, blocker));

	if (tracing)
		end_wait(bpf_ktime_get_ns(), has_failed ? OUTCOME_FAILED : OUTCOME_ACQUIRED);
	return 0;
}

SEC("tp_btf/generic_add_lease")
int on_new_lease(__u64 *ctx)
{
	return note_taker(address_of((void *)ctx[0]),
			  lock_member(address_of((void *)ctx[1]), owner));
}

/* Run once, at the start. capture/snapshot/preexisting.c times these waits, but needs their
 * holders. */
SEC("iter/task")
int note_older_waits(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	__u64 request = task ? queued_request(task) : 0;
	struct demand demand = { .is_older = true };

	if (!task || !request)
		return 0;
	demand.is_wanted = is_target(task);
	if (!demand.is_wanted && !cfg.by_cause)
		return 0;
	demand.asked = bpf_ktime_get_ns();
	read_range(&demand.range, inode_of_file(file_of_request(request)), request);
	make_demand(&demand, lock_member(request, owner));
	note_demand(&demand, false);
	return 0;
}

/* No filelock tracepoint tells of a flock() that a signal ends. */
SEC("tp_btf/signal_deliver")
int on_signal(__u64 *ctx)
{
	struct wait_slot *slot = tracing ? sleep_of(bpf_get_current_pid_tgid()) : NULL;
	__u32 number = ctx[0];
	struct k_sigaction *action;
	__u64 handler;
	bool restarts;

	if (!slot || !slot->is_asleep)
		return 0;
	action = (void *)address_of((void *)ctx[2]);
	handler = (__u64)BPF_CORE_READ(action, sa.sa_handler);
	if (handler)
		restarts = handler == SIG_IGN || (BPF_CORE_READ(action, sa.sa_flags) & SA_RESTART);
	else
		restarts = number < 64 && (HARMLESS_SIGNALS >> number & 1);
	if (!restarts)
		return end_wait(bpf_ktime_get_ns(), OUTCOME_FAILED);
	/* A handler may never return to the call, but a thread that is stopped will. */
	if (handler > SIG_IGN) {
		slot->end = bpf_ktime_get_ns();
		slot->is_asleep = false;
	}
	return 0;
}

/* A waiter that is woken for anything but its turn comes by the tracepoint again. */
static __always_inline bool has_left_queue(const struct wait_slot *slot)
{
	struct task_struct *task = (void *)slot->task;
	__u64 sleeps = BPF_CORE_READ(task, nvcsw) - slot->switches;

	return sleeps > 1 || (sleeps && !BPF_CORE_READ(task, __state));
}

static __always_inline enum verdict judge_wait(struct wait_slot *slot, __u32 id,
					       const struct flush_args *args)
{
	if (slot->is_asleep && args->ends_missing && has_left_queue(slot))
		return WAIT_IS_STALE;
	if (slot->is_asleep)
		return waiter_is_gone(slot, id) ? WAIT_IS_STALE : WAIT_GOES_ON;
	if (!args->stop_time && bpf_ktime_get_ns() < slot->end + longest_pause_ns + GRACE_NS)
		return WAIT_GOES_ON;
	slot->outcome = OUTCOME_FAILED;
	if (slot->is_counted)
		send_event(&slot->timed, slot->begin, slot->end, OUTCOME_FAILED);
	return WAIT_HAS_ENDED;
}
