// SPDX-License-Identifier: GPL-2.0
/*
 * Reads the threads that a look has met: where each sleeps, and whether that is a wait for a lock.
 *
 * A thread may have run before its stack was read to the end. What is found then may be made of two
 * stacks, so it is believed only if some thread has been found with just those frames before.
 */
#include "base/intern.h"
#include "capture/sched/calls.h"
#include "capture/sched/threads.h"

#include "sched.skel.h"

#define MAX_SLEEPS 32768
#define PATH_BYTES 256

struct sleep_key {
	u64 id, left;
};

struct met_sleep *threads__sleep_of(struct threads_source *ts, const struct cycle_record *record)
{
	return map__find(&ts->sleeps.map, &(struct sleep_key){ record->task.tid, record->left },
			 sizeof(struct sleep_key));
}

static const char *path_of(const struct task_record *task)
{
	enum call_class class = call__of(task->call)->class;
	char path[PATH_BYTES] = "";

	if ((class == CALL_PATH || class == CALL_PATH_AT) && intern__bytes() < MAX_INTERNED_BYTES)
		process__read(task->name.tid, task->args[class == CALL_PATH_AT], path,
			      sizeof(path) - 1);
	return *path ? intern(path) : NULL;
}

static void tell_polled_file(struct threads_source *ts, const struct thread_report *report)
{
	const struct task_record *task = &report->task;
	u64 args[] = { task->kernel_id, report->cycle.left, 0 };

	if (call__of(task->call)->class != CALL_POLL || (u32)task->args[1] != 1 ||
	    report->cycle.activity != ACTIVITY_POLL)
		return;
	args[2] = process__read_number(task->name.tid, task->args[0], sizeof(int));
	program__run_with(ts->skel->progs.tell_polled_file, -1, args, sizeof(args));
}

void threads__keep_sleep(struct threads_source *ts, const struct thread_report *report,
			 const struct sleeper_stack *stack)
{
	const struct sleep_key key = { report->cycle.task.tid, report->cycle.left };

	task_cache__limit(&ts->sleeps, MAX_SLEEPS - 1);
	*(struct met_sleep *)map__get(&ts->sleeps.map, &key, sizeof(key),
				      sizeof(struct met_sleep)) =
		(struct met_sleep){ { .id = key.id }, stack->named, path_of(&report->task) };
	tell_polled_file(ts, report);
}

static struct sleeper_stack read_stack(struct threads_source *ts, const struct met_thread *thread)
{
	const struct thread_report *report = &thread->report;
	struct sleeper_stack stack;
	const char *problem =
		unwinder__read_sleeper(ts->unwinder, &report->task, thread->top, &stack);

	if (problem)
		profile__note_gap(&ts->remarks, problem);
	if (!stack.process)
		return stack;
	unwinder__show(ts->unwinder, &ts->client, stack.process);
	if (stack.is_new &&
	    (stack.is_of_copy ? thread->top->is_torn : looks__has_run_since(&ts->looks, report)))
		return (struct sleeper_stack){};
	return stack;
}

static void add_displaced(struct threads_source *ts, const struct look *look,
			  const struct met_thread *thread)
{
	const struct sample_record sample = { .time = look->time,
					      .task = thread->report.cycle.task,
					      .weight = look->gap / SAMPLE_PERIOD_NS ?: 1,
					      .is_of_look = true };
	const struct sleeper_stack stack = read_stack(ts, thread);

	threads__add_sample(ts, &sample, &stack.named);
}

/* Returns whether the inspector has got it. */
static bool add_thread(struct threads_source *ts, const struct look *look,
		       const struct met_thread *thread)
{
	const struct thread_report *report = &thread->report;
	struct thread_details details = { .record = report->task };

	if (!(report->flags & REPORT_IS_GONE) &&
	    (!report->cycle.left || (report->flags & REPORT_IS_NEW)))
		pools__lose(&ts->unwinder->pools, task_name__thread(&report->task.name));
	if (thread->top && (report->flags & REPORT_IS_DISPLACED))
		add_displaced(ts, look, thread);
	else if (thread->top)
		details.stack = read_stack(ts, thread);
	if (report->flags & (REPORT_IS_OF_TARGET | REPORT_IS_FOLLOWED))
		loops__meet(&ts->loops, &report->task, details.stack.named.hints,
			    report->flags & REPORT_IS_OF_TARGET);
	if (report->flags & REPORT_IS_DISPLACED)
		return false;
	if (details.stack.process)
		threads__see_sleeper(ts, &report->task.name, look->time, &details.stack.named);
	if (details.stack.process)
		threads__keep_sleep(ts, report, &details.stack);
	if (!ts->sampling_since || (!threads__recall_wait(ts, report, &details) && !thread->top))
		return false;
	thread_list__append(&ts->inspector, &details)->is_target =
		report->flags & REPORT_IS_OF_TARGET;
	return true;
}

static void take_look(struct threads_source *ts, const struct look *look, bool is_latest)
{
	struct inspector *in = &ts->inspector;
	VEC(const struct thread_report *) added = {};

	threads__judge_pools(ts);
	ts->unjudged_look = look->time;
	window__add_look(ts->con.window, look->time);
	inspector__begin(in, look->time);
	vec__for_each(thread, &look->threads) {
		if (ts->sampling_since && !(thread->report.flags & REPORT_IS_GONE)) {
			inspector__learn_id(in, &thread->report.task);
			vec__push(&in->met, &thread->report.task);
		}
	}
	inspector__survey(in);
	vec__for_each(thread, &look->threads) {
		if (add_thread(ts, look, thread))
			vec__push(&added, &thread->report);
	}
	inspector__explain_added(in);
	for (size_t i = 0; i < added.nr; i++)
		threads__meet_wait(ts, look, added.at[i], &in->snapshot.threads.at[i]);
	vec__for_each(note, &in->snapshot.notes)
		profile__note_gap(&ts->remarks, *note);
	vec__free(&added);
	/* A look that was taken while we were busy is too old to say what is ready. */
	if (is_latest)
		threads__read_loops(ts, look->time);
	ts->source.looked_at = look->time;
}

void threads__take_looks(struct threads_source *ts)
{
	look_vec looks = looks__drain(&ts->looks);

	vec__for_each(look, &looks) {
		take_look(ts, look, look == &looks.at[looks.nr - 1]);
		look__release(look);
	}
	vec__free(&looks);
}
