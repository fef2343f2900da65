// SPDX-License-Identifier: GPL-2.0
/*
 * What every thread does: when it runs, what it sleeps on, and who has its CPU meanwhile.
 *
 * A busy server switches every few microseconds, and to record each switch would take a third of
 * its throughput. So most threads are skipped: the probes test a bit, and return. A look (see
 * look.bpf.h) clears that bit for the threads that it meets off their CPUs, and the probes then
 * record the rest of that one cycle.
 *
 *            look                           look
 *   ─ skipped ┊─ asleep ─┼ runnable ┤ skipped ┊ ...
 *        └────┴── one record ───────┘
 *
 * So the cost follows the number of looks. A sleep that is longer than the time between two is
 * always recorded, with its exact end, and a shorter one with a chance in proportion to its length.
 * A record says since when none was sent, so nothing is missing unnoticed.
 */
#include "bpf_skel/common/ends.bpf.h"
#include "bpf_skel/common/loop.bpf.h"
#include "bpf_skel/sched/look.bpf.h"
#include "bpf_skel/sched/samples.bpf.h"

/* SIGINT, SIGQUIT and SIGTERM. */
#define ENDING_SIGNALS (1 << 1 | 1 << 2 | 1 << 14)
#define KILL_SIGNAL (1 << 8)

/* While the other objects' probes time every wait, and so need every switch. */
volatile bool passes_all;

#ifdef INJECT_FAULTS
/* No wake-up or arrival is seen: see arrival.bpf.h. */
const volatile bool hides_arrivals = false;
#else
#define hides_arrivals false
#endif

static __always_inline bool is_blocked(__u32 state)
{
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

/* Whether the current thread has had a page fault where its program stands now. */
static __always_inline bool has_faulted(struct task_struct *task, const struct cpu_notes *notes)
{
	return notes && notes->faulter == (__u32)task->pid &&
	       notes->fault_ip == regs_ip(user_regs(task));
}

/* The current thread ends, so all that it has not told yet goes into one last record. */
static __always_inline void end_thread(struct thread_state *t, __u64 now)
{
	__u64 arrived = last_arrived((void *)t->task) ?: now;

	if (!t->cycle.arrived)
		t->cycle.arrived = arrived > t->cycle.since ? arrived : t->cycle.since;
	t->cycle.flags |= CYCLE_ENDS_THREAD;
	send_run(t, now);
	forget_thread(t->id);
}

/* The current thread gives its CPU to the task at @next, if not 0. @state is 0 if it could go on.
 */
__noinline int leave_cpu(__u32 state, __u64 next, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *t = state_of(task) ?: new_state(task, now);
	struct cpu_notes *notes = per_cpu(&cpu_notes);
	bool goes_on;

	if (!t || !notes)
		return 0;
	/* See arrival.bpf.h. */
	if (t->cycle.left)
		end_cycle(t, 0, last_arrived(task) ?: now);
	update_identity(t, task);
	if (state & TASK_DEAD) {
		end_thread(t, now);
		return 0;
	}
	if (!t->cycle.arrived)
		t->cycle.arrived = now;
	now = now > t->cycle.arrived ? now : t->cycle.arrived;
	note_run(&t->cycle, now);
	goes_on = is_retry(t, user_regs(task), state, now);
	if (has_faulted(task, notes)) {
		t->fault_address = notes->fault_address;
		t->fault_ip = notes->fault_ip;
		notes->faulter = 0;
	}
	/* A look could not tell which file a fault is in. */
	if (!goes_on && !keeps_recording(t) &&
	    !(is_blocked(state) && t->fault_ip == regs_ip(user_regs(task)))) {
		send_run(t, now);
		return skip_thread(t);
	}
	account(t, ACTIVITY_RUNNING, now - t->cycle.arrived, 0);
	t->switches = task->nvcsw + task->nivcsw;
	open_cycle(t, user_regs(task), state, now, SEEN_NOW);
	if (state)
		find_faulted_file(t, task);
	else
		name_task(&t->cycle.rival, next);
	if (t->is_followed)
		t->cycle.user_stack = user_stack_id(IN_SCHEDULER);
	if (!goes_on) {
		t->cycle.began = now;
		set_mark(t->id, MARK_IN_WAIT, false);
	}
	set_mark(t->id, MARK_SKIPPED, false);
	return keeps_recording(t) ? 0 : note_change(t->id);
}

static __always_inline enum outcome outcome_by_signals(struct task_struct *task)
{
	__u64 own = task->pending.signal.sig[0];

	if (own & KILL_SIGNAL)
		return outcome_at_exit(task);
	return (own | untrusted(task)->signal->shared_pending.signal.sig[0]) & ENDING_SIGNALS ?
		       OUTCOME_FAILED :
		       OUTCOME_ACQUIRED;
}

/* The task at @last had the CPU before, if not 0. */
static __always_inline void arrive(struct task_struct *task, __u64 last, __u64 now)
{
	struct thread_state *t = state_of(task) ?: new_state(task, now);

	if (!t)
		return;
	if (t->cycle.left) {
		t->cycle.outcome = outcome_by_signals(task);
		end_cycle(t, last, now);
	}
	t->switches = task->nvcsw + task->nivcsw;
	if (keeps_recording(t))
		return;
	update_identity(t, task);
	if (t->retry_ns || keeps_recording(t))
		note_change(t->id);
	else
		skip_thread(t);
}

static __always_inline void record_switch(__u64 *ctx, bool leaves, bool arrives)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	__u64 start = start_meter(false), now = bpf_ktime_get_ns();

	if (leaves)
		leave_cpu((bool)ctx[0] ? 0 : ctx[3], next->pid ? address_of(next) : 0, now);
	if (arrives && !hides_arrivals)
		arrive(next, prev->pid ? bpf_get_current_task() : 0, now);
	if (start)
		stop_meter(start);
}

static __always_inline void count_switch(void)
{
	struct sched_totals *sums = per_cpu(&totals);

	if (sums)
		sums->nr_switches++;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	__u32 from = prev->pid, to = next->pid, state = (bool)ctx[0] ? 0 : ctx[3];
	const struct thread_marks *of_prev = marks_of(from), *of_next = marks_of(to);
	bool leaves = from && !has_mark(of_prev, from, MARK_SKIPPED);
	bool arrives = to && !has_mark(of_next, to, MARK_SKIPPED);

	if (from &&
	    ((state & TASK_DEAD) || (is_blocked(state) && has_faulted(prev, per_cpu(&cpu_notes)))))
		leaves = true;
	if (tracing && (leaves || arrives))
		record_switch(ctx, leaves, arrives);
	if (passes_all)
		count_switch();
	if (passes_all || leaves || arrives || is_blocked(state) ||
	    has_mark(of_prev, from, MARK_IN_KERNEL_WAIT) ||
	    has_mark(of_next, to, MARK_IN_KERNEL_WAIT))
		call_next(ctx, &sched_switch_chain);
	return 0;
}

/* The file that the current task's system call is about, or NULL. */
static __always_inline struct file *file_in_use(struct task_struct *task)
{
	const struct pt_regs *regs = user_regs(task);

	if (!untrusted(task)->mm || class_of_call(syscall_number(regs)) != CALL_IO)
		return NULL;
	return file_of((__u64)BPF_CORE_READ(task, files), syscall_arg(regs, 0));
}

/*
 * In an interrupt, the current task just happens to be there. The exception is a local connection:
 * its packets are delivered on the way out of the sender's call.
 */
__noinline int note_waker(struct thread_state *t, int by_interrupt)
{
	struct task_struct *waker = bpf_get_current_task_btf();
	struct file *file;
	__u32 activity, ports;

	if (!t || !waker->pid)
		return 0;
	file = file_in_use(waker);
	activity = file ? activity_on_file((__u64)file) : ACTIVITY_IDLE;
	if (by_interrupt) {
		if (activity != ACTIVITY_SOCKET)
			return 0;
		ports = ports_of(sock_of_file(file));
		if (t->cycle.activity == ACTIVITY_POLL)
			t->cycle.activity = ACTIVITY_SOCKET;
		if (t->cycle.activity != ACTIVITY_SOCKET || !ports ||
		    ports_of(sock_of_file((void *)t->file)) != (ports << 16 | ports >> 16))
			return 0;
	} else if (t->cycle.activity == ACTIVITY_POLL) {
		t->cycle.flags |= CYCLE_WAS_CALLED;
		if (activity == ACTIVITY_SOCKET || activity == ACTIVITY_PIPE)
			t->cycle.activity = activity;
	}
	t->cycle.waking_thread = tid_of(waker);
	/* A server's thread may last for one request, and means nothing to those outside it. */
	if ((t->cycle.activity == ACTIVITY_SOCKET || t->cycle.activity == ACTIVITY_PIPE) &&
	    pid_of(waker) != t->cycle.task.pid)
		name_thread(&t->cycle.waker, untrusted(waker)->group_leader);
	else
		name_thread(&t->cycle.waker, waker);
	return 0;
}

/* Where a look has met the sleep, no other probe tells who has let go of its lock, and where. */
static __always_inline void note_waker_stack(struct thread_state *t)
{
	struct task_struct *waker = bpf_get_current_task_btf();
	long call = syscall_number(user_regs(waker));

	if (passes_all || !untrusted(waker)->mm || !(t->is_target || t->is_followed))
		return;
	/* Processes that share their locks may wake each other by signals. */
	if (call == (t->cycle.activity == ACTIVITY_FUTEX ? SYS_FUTEX : SYS_KILL)) {
		t->cycle.flags |= CYCLE_MAY_BE_RELEASED;
		t->cycle.waker_stack = user_stack_id(IN_SCHEDULER);
	}
}

static __always_inline void record_wakeup(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct cpu_notes *notes = per_cpu(&cpu_notes);
	struct thread_state *t = state_of(task);
	__u64 now, left;

	if (!t || !notes || (t->cycle.left && t->cycle.woken >= t->cycle.left))
		return;
	now = bpf_ktime_get_ns();
	left = t->cycle.left;
	t->cycle.woken = now;
	if (!left)
		return;
	if (t->has_quota)
		look_at_quotas(t, t->task, false);
	if (notes->timed_out == t->task) {
		t->cycle.flags |= CYCLE_TIMED_OUT;
	} else if (is_in_interrupt(ctx)) {
		note_waker(t, true);
	} else {
		note_waker(t, false);
		note_waker_stack(t);
	}
	notes->timed_out = 0;
	describe_sleep(t, task, now - left, FOR_PROBE);
}

/* A waiter that a release has woken, and that wakes another, has had the lock. */
__noinline int end_retries(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *t = state_of(task);

	if (t && t->retry_ns == RETRY_AFTER_WAKE_NS)
		t->retry_ns = 0;
	return 0;
}

SEC("tp_btf/sched_waking")
int on_wakeup(__u64 *ctx)
{
	__u32 id = ((struct task_struct *)ctx[0])->pid;
	const struct thread_marks *group = marks_of(id);
	bool is_recorded = !has_mark(group, id, MARK_SKIPPED);

	if (is_marked(bpf_get_current_pid_tgid(), MARK_IN_WAIT) && !is_in_interrupt(ctx))
		end_retries();
	if (is_recorded && tracing && !hides_arrivals) {
		__u64 start = start_meter(false);

		record_wakeup(ctx);
		if (start)
			stop_meter(start);
	}
	if (passes_all || is_recorded || has_mark(group, id, MARK_IN_KERNEL_WAIT))
		call_next(ctx, &sched_waking_chain);
	return 0;
}

/* A sleeper's timer is followed by the address of its task. Other timers give no task's address. */
TRACEPOINT(hrtimer_expire_entry, on_timer)
{
	struct hrtimer_sleeper *sleeper = (void *)address_of((void *)ctx[0]);
	struct cpu_notes *notes = tracing ? per_cpu(&cpu_notes) : NULL;

	if (notes)
		notes->timed_out = (__u64)BPF_CORE_READ(sleeper, task);
	return 0;
}

static __always_inline int note_fault(__u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_notes *notes = tracing ? per_cpu(&cpu_notes) : NULL;

	if (notes) {
		notes->faulter = task->pid;
		notes->fault_address = address;
		notes->fault_ip = regs_ip(user_regs(task));
	}
	return 0;
}

TRACEPOINT(page_fault_user, on_user_fault)
{
	return note_fault(ctx[0]);
}

TRACEPOINT(page_fault_kernel, on_kernel_fault)
{
	/* Our own reads of memory that is not there come with interrupts off. */
	return interrupts_were_on((void *)ctx[1]) ? note_fault(ctx[0]) : 0;
}

/* A fork shares the locks of its parent. */
static __always_inline void set_followed(struct task_struct *task, bool value)
{
	__u32 pid = pid_of(task);
	__u64 *word = followed_word(pid);

	if (word && pid)
		set_bit_to(word, pid, value);
}

TRACEPOINT(sched_process_fork, on_fork)
{
	struct task_struct *parent = (void *)ctx[0], *child = (void *)ctx[1];
	__u64 now = bpf_ktime_get_ns();
	struct thread_state *t;

	if (child->pid == child->tgid)
		set_followed(child, is_followed(parent));
	forget_thread(child->pid);
	t = tracing ? new_state(child, now) : NULL;
	if (t) {
		t->cycle.began = now;
		open_cycle(t, user_regs(child), 0, now, SEEN_NOW);
	}
	return 0;
}

/* A thread that runs a program takes its leader's id. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	__u32 old_id = ctx[1], id = bpf_get_current_pid_tgid();

	if (old_id != id) {
		forget_thread(old_id);
		forget_thread(id);
	}
	return 0;
}
