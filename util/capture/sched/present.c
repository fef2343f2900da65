// SPDX-License-Identifier: GPL-2.0
/*
 * Threads as they are now.
 *
 * A cycle is sent at its end, and the worst holders never get there. So when the analysis runs out
 * of a thread's records, it gets the open cycle from the thread's state in the kernel.
 *
 * A thread that fell asleep before it was followed has no user stack. But a sleeper's stack stands
 * still, so it is unwound from outside, and kept if the thread has not run in the meantime.
 */
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/iterator.h"
#include "capture/bpf/opts.h"
#include "capture/sched/calls.h"
#include "capture/sched/threads.h"
#include "capture/user/machines.h"

#include "threads.skel.h"

#include <bpf/bpf.h>
#include <unistd.h>

#define MAX_SNAPSHOTS 4096
/* Of our CPU time, for the stacks of the sleeps that the trace ends in. */
#define LAST_LOOK_NS NSEC_PER_SEC
#define UNWINDING_PERIOD_NS (50 * NSEC_PER_MSEC)
#define UNWINDING_PERIOD_TO_COST 100

struct sleeper_stack {
	struct task_entry thread;
	u64 left;
	struct named_stack stack;
};

/* Of the process @pid, or of the thread @tid, or with neither of all. */
static int report_threads(struct threads_source *ts, u32 pid, u32 tid, report_vec *reports)
{
	union bpf_iter_link_info scope = { .task = { .tid = tid, .pid = pid } };
	struct thread_report report;
	struct bpf_link *link;
	FILE *list;
	int err;
	EMPTY_OPTS(bpf_iter_attach_opts, opts);

	opts.link_info = &scope;
	opts.link_info_len = sizeof(scope);
	link = bpf_program__attach_iter(ts->skel->progs.report_threads, pid || tid ? &opts : NULL);
	list = link ? iterator__open(link) : NULL;
	err = list ? 0 : -errno;
	while (iterator__next(list, &report, sizeof(report)))
		vec__push(reports, report);
	bpf_link__destroy(link);
	return err;
}

void threads__seed(struct threads_source *ts)
{
	report_vec none = {};
	int err;

	ts->skel->bss->is_seeding = true;
	err = report_threads(ts, 0, 0, &none);
	ts->skel->bss->is_seeding = false;
	vec__free(&none);
	if (err)
		ts->gap = internf(
			"the threads cannot be listed (%s), so sleeps that began before the "
			"trace are unknown",
			strerror(-err));
}

static bool look_up(const struct threads_source *ts, u32 kernel_id, struct thread_state *state)
{
	return !bpf_map_lookup_elem(bpf_map__fd(ts->skel->maps.thread_states), &kernel_id, state);
}

static u64 read_word(u64 addr, void *tid)
{
	return process__read_number(*(u32 *)tid, addr, sizeof(u64));
}

static bool has_run_since(const struct threads_source *ts, const struct thread_report *report)
{
	struct task_status status;
	struct thread_state after;

	/* From then on, the probes keep no states. */
	if (ts->con.stop_time)
		return !proc__status(report->state.cycle.task.tid, &status) ||
		       status.switches != report->state.switches;
	return !look_up(ts, report->kernel_id, &after) ||
	       after.cycle.left != report->state.cycle.left;
}

static void take_snapshot(struct threads_source *ts, const struct thread_report *report)
{
	const struct cycle_record *cycle = &report->state.cycle;
	struct user_registers regs = report->regs;
	struct unwinder *u = ts->unwinder;
	u32 tid = cycle->task.tid;
	u64 words[MAX_WALK_WORDS + 1];
	struct sleeper_stack *snapshot;
	struct process *process;
	size_t nr;

	if (!report->regs.ip || report->has_locked_memory ||
	    lock_contention__stack(&ts->con, cycle->user_stack).stack ||
	    threads__snapshot_of(ts, cycle).stack)
		return;
	words[0] = process__space(cycle->task.pid);
	if (!words[0])
		return;
	process = processes__get_current(&u->processes, words[0]);
	if (processes__is_locked(&u->processes, cycle->task.pid, tid))
		return;
	words[0] = process->space;
	machines__meet(u, process);
	nr = vm__unwind_sleeper(process, &u->namer, tid,
				(struct vm_stack){ regs, read_word, .context = &tid }, words + 1,
				ts->con.cfg->stack_words - 1);
	unwinder__show(u, &ts->client, process);
	if (has_run_since(ts, report))
		return;
	task_cache__limit(&ts->snapshots, MAX_SNAPSHOTS - 1);
	snapshot = map__get(&ts->snapshots.map, &tid, sizeof(tid), sizeof(*snapshot));
	snapshot->thread = (struct task_entry){ .id = tid };
	snapshot->left = cycle->left;
	snapshot->stack = unwinder__name_stack(u, &runtime_locking_code, words, nr + 1);
}

struct named_stack threads__snapshot_of(struct threads_source *ts,
					const struct cycle_record *record)
{
	const struct sleeper_stack *snapshot =
		map__find(&ts->snapshots.map, &record->task.tid, sizeof(u32));

	return snapshot && snapshot->left == record->left ? snapshot->stack :
							    (struct named_stack){};
}

/*
 * Its holders sleep on, and so can be unwound when they are asked about. But to name a stack is to
 * read the process's mappings, which would wait with its threads if those are locked.
 */
static void follow_for_stuck(struct threads_source *ts, u32 pid)
{
	report_vec reports = {};

	report_threads(ts, 0, pid, &reports);
	if (!reports.nr || !reports.at->has_locked_memory)
		unwinder__follow(ts->unwinder, pid);
	vec__free(&reports);
}

void threads__follow(struct threads_source *ts, u32 pid)
{
	report_vec reports = {};

	if (!pid || unwinder__follows(ts->unwinder, pid) || ts->con.stop_time)
		return;
	if (!ts->opts->sources) {
		follow_for_stuck(ts, pid);
		return;
	}
	unwinder__follow(ts->unwinder, pid);
	ts->skel->bss->nr_followed++;
	report_threads(ts, pid, 0, &reports);
	reports.nr = MIN(reports.nr, MAX_SNAPSHOTS / 2);
	vec__for_each(report, &reports)
		take_snapshot(ts, report);
	vec__free(&reports);
}

/* Whether the kernel has a state for the thread. That of one that is off its CPU is filled in. */
static bool find_state(struct threads_source *ts, u32 id, struct thread_report *found)
{
	bool knows_id = !ts->con.cfg->pid_ns || !visible_id(id), is_found = false;
	report_vec reports = {};

	found->kernel_id = id % MAX_PIDS;
	if (knows_id) {
		is_found = look_up(ts, found->kernel_id, &found->state);
		/* A sleep that has only just begun comes after any wait that has ended. */
		if (!is_found || !found->state.cycle.left || !visible_id(id) ||
		    now_ns() - found->state.cycle.left < LONG_CYCLE_NS)
			return is_found;
	}
	report_threads(ts, 0, id, &reports);
	if (reports.nr && reports.at->state.cycle.task.tid) {
		*found = reports.at[0];
		take_snapshot(ts, found);
		is_found = true;
	}
	vec__free(&reports);
	return is_found;
}

static u32 kernel_id_of(struct threads_source *ts, u32 id)
{
	report_vec reports = {};

	if (!ts->con.cfg->pid_ns || !visible_id(id))
		return id % MAX_PIDS;
	report_threads(ts, 0, id, &reports);
	id = reports.nr ? reports.at->kernel_id : 0;
	vec__free(&reports);
	return id;
}

static bool has_ended(u32 id)
{
	struct task_stat stat;

	return visible_id(id) && (!proc__stat(id, &stat) || stat.state == 'Z');
}

/* The record of the open cycle, as if that ended at @end. */
static struct cycle_record record_until(struct cycle_record record, u64 end)
{
	record.end = MAX(MAX(end, record.arrived), MAX(record.left, record.woken));
	if (!record.left)
		record.left = record.woken = record.end;
	if (record.woken < record.left) {
		record.woken = record.end;
		record.flags |= CYCLE_IS_OPEN;
	}
	/* Nothing was noted of the wake-up of a short cycle that was not chosen. */
	if (!(record.flags & (CYCLE_IS_CHOSEN | CYCLE_IS_OPEN)) &&
	    record.woken - record.arrived < LONG_CYCLE_NS)
		record.arrived = record.left = record.woken;
	return record;
}

static void select_threads(struct threads_source *ts, enum selection selection, report_vec *reports)
{
	ts->skel->bss->selection = selection;
	report_threads(ts, 0, 0, reports);
	ts->skel->bss->selection = SELECT_ALL;
}

void threads__unwind_long_sleeps(struct threads_source *ts)
{
	u64 now = now_ns(), spent = thread_cpu_ns();
	report_vec reports = {};

	if (now < ts->next_unwinding)
		return;
	select_threads(ts, SELECT_UNCHOSEN, &reports);
	vec__for_each(report, &reports) {
		if (report->state.cycle.left + LONG_CYCLE_NS < now)
			take_snapshot(ts, report);
	}
	vec__free(&reports);
	spent = thread_cpu_ns() - spent;
	ts->next_unwinding = now + MAX(UNWINDING_PERIOD_NS, spent * UNWINDING_PERIOD_TO_COST);
}

void threads__add_last_sleeps(struct threads_source *ts)
{
	u64 deadline = thread_cpu_ns() + LAST_LOOK_NS;
	report_vec reports = {};

	select_threads(ts, SELECT_OFF_CPU, &reports);
	unwinder__catch_up(ts->unwinder);
	vec__for_each(report, &reports) {
		struct cycle_record record = record_until(report->state.cycle, ts->con.stop_time);
		struct cycle cycle;

		if (thread_cpu_ns() < deadline && !call__of(record.call)->is_idle)
			take_snapshot(ts, report);
		record.flags |= CYCLE_IS_OPEN;
		cycle = threads__name_cycle(ts, &record);
		threads__add_time(ts, &record, &cycle);
	}
	vec__free(&reports);
}

static struct cycle cycle_until(struct threads_source *ts, struct cycle_record open, u64 end)
{
	const struct cycle_record record = record_until(open, end);
	struct cycle cycle = threads__name_cycle(ts, &record);

	if (record.flags & CYCLE_IS_OPEN)
		cycle.waker = threads__find_peer(ts, &record);
	return cycle;
}

void threads__look_at(struct source *src, u32 id, struct present *present)
{
	struct threads_source *ts = container_of(src, struct threads_source, source);
	u64 now = ts->con.stop_time ?: now_ns();
	struct thread_report report = {};
	struct cycle_record *cycle = &report.state.cycle;

	if (is_goroutine(id)) {
		present->kernel_id = id;
		return;
	}
	if (present->wants_only_wait) {
		present->kernel_id = kernel_id_of(ts, id);
		return;
	}
	threads__pause_or_resume(ts);
	if (!find_state(ts, id, &report)) {
		if (ts->con.window->cycles_since != ~0ULL && has_ended(id))
			present->cycle =
				(struct cycle){ .stamp = { now, CAUSE_GONE }, .woken = now };
		return;
	}
	present->kernel_id = report.kernel_id;
	unwinder__catch_up(ts->unwinder);
	/* It has come back unseen: see arrival.bpf.h. */
	if (cycle->left && report.on_cpu_since > cycle->left) {
		present->untold = cycle_until(ts, *cycle, report.on_cpu_since);
		*cycle = (struct cycle_record){ .since = present->untold.stamp.time,
						.arrived = present->untold.stamp.time,
						.task = cycle->task };
	}
	present->cycle = cycle_until(ts, *cycle, now);
}
