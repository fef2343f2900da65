// SPDX-License-Identifier: GPL-2.0
/*
 * What every thread does: when it runs, what it sleeps on, and who has its CPU meanwhile.
 *
 * Nobody knows that a thread holds a lock until another waits for it, and by then it is in the
 * middle of whatever makes it slow. So each thread has a state, which the scheduler's probes keep,
 * and one record is sent for each of its cycles (see util/event/cycle.h), when it gets a CPU again.
 *
 * Threads in the target and followed ones get user stacks. On a busy CPU not all cycles are sent
 * (see choice.bpf.h), but a record says since when none was, so that nothing is missing unnoticed.
 */
#include "bpf_skel/common/arrival.bpf.h"
#include "bpf_skel/common/stream.bpf.h"
#include "bpf_skel/threads/choice.bpf.h"
#include "bpf_skel/threads/present.bpf.h"
#include "bpf_skel/threads/quota.bpf.h"
#include "bpf_skel/threads/sleep.bpf.h"
#include "bpf_skel/threads/state.bpf.h"
#include "bpf_skel/user/unwind.bpf.h"

/* A wake-up may overtake the switch that it ends. */
#define EARLY_WAKE_NS 20000
/*
 * A CPU may copy so many samples' stacks at once, and then one in so many ticks. While waits are
 * few it does with less, which also keeps most of them for the next stall.
 */
#define COPIES_AT_ONCE 48
#define TICKS_FOR_A_COPY 16
#define LOW_RATE_DIVISOR 8
#define PRICE_OF_A_COPY (TICKS_FOR_A_COPY * LOW_RATE_DIVISOR)

/* The samples of all the target's threads have user stacks, even of those that are not followed. */
const volatile bool samples_target = false;

#ifdef INJECT_FAULTS
/* No wake-up or arrival is seen: see arrival.bpf.h. */
const volatile bool hides_arrivals = false;
#else
#define hides_arrivals false
#endif

/* What one probe leaves for the next on its CPU. */
struct cpu_notes {
	__u64 timed_out; /* the task whose timer is expiring */
	__u64 fault_address, fault_ip;
	__u32 faulter;
	__u32 debt, skipped; /* of the sampler: see weigh_tick() */
	/* The longest run of late. The thread that was on the CPU last may have had only a moment.
	 */
	struct task_name runner;
	__u64 run_ns, run_end;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_notes);
} cpu_notes SEC(".maps");

static __always_inline struct stream_record *
claim_record(enum stream_kind kind, __u32 id, __u64 time, bool is_urgent, __u64 *position)
{
	/* Busy threads are held back as busy locks are. */
	__u64 subject = (__u64)id << 1;

	return stream_has_room(subject, time, is_urgent ? WORTH_MUCH : WORTH_LITTLE) ?
		       stream_claim(kind, subject, position) :
		       NULL;
}

static __always_inline bool send_cycle(struct thread_state *t, bool is_urgent)
{
	__u64 position;
	struct stream_record *record =
		claim_record(STREAM_CYCLE, t->cycle.task.tid, t->cycle.end, is_urgent, &position);

	if (!record)
		return false;
	bpf_probe_read_kernel(&record->cycle, sizeof(record->cycle), &t->cycle);
	record->cycle.flags |= t->is_target ? CYCLE_IS_OF_TARGET : 0;
	stream_publish(record, position);
	return true;
}

static __always_inline bool is_worth_telling(const struct cycle_record *cycle, __u64 woken)
{
	return (cycle->flags & CYCLE_IS_CHOSEN) || woken - cycle->arrived >= LONG_CYCLE_NS;
}

static __always_inline void note_run(const struct cycle_record *cycle)
{
	struct cpu_notes *notes = per_cpu(&cpu_notes);
	__u64 ns = cycle->left - cycle->arrived;

	if (notes && ns + (cycle->left - notes->run_end) / 2 >= notes->run_ns) {
		notes->runner = cycle->task;
		notes->run_ns = ns;
		notes->run_end = cycle->left;
	}
}

/* @last is the task that had this CPU just now, if not 0. */
static __always_inline void name_rival(struct cycle_record *cycle, __u64 last)
{
	struct cpu_notes *notes = per_cpu(&cpu_notes);

	if (notes && notes->run_end > cycle->woken && notes->runner.tid != cycle->task.tid)
		cycle->rival = notes->runner;
	else
		name_task(&cycle->rival, last);
}

/* The task at @address has a CPU again. @rival had it before, if not 0. */
__noinline int end_cycle(struct thread_state *t, __u64 address, __u64 rival, __u64 now)
{
	struct cycle_record *cycle;
	bool is_told, is_long;

	if (!t)
		return 0;
	cycle = &t->cycle;
	now = now > cycle->left ? now : cycle->left;
	if (cycle->woken + EARLY_WAKE_NS < cycle->left || cycle->woken > now)
		cycle->woken = now;
	else if (cycle->woken < cycle->left)
		cycle->woken = cycle->left;
	cycle->end = now;
	account(t, cycle->activity, cycle->left, cycle->woken);
	account(t, ACTIVITY_RUNNABLE, cycle->woken, now);
	if (cycle->activity != ACTIVITY_RUNNABLE)
		note_sleep_length(t);
	is_long = now - cycle->woken >= LONG_CYCLE_NS;
	is_told = is_worth_telling(cycle, cycle->woken);
	if (is_told || is_long) {
		if (!is_told)
			cycle->arrived = cycle->left = cycle->woken;
		name_rival(cycle, rival);
		if (t->throttled_before[0])
			look_at_quotas(t, address, true);
		send_cycle(t, is_long || !cycle->shift);
		cycle->since = now;
	}
	cycle->left = cycle->woken = cycle->throttled = 0;
	cycle->user_stack = cycle->kernel_stack = cycle->object = cycle->cgroup = 0;
	cycle->waker.tid = cycle->rival.tid = cycle->flags = cycle->shift = 0;
	t->throttled_before[0] = t->throttled_before[1] = 0;
	cycle->arrived = now;
	return 0;
}

static __always_inline void take_fault(struct thread_state *t, struct task_struct *task)
{
	struct cpu_notes *notes = per_cpu(&cpu_notes);

	if (notes && notes->faulter == (__u32)task->pid) {
		t->fault_address = notes->fault_address;
		t->fault_ip = notes->fault_ip;
		notes->faulter = 0;
	}
}

/* The current thread gives its CPU to the task at @next, if not 0. @state is 0 if it could go on.
 */
__noinline int leave_cpu(__u32 state, __u64 next, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *t = state_of(task) ?: new_state(task, now);
	__u32 id = task->pid;

	if (!t)
		return 0;
	/* See arrival.bpf.h. */
	if (t->cycle.left)
		end_cycle(t, bpf_get_current_task(), 0,
			  arrival_time(bpf_get_current_task()) ?: now);
	now = now > t->cycle.arrived ? now : t->cycle.arrived;
	if (t->cycle.since == t->cycle.arrived || t->looked_up != identity_epoch(now))
		update_identity(t, task, now);
	account(t, ACTIVITY_RUNNING, t->cycle.arrived, now);
	t->switches = task->nvcsw + task->nivcsw;
	t->cycle.activity = ACTIVITY_RUNNABLE;
	t->cycle.call = -1;
	t->cycle.left = now;
	note_run(&t->cycle);
	take_fault(t, task);
	if (state & TASK_DEAD) {
		t->cycle.woken = t->cycle.end = now;
		send_cycle(t, true);
		bpf_map_delete_elem(&thread_states, &id);
		return 0;
	}
	choose_cycle(t, !state);
	if (state) {
		classify_sleep(t, task, state, SEEN_NOW);
		find_faulted_file(t, task);
	} else {
		t->cycle.woken = now;
		if (is_worth_telling(&t->cycle, now))
			name_task(&t->cycle.rival, next);
		if (t->has_quota)
			look_at_quotas(t, bpf_get_current_task(), false);
	}
	return 0;
}

TRACEPOINT(sched_switch, on_switch)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	struct thread_state *t;
	__u64 now, address;

	if (!tracing)
		return 0;
	now = bpf_ktime_get_ns();
	address = next->pid ? address_of(next) : 0;
	if (prev->pid)
		leave_cpu((bool)ctx[0] ? 0 : ctx[3], address, now);
	if (!address || hides_arrivals)
		return 0;
	t = state_of(next);
	if (!t)
		new_state(next, now);
	else if (t->cycle.left)
		end_cycle(t, address, prev->pid ? bpf_get_current_task() : 0, now);
	return 0;
}

/* The file that the current task's system call is about, or NULL. */
static __always_inline struct file *file_in_use(struct task_struct *task)
{
	const struct pt_regs *regs = user_regs(task);

	if (!task->mm || class_of_call(syscall_number(regs)) != CALL_IO)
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
	/* A server's thread may last for one request, and means nothing to those outside it. */
	if ((t->cycle.activity == ACTIVITY_SOCKET || t->cycle.activity == ACTIVITY_PIPE) &&
	    pid_of(waker) != t->cycle.task.pid)
		name_thread(&t->cycle.waker, waker->group_leader);
	else
		name_thread(&t->cycle.waker, waker);
	return 0;
}

TRACEPOINT(sched_waking, on_wakeup)
{
	struct task_struct *task = (void *)ctx[0];
	struct thread_state *t = tracing && !hides_arrivals ? state_of(task) : NULL;
	struct cpu_notes *notes;
	__u64 now, left;

	if (!t || (t->cycle.left && t->cycle.woken >= t->cycle.left))
		return 0;
	now = bpf_ktime_get_ns();
	left = t->cycle.left;
	t->cycle.woken = now;
	if (!left)
		return 0;
	if (t->has_quota)
		look_at_quotas(t, address_of(task), false);
	notes = is_worth_telling(&t->cycle, now) ? per_cpu(&cpu_notes) : NULL;
	if (!notes)
		return 0;
	if (notes->timed_out == address_of(task))
		t->cycle.flags |= CYCLE_TIMED_OUT;
	else
		note_waker(t, is_in_interrupt(ctx));
	notes->timed_out = 0;
	describe_sleep(t, task, now - left, FOR_PROBE);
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

/*
 * In a large program most samples are at a new address, and need a copy of the stack. So there they
 * are thinned out. Returns the ticks that this one stands for, or 0 to skip it.
 */
static __always_inline __u32 weigh_tick(struct cpu_notes *notes)
{
	__u32 weight = ++notes->skipped, income = samples_less() ? 1 : LOW_RATE_DIVISOR;

	notes->debt = notes->debt > income ? notes->debt - income : 0;
	if (notes->debt > COPIES_AT_ONCE * TICKS_FOR_A_COPY * income)
		return 0;
	notes->skipped = 0;
	return weight;
}

/* It runs in an interrupt, and so never at once with another probe of this object. */
METERED("perf_event", on_sample, void *, ctx, false)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_notes *notes = per_cpu(&cpu_notes);
	struct sample_record sample = { .weight = notes ? weigh_tick(notes) : 0 };
	struct thread_state *t = tracing && task->pid && sample.weight ? state_of(task) : NULL;
	struct stack_buffer *stack = bpf_map_lookup_elem(&stack_drafts, &(__u32){ FOR_PROBE });
	struct walk *walk = this_walk();
	struct stream_record *record;
	__u64 position;
	long bytes;

	if (!t || !stack || !walk || !notes)
		return 0;
	sample.time = bpf_ktime_get_ns();
	bytes = bpf_get_stack(ctx, stack, cfg.stack_words * sizeof(__u64), 0);
	if (bytes > 0)
		sample.kernel_stack = store_stack(stack, (__u64)bytes / sizeof(__u64));
	if (wants_stacks(task, t->is_target) || (samples_target && t->is_target))
		sample.user_stack = user_stack_id(IN_SCHEDULER);
	if (sample.user_stack && walk->stuck)
		notes->debt += PRICE_OF_A_COPY;
	name_thread(&sample.task, task);
	sample.is_target = t->is_target;
	sample.goroutine = goroutine_id(sample.task.pid, go_current(user_regs(task)));
	if (!sample.kernel_stack && !sample.user_stack)
		return 0;
	record = claim_record(STREAM_SAMPLE, sample.task.tid, sample.time, true, &position);
	if (record) {
		record->sample = sample;
		stream_publish(record, position);
	}
	return 0;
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
	__u32 id = child->pid;
	struct thread_state *t;

	if (child->pid == child->tgid)
		set_followed(child, is_followed(parent));
	bpf_map_delete_elem(&thread_states, &id);
	t = tracing ? new_state(child, now) : NULL;
	if (t) {
		t->cycle.activity = ACTIVITY_RUNNABLE;
		t->cycle.call = -1;
		t->cycle.flags = CYCLE_IS_CHOSEN;
		t->cycle.left = t->cycle.woken = now;
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	struct thread_state *t = state_of(bpf_get_current_task_btf());
	__u32 old_id = ctx[1];

	/* It has a new name. */
	if (t)
		t->looked_up--;
	/* A thread that runs a program takes its leader's id. */
	if (old_id != (__u32)bpf_get_current_pid_tgid())
		bpf_map_delete_elem(&thread_states, &old_id);
	return 0;
}
