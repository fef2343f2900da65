// SPDX-License-Identifier: GPL-2.0
/*
 * Single threads, as they are now.
 *
 * A cycle is sent at its end, and the worst holders never get there. So when the analysis runs out
 * of a thread's records, it gets the open cycle from the thread's state in the kernel.
 *
 * A thread that fell asleep before it was followed has no user stack. But a sleeper's stack stands
 * still, so it is unwound from outside, and kept if the thread has not run in the meantime.
 */
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/iterator.h"
#include "capture/bpf/opts.h"
#include "capture/sched/calls.h"
#include "capture/sched/threads.h"
#include "runtime/hints.h"

#include "sched.skel.h"

#include <bpf/bpf.h>

#define MAX_UNWOUND 2048
/* Of our CPU time, for the stacks of the sleeps that the trace ends in. */
#define LAST_LOOK_NS NSEC_PER_SEC
/* A sleep that has only just begun comes after any wait that has ended. */
#define YOUNG_SLEEP_NS (5 * NSEC_PER_MSEC)

typedef VEC(struct thread_report) report_vec;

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

	ts->skel->bss->seed_time = now_ns();
	err = report_threads(ts, 0, 0, &none);
	ts->skel->bss->seed_time = 0;
	vec__free(&none);
	if (err)
		profile__note_gap(&ts->remarks,
				  internf("the threads cannot be listed (%s), so sleeps that began "
					  "before the trace are unknown",
					  strerror(-err)));
}

static bool has_run_since(const struct threads_source *ts, const struct thread_report *report)
{
	struct task_status status;

	/* From then on, the probes count nothing. */
	if (ts->con.stop_time)
		return !proc__status(report->task.name.tid, &status) ||
		       status.switches != report->task.switches;
	return looks__has_run_since(&ts->looks, report);
}

static void unwind(struct threads_source *ts, const struct thread_report *report)
{
	struct sleeper_stack stack;

	if (!report->task.regs.ip || (report->task.flags & TASK_HAS_LOCKED_MEMORY) ||
	    lock_contention__stack(&ts->con, report->cycle.user_stack).stack ||
	    threads__sleep_of(ts, &report->cycle))
		return;
	unwinder__read_sleeper(ts->unwinder, &report->task, NULL, &stack);
	if (!stack.process)
		return;
	unwinder__show(ts->unwinder, &ts->client, stack.process);
	if (has_run_since(ts, report))
		return;
	threads__keep_sleep(ts, report, &stack);
	threads__see_sleeper(ts, &report->task.name, report->cycle.left, &stack.named);
	if (stack.named.hints & (HINT_IN_LOOP | HINT_WORKER))
		loops__meet(&ts->loops, &report->task, stack.named.hints,
			    report->flags & REPORT_IS_OF_TARGET);
}

void threads__follow(struct threads_source *ts, u32 pid)
{
	bool is_for_stuck = !ts->opts->sources;
	report_vec reports = {};

	if (!pid || unwinder__follows(ts->unwinder, pid) || ts->con.stop_time)
		return;
	report_threads(ts, is_for_stuck ? 0 : pid, is_for_stuck ? pid : 0, &reports);
	/*
	 * The holders of stuck sleep on, and are unwound when they are asked about. To name a stack
	 * is to read the process's mappings, which would wait with its threads if those are locked.
	 */
	if (!is_for_stuck || !reports.nr || !(reports.at->task.flags & TASK_HAS_LOCKED_MEMORY))
		unwinder__follow(ts->unwinder, pid);
	if (reports.nr)
		threads__meet_callee(ts, reports.at);
	reports.nr = is_for_stuck ? 0 : MIN(reports.nr, MAX_UNWOUND);
	vec__for_each(report, &reports)
		unwind(ts, report);
	vec__free(&reports);
}

/* Whether the kernel has a state for the thread. That of one that is off its CPU is filled in. */
static bool find_state(struct threads_source *ts, u32 id, struct thread_report *found)
{
	bool knows_id = !ts->con.cfg->pid_ns || !visible_id(id), is_found = false;
	u32 kernel_id = found->task.kernel_id = id % MAX_PIDS;
	struct thread_state state;
	report_vec reports = {};

	if (knows_id) {
		if (bpf_map_lookup_elem(bpf_map__fd(ts->skel->maps.thread_states), &kernel_id,
					&state))
			return false;
		found->cycle = state.cycle;
		is_found = true;
		if (!state.cycle.left || !visible_id(id) ||
		    now_ns() - state.cycle.left < YOUNG_SLEEP_NS)
			return true;
	}
	report_threads(ts, 0, id, &reports);
	if (reports.nr) {
		*found = reports.at[0];
		unwind(ts, found);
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
	id = reports.nr ? reports.at->task.kernel_id : 0;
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
	record.end = MAX(MAX(end, record.since), MAX(record.left, record.woken));
	record.end = MAX(record.end, record.arrived);
	record.arrived = record.arrived ?: record.end;
	if (!record.left)
		record.left = record.woken = record.end;
	if (record.woken < record.left) {
		record.woken = record.end;
		record.flags |= CYCLE_IS_OPEN;
	}
	return record;
}

static void add_open_cycle(struct threads_source *ts, const struct thread_report *report,
			   u64 *time_in)
{
	struct cycle_record record = record_until(report->cycle, ts->con.stop_time);
	struct cycle cycle;

	if (!report->cycle.left) {
		time_in[ACTIVITY_RUNNING] += record.end - record.arrived;
		return;
	}
	record.flags |= CYCLE_IS_OPEN;
	cycle = threads__name_cycle(ts, &record);
	time_in[record.activity % NR_ACTIVITIES] += (cycle.woken - cycle.left) * (cycle.weight + 1);
	time_in[ACTIVITY_RUNNABLE] += (record.end - cycle.woken) * (cycle.runnable_weight + 1);
	if (ts->counts_time)
		threads__add_time(ts, &record, &cycle);
}

void threads__add_open_cycles(struct threads_source *ts, struct diagnosis *diagnosis)
{
	u64 deadline = thread_cpu_ns() + LAST_LOOK_NS;
	report_vec reports = {};

	report_threads(ts, 0, 0, &reports);
	unwinder__catch_up(ts->unwinder);
	vec__for_each(report, &reports) {
		if (!(report->flags & REPORT_IS_OF_TARGET))
			continue;
		if (ts->counts_time && thread_cpu_ns() < deadline &&
		    !call__of(report->cycle.call)->is_idle)
			unwind(ts, report);
		add_open_cycle(ts, report, diagnosis->time_in);
	}
	vec__free(&reports);
}

static struct cycle cycle_until(struct threads_source *ts, const struct thread_report *report,
				u64 end)
{
	const struct cycle_record record = record_until(report->cycle, end);
	struct cycle cycle = threads__name_cycle(ts, &record);

	if ((record.flags & CYCLE_IS_OPEN) && report->task.name.pid)
		threads__find_callee(ts, report, &cycle);
	return cycle;
}

static void look_at_wait(struct threads_source *ts, u32 id, struct present *present)
{
	struct thread_state state;
	report_vec reports = {};

	present->kernel_id = kernel_id_of(ts, id);
	threads__look_at_wait(ts, id, present);
	if (present->wait.end || !threads__follow_calls(ts) || !visible_id(id) ||
	    bpf_map_lookup_elem(bpf_map__fd(ts->skel->maps.thread_states), &present->kernel_id,
				&state) ||
	    state.is_target || !state.cycle.left || state.cycle.woken >= state.cycle.left)
		return;
	report_threads(ts, 0, id, &reports);
	if (reports.nr)
		threads__inspect_wait(ts, reports.at, present);
	vec__free(&reports);
}

void threads__look_at(struct source *src, u32 id, struct present *present)
{
	struct threads_source *ts = container_of(src, struct threads_source, source);
	u64 now = ts->con.stop_time ?: now_ns();
	struct thread_report report = {};
	struct cycle_record *cycle = &report.cycle;

	if (is_goroutine(id) || is_client(id)) {
		seen_waits__look_at(&ts->client_waits, id, &present->wait);
		present->kernel_id = id;
		return;
	}
	if (present->wants_only_wait) {
		look_at_wait(ts, id, present);
		return;
	}
	if (!find_state(ts, id, &report)) {
		if (has_ended(id))
			present->cycle =
				(struct cycle){ .stamp = { now, CAUSE_GONE }, .woken = now };
		return;
	}
	present->kernel_id = report.task.kernel_id;
	unwinder__catch_up(ts->unwinder);
	/* It has come back unseen: see arrival.bpf.h. */
	if (cycle->left && report.arrived > cycle->left) {
		present->untold = cycle_until(ts, &report, report.arrived);
		*cycle = (struct cycle_record){ .since = present->untold.stamp.time,
						.arrived = present->untold.stamp.time,
						.task = cycle->task };
	}
	present->cycle = cycle_until(ts, &report, now);
}
