// SPDX-License-Identifier: GPL-2.0
/*
 * Waits of user programs, seen at the scheduler.
 *
 * Most futex calls on a busy lock return at once, and a probe on system calls taxes every process.
 * So a wait is a real sleep: it begins when a thread is switched out inside a futex call, and ends
 * when it is switched in. At the switch-out the thread is still current, and its stack can be read.
 *
 * The call's result comes after the switch-in, where no probe is. But a wait fails in just two
 * ways, which can be seen before: its timer expires (timeouts.bpf.h), or a signal kills its thread.
 *
 * One voluntary switch is one wait, except that a stop does not cut a wait in two, and that some
 * locks of virtual machines have waits of several sleeps: see vm_waits.bpf.h.
 */
#include "bpf_skel/common/arrival.bpf.h"
#include "bpf_skel/pthread/futex.bpf.h"
#include "bpf_skel/pthread/pthread_holds.bpf.h"
#include "bpf_skel/pthread/timeouts.bpf.h"
#include "bpf_skel/pthread/vm_waits.bpf.h"
#include "bpf_skel/pthread/wakers.bpf.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
#define KILL_SIGNAL SIGNAL_BIT(9)
#define STOP_SIGNALS (SIGNAL_BIT(19) | SIGNAL_BIT(20) | SIGNAL_BIT(21) | SIGNAL_BIT(22))
/* In task->jobctl: a group stop, a debugger's two traps, and the freezer's. */
#define JOBCTL_STOPS (1ULL << 17 | 1ULL << 19 | 1ULL << 20 | 1ULL << 23)
/* The results by which the kernel notes that a call is to be made again. */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

/* A thread that has run for longer than this since a stop is not restarting its call. */
#define RESTART_NS 20000000
/* A call that wakes many threads wakes the next within this time. */
#define SAME_CALL_NS 50000

struct last_wake {
	__u64 time, lock, stack;
	__u32 id;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct last_wake);
} last_wakes SEC(".maps");

struct open_call {
	struct timed timed;
	__u64 begin, switches;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct open_call);
} open_calls SEC(".maps");

static __always_inline bool call_is_interrupted(struct task_struct *task)
{
	const struct pt_regs *regs = user_regs(task);
	long result = syscall_result(regs);

	return syscall_number(regs) < 0 ||
	       (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

static __always_inline bool is_being_stopped(struct task_struct *task)
{
	__u64 pending =
		task->pending.signal.sig[0] | untrusted(task)->signal->shared_pending.signal.sig[0];

	return (task->jobctl & JOBCTL_STOPS) || (pending & STOP_SIGNALS);
}

/* An rwlock's waiter expects that value only while a writer has it. */
static __always_inline __u64 owner_address(const struct futex_call *call)
{
	if (call->command == FUTEX_WAIT_BITSET && call->value == RWLOCK_WRITTEN)
		return ((call->addr - RWLOCK_FUTEX_OFFSET) & ~7ULL) + RWLOCK_WRITER_OFFSET;
	return call->addr + MUTEX_OWNER_OFFSET;
}

/* The current thread goes to sleep. The reader believes the owner only of a lock that has one. */
__noinline int note_blocked(const struct futex_call *call, __u64 lock, int may_have_slot)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_slot *slot = may_have_slot ? sleep_of(task->pid) : NULL;
	__u64 parked_as = slot ? slot->timed.key.label : NOT_PARKED;
	struct vm_wait *vm_wait = is_parked_in_vm(parked_as) ? this_vm_wait() : NULL;
	struct fact_record fact;

	if (parked_as)
		lock = slot->lock;
	if (!call || parked_as == PARKED_IDLE || !begin_fact(&fact, lock, FACT_BLOCKED))
		return 0;
	if (slot) {
		fact.copy = slot->copy;
		fact.stack = slot->timed.key.stack;
		fact.flags = slot->is_counted ? FACT_IS_COUNTED : 0;
	}
	fact.waiter = stream_id(task);
	fact.waiter_pid = pid_of(task);
	fact.other.tid = parked_as ? 0 : read_int(owner_address(call)) % MAX_PIDS;
	fact.vm_owner = vm_wait ? vm_wait->owner : 0;
	if (own_tid() != fact.waiter)
		fact.flags |= FACT_HAS_OWN_ID;
	return send_fact(&fact, lock);
}

/* Of the current thread. */
__noinline int begin_wait(const struct futex_call *call, __u64 lock, int is_counted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_set *set = set_of(task->pid);
	struct wait_slot *slot;
	__u32 id = task->pid;
	int way;

	if (!set || !call)
		return 0;
	slot = claim_user_wait(set, task, lock, call->addr, type_of_call(task, call), is_counted,
			       &way);
	if (!slot)
		return 0;
	slot->is_asleep = true;
	slot->timed.key.stack = user_stack_id(IN_SCHEDULER);
	if (!note_vm_wait(slot, call->addr)) {
		note_parking(slot, call->addr);
		if (by_init_stack)
			slot->timed.key.detail = init_stack_of(slot->timed.key.space, call->addr);
	}
	if (call->has_timeout)
		begin_timed_sleep(slot);
	if (cfg.times_holds)
		delay_hold(task, call->addr, OUTCOME_UNFINISHED);
	open_wait(set, bounded_way(way), id);
	return 0;
}

/*
 * The current thread leaves its CPU with a wait still open: it was woken to be stopped, or the wait
 * spans sleeps. Returns whether that goes on: it does if the thread has done nothing but call
 * again.
 */
__noinline int goes_on(__u64 way, __u64 lock, int sleeps, const struct futex_call *call)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_set *set = set_of(task->pid);
	struct wait_slot *slot;

	if (!set || !call)
		return 0;
	slot = &set->slot[bounded_way(way)];
	/* Its switch-in was missed, and there is no telling when that was. */
	if (slot->is_asleep) {
		drop_stale_wait(set, bounded_way(way), owner_word(task->pid, SLOT_OPEN));
		return 0;
	}
	if (switches_of(task) != slot->switches + 1 ||
	    bpf_ktime_get_ns() - slot->end > RESTART_NS ||
	    !(spans_sleeps(slot) ? sleeps_again(slot, call) : slot->word == lock)) {
		end_user_wait(task->pid, way, slot->end);
		return 0;
	}
	if (call->has_timeout)
		begin_timed_sleep(slot);
	slot->switches++;
	slot->is_asleep = sleeps;
	return 1;
}

static __always_inline void switch_out(struct task_struct *task, __u32 state)
{
	struct futex_call call;
	bool sleeps, is_counted, is_wanted;
	__u64 lock;
	int way;

	if (read_futex_call(task, &call) ? !futex_waits(call.command) :
					   !read_poll(task, &call) || !polls_for_lock()) {
		end_spanning_wait();
		return;
	}
	/* A page fault inside the call cannot be interrupted, and the freezer comes after it. */
	sleeps = (state & TASK_INTERRUPTIBLE) && !call_is_interrupted(task);
	way = find_sleep(task->pid);
	is_counted = sleeps && is_target(task);
	is_wanted = is_counted ||
		    (sleeps && tracing && (is_followed(task) || is_in_parking_process(task)));
	if (way < 0 && !is_wanted && !(sleeps && cfg.by_holder))
		return;
	lock = identify_futex(task, &call, way >= 0 || is_wanted);
	if (!(way >= 0 && goes_on(way, lock, sleeps, &call)) && is_wanted)
		begin_wait(&call, lock, is_counted);
	if (cfg.by_holder && sleeps)
		note_blocked(&call, lock, way >= 0 || is_wanted);
}

static __always_inline void switch_in(struct task_struct *task)
{
	struct wait_slot *slot;
	struct futex_call call;
	struct wait_set *set;
	int way;

	if (!read_futex_wait(task, &call))
		return;
	way = find_sleep(task->pid);
	set = way < 0 ? NULL : set_of(task->pid);
	if (!set) {
		if (cfg.by_holder) {
			note_resumed(identify_futex(task, &call, false), task);
			note_unseen_arrival(task);
		}
		return;
	}
	slot = &set->slot[bounded_way(way)];
	if (!slot->is_asleep && switches_of(task) != slot->switches) {
		end_user_wait(task->pid, way, slot->end);
		return;
	}
	if (slot->flags & SLOT_IS_TIMED)
		end_timed_sleep(slot, address_of(task));
	if (cfg.by_holder && slot->is_asleep)
		note_slot_resumed(slot, task);
	if (task->pending.signal.sig[0] & KILL_SIGNAL)
		slot->outcome = outcome_at_exit(task);
	if (cfg.times_holds && tracing)
		delay_hold(task, call.addr, slot->outcome ? OUTCOME_FAILED : OUTCOME_ACQUIRED);
	if (slot->outcome != OUTCOME_ACQUIRED ||
	    (slot->is_asleep && !spans_sleeps(slot) && !is_being_stopped(task))) {
		end_user_wait(task->pid, way, bpf_ktime_get_ns());
		return;
	}
	/* It has ended now, unless goes_on() finds otherwise. */
	slot->is_asleep = false;
	slot->switches = switches_of(task);
	slot->end = bpf_ktime_get_ns();
}

/* The current thread was switched in unseen, so a wait that it has open ended then. */
__noinline int end_missed_wait(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 end = arrival_time(bpf_get_current_task());
	__u32 id = bpf_get_current_pid_tgid();
	struct wait_set *set = set_of(id);
	int way = find_sleep(id);
	struct wait_slot *slot;

	if (way < 0 || !set)
		return 0;
	slot = &set->slot[bounded_way(way)];
	if (!slot->is_asleep) {
		if (end && switches_of(task) == slot->switches + 1)
			slot->end = end;
		return 0;
	}
	if (!end) {
		drop_stale_wait(set, bounded_way(way), owner_word(id, SLOT_OPEN));
		return 0;
	}
	if (slot->flags & SLOT_IS_TIMED)
		end_timed_sleep(slot, bpf_get_current_task());
	/* The wait may go on: leave the slot as switch_in() would have. */
	if ((spans_sleeps(slot) || (task->__state & (TASK_STOPPED | TASK_TRACED)) ||
	     is_being_stopped(task)) &&
	    slot->outcome != OUTCOME_FAILED) {
		slot->is_asleep = false;
		slot->switches = switches_of(task) - 1;
		slot->end = end;
		return 0;
	}
	if (task->flags & PF_SIGNALED)
		slot->outcome = outcome_at_exit(task);
	return end_user_wait(id, way, end);
}

SCHED_PROBE(sched_switch, on_switch)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	bool is_preempted = ctx[0];

	if (arrived_unseen(prev, next))
		end_missed_wait();
	if (untrusted(prev)->mm)
		switch_out(prev, is_preempted ? 0 : ctx[3]);
	if (untrusted(next)->mm)
		switch_in(next);
	return 0;
}

/* The current thread wakes a waiter. One stack serves all that a call wakes. */
__noinline int note_release(__u64 lock, int wakes_many, const struct wait_slot *slot)
{
	__u32 id = bpf_get_current_pid_tgid(), zero = 0;
	struct last_wake *last = bpf_map_lookup_elem(&last_wakes, &zero);
	struct fact_record fact;

	if (!last || !begin_fact(&fact, lock, FACT_RELEASED))
		return 0;
	if (!wakes_many || last->id != id || last->lock != lock ||
	    fact.time - last->time > SAME_CALL_NS)
		last->stack = user_stack_id(IN_SCHEDULER);
	last->id = id;
	last->lock = lock;
	last->time = fact.time;
	if (slot && may_be_parked(slot))
		add_doubts(&fact, slot);
	send_release(&fact, lock, last->stack);
	return 0;
}

/* In an interrupt the current task is not the waker, so it must be at the same futex. */
static __always_inline bool wakes_futex(const struct futex_call *wake,
					const struct futex_call *wait)
{
	if (wake->command != FUTEX_WAKE && wake->command != FUTEX_WAKE_BITSET &&
	    wake->command != FUTEX_UNLOCK_PI)
		return false;
	return wait->is_private ? wake->addr == wait->addr :
				  (wake->addr - wait->addr) % LEAST_PAGE_BYTES == 0;
}

/* A sleeper whose mapping could not be looked at when it went to sleep gets its waker's lock. */
__noinline int identify_late(__u32 id, __u64 lock)
{
	struct wait_slot *slot = sleep_of(id);

	if (!slot)
		return 0;
	if (slot->is_wanted) {
		count_waiters(slot->lock, -1);
		count_waiters(lock, 1);
	}
	slot->lock = slot->word = lock;
	return 0;
}

/* No filter by task: the lock may pass through any thread on its way to a traced one. */
SCHED_PROBE(sched_waking, on_wakeup)
{
	struct task_struct *waker = bpf_get_current_task_btf(), *waiter = (void *)ctx[0];
	struct futex_call wait, wake = {};
	struct wait_slot *slot;
	bool is_release, is_unseen;
	__u64 lock;

	if (!untrusted(waiter)->mm || !read_futex_wait(waiter, &wait))
		return 0;
	if (wait.has_timeout && sees_all_wakeups())
		note_timed_wakeup(address_of(waiter));
	is_release =
		untrusted(waker)->mm && read_futex_call(waker, &wake) && wakes_futex(&wake, &wait);
	if (is_release && may_be_idle(waiter, &wait))
		note_waker(waiter->pid);
	slot = cfg.by_holder || has_vms() ? sleep_of(waiter->pid) : NULL;
	is_release &= !slot || !(slot->flags & SLOT_IS_ASIDE);
	if (is_release && slot && spans_sleeps(slot))
		end_spanning_wait();
	if (!cfg.by_holder)
		return 0;
	if (slot && !slot->is_asleep)
		slot = NULL;
	if (is_release && slot && slot->word == UNKNOWN_LOCK && !slot->timed.key.label)
		identify_late(waiter->pid, identify_futex(waker, &wake, true));
	lock = slot ? slot->lock : identify_futex(waiter, &wait, false);
	/* One that has not left its CPU was queued last, so it is woken after all that have. */
	is_unseen = has_unknown_lock(slot) && !is_on_cpu(waiter) &&
		    !(type_of_call(waiter, &wait) & CALL_LIKE_MUTEX);
	if (!is_unseen && !is_watched(lock))
		return 0;
	if (is_release && is_unseen)
		note_unseen_wakeup(waiter);
	if (is_release)
		note_release(lock, wake.value > 1, slot);
	if (slot && slot->copy)
		note_copied_wakeup(slot, waiter, is_release);
	else
		note_wakeup(lock, waiter, is_release);
	return 0;
}

static __always_inline enum verdict judge_wait(struct wait_slot *slot, __u32 id,
					       const struct flush_args *args)
{
	struct task_struct *task = (void *)slot->task;
	__u64 switched = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) - slot->switches;

	if (slot->is_asleep && waiter_is_gone(slot, id))
		return WAIT_IS_STALE;
	if (slot->is_asleep) {
		/* It was switched in unseen, and end_missed_wait() would come too late. */
		if (!args->stop_time || !is_on_cpu(task) || BPF_CORE_READ(task, __state))
			return WAIT_GOES_ON;
		slot->end = arrival_time(slot->task);
		return slot->end ? WAIT_HAS_ENDED : WAIT_IS_STALE;
	}
	/* It has ended for now. One switch may be so new that its probe has not run yet. */
	if (waiter_is_gone(slot, id) || switched > 1 || (spans_sleeps(slot) && args->stop_time))
		return WAIT_HAS_ENDED;
	if (!switched && BPF_CORE_READ(task, __state))
		return WAIT_GOES_ON;
	return bpf_ktime_get_ns() - slot->end > RESTART_NS ? WAIT_HAS_ENDED : WAIT_GOES_ON;
}

/* These two are loaded only for --futex-calls, since every system call then pays for them. */
SEC("tp_btf/sys_enter")
int futex_enter(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct futex_call call;
	struct open_call *open;

	if (ctx[1] != SYS_FUTEX || !is_target(task) || !read_futex_wait(task, &call))
		return 0;
	open = bpf_task_storage_get(&open_calls, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (open) {
		open->switches = task->nvcsw;
		open->begin = bpf_ktime_get_ns();
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int futex_exit(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct futex_call call;
	struct open_call *open;
	__u64 begin, end;

	if (syscall_number((void *)ctx[0]) != SYS_FUTEX || !read_futex_wait(task, &call))
		return 0;
	end = bpf_ktime_get_ns();
	open = bpf_task_storage_get(&open_calls, task, NULL, 0);
	if (!open)
		return 0;
	begin = open->begin;
	open->begin = 0;
	if (!begin || open->switches != task->nvcsw || !tracing)
		return 0;
	describe(&open->timed, task, call.addr, type_of_call(task, &call));
	open->timed.key.measure = MEASURE_UNSLEPT;
	open->timed.key.space = current_space();
	open->timed.key.stack = user_stack_id(IN_PROGRAM);
	note_unslept_parking(&open->timed, call.addr);
	if (by_init_stack)
		open->timed.key.detail = init_stack_of(open->timed.key.space, call.addr);
	count_now(&open->timed, begin, end);
	return 0;
}
