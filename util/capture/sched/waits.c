// SPDX-License-Identifier: GPL-2.0
/*
 * Follows the waits that looks have met, from there to their ends.
 *
 * The finders tell which lock a sleeper waits for, as they do for a snapshot. The scheduler has
 * noted when the sleep began, and the thread's cycle tells when it ended, and who ended it. A
 * waiter that is woken, loses the lock and sleeps again is still in one wait: its cycles have the
 * same "began".
 *
 * A look meets a wait of length L with a chance of L / gap, so one that is shorter than the gap
 * stands for gap / L like it. Their lengths then add up to an unbiased estimate of all the waiting.
 *
 * Each look also leaves facts about the wait's lock, for analysis/looks.c: its owner, if it names
 * one, and the waiters that have been woken but have not run.
 */
#include "base/units.h"
#include "capture/containers.h"
#include "capture/sched/threads.h"
#include "event/snapshot_wait.h"

#define MAX_WAITS 65536
#define SHORTEST_LIMIT_NS (50 * NSEC_PER_MSEC)

struct wait_key {
	u64 id, began;
};

struct met_wait {
	struct wait wait; /* its end and woken are those of its latest sleep that has ended */
	struct snapshot_wait lock;
	struct thread_details details;
	u64 gap;
	u64 open_at;	 /* the last look at which it went on */
	u64 released_at; /* the last release that has woken it */
	bool is_idle;	 /* only who wakes it is of interest */
	bool is_left;	 /* a look has met its thread elsewhere */
	u64 since;	 /* see age_of() */
};

static struct met_wait *wait_of(struct threads_source *ts, u32 id, u64 began)
{
	return map__find(&ts->waits, &(struct wait_key){ id, began }, sizeof(struct wait_key));
}

static struct met_wait *latest_of(struct threads_source *ts, u32 id)
{
	const u64 *began = map__find(&ts->latest_waits, &id, sizeof(id));

	return began ? wait_of(ts, id, *began) : NULL;
}

static struct met_wait *add(struct threads_source *ts, const struct cycle_record *cycle)
{
	const struct wait_key key = { cycle->task.tid, cycle->began };

	*(u64 *)map__get(&ts->latest_waits, &cycle->task.tid, sizeof(u32), sizeof(u64)) = key.began;
	return map__get(&ts->waits, &key, sizeof(key), sizeof(struct met_wait));
}

static void forget(struct threads_source *ts, struct met_wait *met)
{
	u32 id = met->wait.waiter.id;

	if (latest_of(ts, id) == met)
		map__remove(&ts->latest_waits, map__find(&ts->latest_waits, &id, sizeof(id)));
	map__remove(&ts->waits, met);
}

static void take_wake_up(struct threads_source *ts, struct met_wait *met,
			 const struct cycle_record *cycle)
{
	struct fact fact = { .stamp = { cycle->woken, FACT_RELEASED },
			     .other = task_name__thread(&cycle->waker) };
	struct named_stack stack;

	if (!(cycle->flags & CYCLE_MAY_BE_RELEASED) || cycle->woken <= met->released_at ||
	    !cycle->waker.tid)
		return;
	met->released_at = cycle->woken;
	stack = lock_contention__stack(&ts->con, cycle->waker_stack);
	/* On its way out of the wait, a thread may sleep once more for its interpreter's lock. */
	if (met->details.pool && !primitive__is_turn(stack.kind) &&
	    stack.kind != PRIMITIVE_INNER_MUTEX)
		threads__see_waker(ts, met->details.pool, cycle, &stack);
	if (!met->details.finder->take_wake_up(&ts->inspector, &met->details, &met->lock.key,
					       cycle->waker.tid, &stack) ||
	    met->is_idle || (met->lock.flags & WAIT_HIDES_RELEASE) ||
	    (met->wait.traits & HAS_SEEN_HOLDERS))
		return;
	fact.other.comm = lock_contention__comm(&ts->con, &cycle->waker);
	fact.stack = stack.is_all_locking ? NULL : stack.stack;
	window__add_fact(ts->con.window, met->wait.lock, &fact);
}

bool threads__recall_wait(struct threads_source *ts, const struct thread_report *report,
			  struct thread_details *details)
{
	u32 id = report->flags & REPORT_IS_GONE ? report->task.kernel_id : report->cycle.task.tid;
	struct met_wait *met = latest_of(ts, id);
	bool goes_on = !(report->flags & REPORT_IS_GONE) && report->cycle.left && met &&
		       wait_of(ts, id, report->cycle.began) == met;

	if (met && !goes_on)
		met->is_left = true;
	if (!goes_on || met->is_idle)
		return false;
	if (!details->stack.process)
		details->stack = met->details.stack;
	return true;
}

/* Since when the thread has waited: by its lock's own account, or else by the scheduler's. */
static u64 age_of(const struct thread_report *report, const struct thread_snapshot *thread)
{
	if (thread->wait.since)
		return thread->wait.since;
	return (report->cycle.flags & CYCLE_IS_OLDER ? report->task.since : 0) ?:
										 report->cycle.began;
}

static void announce(struct threads_source *ts, const struct met_wait *met)
{
	window__follow(ts->con.window, met->wait.waiter.pid);
	if (met->wait.is_counted && ts->con.lists_blocked)
		window__add_blocked(ts->con.window, met->wait.waiter.id, met->wait.begin);
}

static struct met_wait *begin_wait(struct threads_source *ts, const struct look *look,
				   const struct thread_report *report,
				   const struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(&ts->inspector, thread);
	u64 since = age_of(report, thread), begin = MAX(report->cycle.began, ts->sampling_since);
	bool is_idle = (thread->wait.flags & WAIT_IS_IDLE) && !ts->opts->idle;
	bool is_older = since < ts->start;
	struct met_wait *met;

	/* If the trace began with the probes, the source of older waits has those. */
	if ((!details->pool && ((is_idle && (!details->is_in_doubt || is_older)) ||
				(is_older && !ts->opts->resting_period &&
				 !(thread->wait.flags & WAIT_NEEDS_LOOKS)))) ||
	    map__size(&ts->waits) >= MAX_WAITS)
		return NULL;
	met = add(ts, &report->cycle);
	*met = (struct met_wait){ inspector__wait(&ts->inspector, thread, begin, 0), thread->wait,
				  *details, .is_idle = is_idle, .since = since };
	met->wait.before_ns = is_older ? begin - since : 0;
	met->wait.earlier_ns = is_older ? 0 : begin - report->cycle.began;
	met->wait.lock = snapshot_wait__lock_id(thread);
	met->wait.traits = (met->wait.traits & IS_PRIVATE) | (details->traits & ~IS_PRIVATE);
	/* One that was recorded from its beginning had no chance to be missed. */
	met->gap = report->cycle.gap ? look->gap : 0;
	if (is_idle)
		return NULL;
	announce(ts, met);
	return met;
}

/* A lock that tells when its wait began can show that a later sleep is of the same wait. */
static struct met_wait *resume(struct threads_source *ts, const struct thread_report *report,
			       const struct thread_snapshot *thread)
{
	struct met_wait *before = latest_of(ts, thread->party.tid), *met;

	if (!before || !(thread->wait.flags & WAIT_SPANS_SLEEPS) || !thread->wait.since ||
	    !snapshot_wait__has_same_lock(&before->lock, &thread->wait) ||
	    thread->wait.since > before->open_at)
		return NULL;
	met = add(ts, &report->cycle);
	*met = *before;
	met->is_left = false;
	map__remove(&ts->waits, before);
	return met;
}

static void add_facts(struct threads_source *ts, const struct look *look,
		      const struct thread_report *report, const struct thread_snapshot *thread,
		      const struct met_wait *met)
{
	struct window *window = ts->con.window;
	struct fact fact = { .stamp = { look->time, FACT_WOKEN }, .waiter = thread->party.tid };
	struct fact_range known;

	if (report->cycle.woken >= report->cycle.left)
		window__add_fact(window, met->wait.lock, &fact);
	if (!thread->wait.holder || looks__has_run_since(&ts->looks, report))
		return;
	known = window__facts(window, met->wait.lock, look->time + 1, ~0ULL - 1);
	for (; known.at != known.end; known.at++) {
		if (known.at->stamp.kind == FACT_BLOCKED)
			return;
	}
	/* It was read later than the look, and a release may have come in between. */
	fact.stamp = (struct stamp){ now_ns(), FACT_BLOCKED };
	fact.other = lock_contention__owner(
		&ts->con, &(struct fact_record){ .other.tid = thread->wait.holder });
	window__add_fact(window, met->wait.lock, &fact);
	window__follow(window, fact.other.pid);
}

void threads__meet_wait(struct threads_source *ts, const struct look *look,
			const struct thread_report *report, const struct thread_snapshot *thread)
{
	struct met_wait *met = wait_of(ts, thread->party.tid, report->cycle.began);
	struct thread_details *details = inspector__details(&ts->inspector, thread);

	if (details->pool_wait.want)
		details->pool =
			pools__wait(&ts->unwinder->pools, task_name__thread(&report->task.name),
				    &details->pool_wait, age_of(report, thread));

	if (!met && thread->wait.key.type)
		met = resume(ts, report, thread) ?: begin_wait(ts, look, report, thread);
	if (!met || met->is_idle)
		return;
	/* See runtime/followers.h. */
	if ((thread->wait.flags & WAIT_IS_IDLE) && !(met->lock.flags & WAIT_IS_IDLE) &&
	    followers__wait_at(&ts->unwinder->turns.followers, details->stack.named.stack) &&
	    !ts->opts->idle) {
		met->is_idle = true;
		if (ts->con.lists_blocked)
			window__add_unblocked(ts->con.window, thread->party.tid, look->time);
		return;
	}
	met->open_at = look->time;
	/* The process may end with its wait. */
	containers__find(thread->party.pid);
	probe_chain__mark(ts->opts->chain, report->task.kernel_id, MARK_IN_WAIT);
	take_wake_up(ts, met, &report->cycle);
	add_facts(ts, look, report, thread, met);
}

static enum outcome outcome_of(const struct met_wait *met, const struct cycle_record *cycle)
{
	/* Such a waiter looks at its lock when its timer expires, and may find it free. */
	if (cycle->outcome || (met->wait.traits & CHANGES_UNSEEN))
		return cycle->outcome;
	/* The wake-up came before the look, or at the same moment, and so was not seen. */
	if (cycle->woken == cycle->left || cycle->woken == cycle->end)
		return OUTCOME_ACQUIRED;
	/* A server's timers also interrupt waits that go on, and a short one may then end unseen.
	 */
	if (met->lock.flags & WAIT_SPANS_SLEEPS)
		return !cycle->waker.tid && cycle->woken - met->wait.begin >= SHORTEST_LIMIT_NS ?
			       OUTCOME_FAILED :
			       OUTCOME_ACQUIRED;
	return cycle->flags & CYCLE_TIMED_OUT ? OUTCOME_FAILED : OUTCOME_ACQUIRED;
}

void threads__end_sleep(struct threads_source *ts, const struct cycle_record *record)
{
	struct met_wait *met =
		record->end > record->left ? wait_of(ts, record->task.tid, record->began) : NULL;

	if (!met)
		return;
	take_wake_up(ts, met, record);
	if (met->is_idle) {
		forget(ts, met);
	} else if (record->end > met->wait.end) {
		met->wait.woken = MAX(record->woken, met->wait.begin);
		met->wait.end = MAX(record->end, met->wait.woken);
		met->wait.outcome = outcome_of(met, record);
	}
}

static bool is_open(const struct met_wait *met)
{
	return met->wait.end <= met->open_at;
}

static struct wait cut_at(const struct met_wait *met, u64 end)
{
	struct wait wait = met->wait;

	wait.woken = wait.end = MAX(end, wait.begin + 1);
	wait.outcome = OUTCOME_UNFINISHED;
	return wait;
}

static void end_wait(struct threads_source *ts, struct met_wait *met, struct wait wait)
{
	struct window *window = ts->con.window;

	if (wait.end - wait.begin < met->gap)
		wait.stands_for_ns = met->gap;
	window__add_past_wait(window, &wait);
	if (wait.is_counted && ts->con.lists_blocked)
		window__add_unblocked(window, wait.waiter.id, wait.end);
	if (wait.is_counted)
		window__add_wait(window, &wait);
	forget(ts, met);
}

/* The wait was in doubt. It counts from the look that has proved it, or from just before. */
static void admit(struct threads_source *ts, struct met_wait *met, u64 time)
{
	if (time - met->wait.begin > met->gap) {
		met->wait.begin = time;
		met->wait.before_ns = met->since < ts->start ? time - met->since : 0;
		met->gap = 0;
	}
	met->is_idle = false;
	met->open_at = time;
	announce(ts, met);
}

static void judge_wait(struct threads_source *ts, struct met_wait *met, u64 time)
{
	u64 lock = window__lock_id(NR_SOURCES + 1, met->details.pool);
	bool is_new;
	const struct pool_state *state =
		pools__judge(&ts->unwinder->pools, met->details.pool, time, &is_new);

	if (is_new && (state->nr_waiters > 1 || met->details.pool_wait.want == WANTS_SHARE) &&
	    (met->details.stack.named.pool->is_in_work ||
	     met->details.pool_wait.want != WANTS_ITEM))
		window__follow(ts->con.window, met->wait.waiter.pid);
	if (!state->is_pool && met->wait.lock != lock)
		return;
	window__add_holder(ts->con.window, lock, time, state->drawn);
	window__follow(ts->con.window, state->drawn.pid);
	pool_state__describe(state, &met->wait.key);
	met->wait.lock = lock;
	met->wait.traits = HAS_SEEN_HOLDERS;
	met->wait.cause = state->has_leaked ? CAUSE_GONE : CAUSE_UNKNOWN;
	if (met->is_idle)
		admit(ts, met, time);
}

void threads__judge_pools(struct threads_source *ts)
{
	u64 time = ts->unjudged_look;
	struct met_wait *met;

	ts->unjudged_look = 0;
	if (!time || !map__size(&ts->unwinder->pools.pools))
		return;
	map__for_each(met, &ts->waits) {
		if (met->details.pool && !met->is_left && (is_open(met) || met->wait.end > time))
			judge_wait(ts, met, time);
	}
}

void threads__settle_waits(struct threads_source *ts)
{
	u64 looked_at = ts->source.looked_at, stop = ts->con.stop_time;
	struct met_wait *met, *next;

	threads__judge_pools(ts);

	map__for_each_safe(met, next, &ts->waits) {
		if (met->is_idle) {
			if (met->is_left)
				forget(ts, met);
		} else if (is_open(met) && (stop || met->is_left)) {
			/* If it has left, the record of its end was lost. */
			end_wait(ts, met, cut_at(met, met->is_left ? met->open_at + 1 : stop));
		} else if (!is_open(met) &&
			   (stop || met->wait.end + LONGEST_RETRY_NS < looked_at)) {
			end_wait(ts, met, met->wait);
		} else {
			looks__revisit(&ts->looks, met->details.record.kernel_id);
		}
	}
	ts->looks.wants_running = ts->sampling_since && !ts->is_resting;
}

void threads__look_at_wait(struct threads_source *ts, u32 id, struct present *present)
{
	const struct met_wait *met = latest_of(ts, id);

	if (met && !met->is_idle)
		present->wait = is_open(met) ? cut_at(met, now_ns()) : met->wait;
}
