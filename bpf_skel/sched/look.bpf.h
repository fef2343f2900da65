/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's half of a look: see util/capture/sched/looks.c.
 *
 * A skipped thread has had no probe, but the scheduler has noted when it last ran and when it was
 * queued, and its saved registers tell its system call. So a look can open its cycle late, as the
 * probes would have. From then on it is not skipped, and the probes see the cycle's end.
 *
 * A thread may switch while it is read. Its cycle is then wrong for a moment, and is put right by
 * the thread's next switch, or by the next look.
 */
#ifndef PERF_LOCKS_BPF_SKEL_LOOK_BPF_H
#define PERF_LOCKS_BPF_SKEL_LOOK_BPF_H

#include "bpf_skel/sched/cycle.bpf.h"

#define SHORTEST_LAST_RUN_NS 1000000

/* The reader writes an id into each, and the look fills them in. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, REPORTS_AT_ONCE);
	__type(key, __u32);
	__type(value, struct thread_report);
} reports SEC(".maps");

/* Only one look runs at a time. */
struct look_args this_look;
static struct pt_regs looked_regs;

/* While the iterator makes the states of the threads that exist already: the time to give them. */
volatile __u64 seed_time;

/* A skipped thread began what it does after the look before, or that would have met it. */
static __always_inline __u64 within_gap(const struct thread_state *t, __u64 time)
{
	__u64 earliest = this_look.time - this_look.gap;

	time = time && time < this_look.time ? time : this_look.time;
	earliest = earliest > t->cycle.since ? earliest : t->cycle.since;
	return time > earliest ? time : earliest;
}

/* The thread that the look itself has taken the CPU from. Without us, it would be running. */
static __always_inline bool is_displaced(struct task_struct *task)
{
	struct task_struct *current = bpf_get_current_task_btf();

	return bpf_core_field_exists(task->sched_info) && bpf_core_field_exists(task->se.cfs_rq) &&
	       BPF_CORE_READ(task, sched_info.last_queued) == current->sched_info.last_arrival &&
	       BPF_CORE_READ(task, se.cfs_rq, rq) == BPF_CORE_READ(current, se.cfs_rq, rq);
}

/* A run needs no probe: it is sent up to now, and the next look sends the rest. */
__noinline int meet_running(struct thread_state *t, int is_on_cpu)
{
	if (!t)
		return 0;
	t->cycle.arrived = within_gap(t, last_arrived((void *)t->task));
	t->cycle.gap = this_look.gap;
	if (!is_on_cpu)
		note_run(&t->cycle, this_look.time);
	send_run(t, this_look.time + 1);
	if (keeps_recording(t) && is_on_cpu)
		set_mark(t->id, MARK_SKIPPED, false);
	else
		t->cycle.arrived = 0;
	return 0;
}

/* No look meets the end of a long run. The looks that met the rest have accounted for it. */
__noinline int send_last_run(struct thread_state *t, __u64 left)
{
	__u64 arrived = t ? last_arrived((void *)t->task) : 0;

	if (!t || !arrived)
		return 0;
	arrived = within_gap(t, arrived);
	if (arrived + SHORTEST_LAST_RUN_NS > left)
		return 0;
	t->cycle.arrived = arrived;
	t->cycle.activity = ACTIVITY_RUNNABLE;
	t->cycle.left = t->cycle.woken = t->cycle.end = left;
	send_cycle(t);
	clear_cycle(t, left);
	return 0;
}

__noinline int meet_off_cpu(struct thread_state *t, const struct task_record *record)
{
	struct task_struct *task;
	__u32 state;

	if (!t || !record)
		return 0;
	task = (void *)t->task;
	state = BPF_CORE_READ(task, __state);
	send_last_run(t, within_gap(t, record->since));
	t->cycle.began = within_gap(t, record->since);
	t->cycle.arrived = state ? t->cycle.began : within_gap(t, last_queued(task));
	t->cycle.gap = this_look.gap;
	t->switches = record->switches;
	t->has_quota = has_quota(task);
	open_cycle(t, &looked_regs, state, t->cycle.arrived, SEEN_LATE);
	set_mark(t->id, MARK_SKIPPED, false);
	return 0;
}

/* The probes have missed a switch: see arrival.bpf.h. One that is under way is not taken for that.
 */
static __always_inline void repair(struct thread_state *t, const struct task_record *record)
{
	struct task_struct *task = (void *)t->task;
	bool is_on_cpu = record->flags & TASK_IS_ON_CPU;

	if (t->cycle.left && (is_on_cpu ? last_arrived(task) > t->cycle.left + CLOCK_ERROR_NS :
					  record->switches > t->switches)) {
		end_cycle(t, 0, last_arrived(task) ?: this_look.time);
		skip_thread(t);
	} else if (!t->cycle.left && !is_on_cpu && record->switches != t->switches) {
		skip_thread(t);
	}
}

static __always_inline void fill_report(struct thread_report *report, struct thread_state *t)
{
	bpf_probe_read_kernel(&report->cycle, sizeof(report->cycle), &t->cycle);
	report->nr_arrivals = nr_arrivals[t->id % ARRIVAL_COUNTERS];
	report->flags |= (t->is_target ? REPORT_IS_OF_TARGET : 0) |
			 (t->is_followed ? REPORT_IS_FOLLOWED : 0) |
			 (t->was_reported ? 0 : REPORT_IS_NEW);
}

__noinline int look_at_thread(struct thread_report *report)
{
	__u32 id = report ? report->task.kernel_id : 0;
	struct thread_state *t = bpf_map_lookup_elem(&thread_states, &id);
	struct task_struct *task;
	bool is_on_cpu;

	if (!report)
		return 0;
	report->flags = REPORT_IS_GONE;
	if (!t)
		return 0;
	task = (void *)t->task;
	read_task(&report->task, t->task);
	if (report->task.kernel_id != id || report->task.state == 'Z') {
		report->task.kernel_id = id;
		forget_thread(id);
		return 0;
	}
	is_on_cpu = report->task.flags & TASK_IS_ON_CPU;
	report->flags = 0;
	report->cpu = BPF_CORE_READ(task, se.cfs_rq, rq, cpu);
	if (!is_on_cpu) {
		bpf_probe_read_kernel(&looked_regs, sizeof(looked_regs), (void *)t->regs);
		read_position(&report->task, task, &looked_regs);
	}
	__builtin_memcpy(t->cycle.task.comm, report->task.name.comm, COMM_LEN);
	t->is_followed |= follows_process(report->task.name.pid);
	if (report->task.space && (t->is_target || t->is_followed)) {
		note_code_size(report->task.space, BPF_CORE_READ(task, mm, exec_vm));
		report->task.space = with_era(report->task.space);
		report->task.flags |= TASK_HAS_ERA;
	}
	if (!is_marked(id, MARK_SKIPPED))
		repair(t, &report->task);
	if (is_marked(id, MARK_SKIPPED) && t->task != bpf_get_current_task()) {
		if (is_on_cpu || (report->task.state == 'R' && is_displaced(task))) {
			report->flags |= is_on_cpu ? 0 : REPORT_IS_DISPLACED;
			meet_running(t, is_on_cpu);
		} else {
			meet_off_cpu(t, &report->task);
		}
	}
	fill_report(report, t);
	t->was_reported = true;
	if (is_marked(id, MARK_SKIPPED) || !t->cycle.left || has_run_since(&report->task, task))
		note_change(id);
	return 0;
}

static long look_at_one(__u32 index, void *unused)
{
	struct thread_report *report = bpf_map_lookup_elem(&reports, &index);

	return report ? look_at_thread(report) : 1;
}

/* Attached to nothing: the reader runs it. */
SEC("raw_tp")
int look(__u64 *ctx)
{
	this_look = (struct look_args){ ctx[0], ctx[1], ctx[2] };
	bpf_loop(this_look.nr_threads, look_at_one, NULL, 0);
	return 0;
}

/* A look cannot read the descriptor that a thread polls, so the reader tells it afterwards. */
SEC("raw_tp")
int tell_polled_file(__u64 *ctx)
{
	__u32 id = ctx[0];
	struct thread_state *t = bpf_map_lookup_elem(&thread_states, &id);
	struct task_struct *task;

	if (!t || t->cycle.left != ctx[1] || t->cycle.activity != ACTIVITY_POLL)
		return 0;
	task = (void *)t->task;
	t->file = (__u64)file_of((__u64)BPF_CORE_READ(task, files), ctx[2]);
	if (t->file)
		t->cycle.activity = activity_on_file(t->file);
	return 0;
}

static __always_inline void seed(struct task_struct *task)
{
	__u32 state = task->__state;
	struct thread_state *t = state & TASK_DEAD ? NULL : new_state(task, seed_time);

	if (t && !is_on_cpu(task)) {
		t->cycle.began = seed_time;
		t->cycle.flags = CYCLE_IS_OLDER;
		open_cycle(t, user_regs(task), state, seed_time, SEEN_NEVER);
	}
	t = state_of(task);
	if (t) {
		t->was_reported = false;
		note_change(t->id);
	}
}

/* Unlike a look, it has the task itself, and so can take the kernel stack of a sleeper. */
SEC("iter/task")
int report_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	static struct thread_report report;
	struct thread_state *t;

	if (task && seed_time)
		seed(task);
	t = task && !seed_time ? state_of(task) : NULL;
	if (!t)
		return 0;
	read_task(&report.task, address_of(task));
	report.flags = 0;
	report.arrived = report.task.flags & TASK_IS_ON_CPU ? last_arrived(task) : 0;
	if (t->cycle.left && t->switches == report.task.switches && !report.arrived) {
		if (task->__state && !t->cycle.kernel_stack)
			describe_sleep(t, task, LONG_SLEEP_NS, FOR_READER);
		read_position(&report.task, task, user_regs(task));
	}
	fill_report(&report, t);
	bpf_seq_write(ctx->meta->seq, &report, sizeof(report));
	return 0;
}

#endif
