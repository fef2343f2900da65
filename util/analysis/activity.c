// SPDX-License-Identifier: GPL-2.0
/* What the last holder of a chain did while it waited for no lock: that is the cause. */
#include "analysis/calls.h"
#include "analysis/goroutines.h"
#include "analysis/slices.h"
#include "analysis/walk.h"
#include "base/intern.h"

#define SKIPPED "what it did is known only from samples, and none fell into this time"
#define UNSEEN_WAIT "it waited for another lock or thread, since before it was followed"
#define NO_CALLEE "it is not proved which thread works on the answer"

/* Nobody sleeps with a spinlock. */
static bool holder_only_runs(const struct walk *w)
{
	return w->path[w->depth - 1].wait->traits & ONLY_SPINS;
}

static void explain_running(struct walk *w, u32 id, const struct cycle *cycle, u64 from, u64 until)
{
	u64 skipped = overlap(cycle->since, cycle->arrived, from, until);
	u64 ns = overlap(cycle->arrived, cycle->left, from, until);
	struct basis basis = { .weight = cycle->weight, .lasted_ns = cycle->left - cycle->arrived };

	if (!ns && !skipped)
		return;
	if (holder_only_runs(w)) {
		ns += skipped;
		skipped = basis.weight = 0;
	}
	if (skipped)
		walk__conclude_with(w, skipped, (struct cause){ .reason = intern(SKIPPED) },
				    (struct basis){ .is_skipped = true });
	basis.samples =
		window__samples(w->window, id, MAX(cycle->since, from), MIN(cycle->left, until));
	walk__conclude_with(w, ns, (struct cause){ .kind = CAUSE_RUNNING }, basis);
}

static struct thread last_holder(const struct walk *w, u32 id)
{
	const struct party *holder = &w->path[w->depth - 1].link.holder;

	return (struct thread){ holder->comm, holder->pid, id };
}

/* A database's client is free to do as it likes. It is a link only while it waits for a lock. */
static u64 first_wait_of(struct walk *w, const struct awaited_answer *answer, u64 from, u64 until)
{
	wait_vec waits = {};
	u64 first;

	window__waits_of(w->window, answer->call.callee.id, from, until, answer->is_open, &waits);
	first = waits.nr && waits.at[waits.nr - 1].end >= until ? waits.at[waits.nr - 1].begin :
								  until;
	vec__free(&waits);
	return MAX(first, from);
}

/* Explains the end of that stretch by the callee, and returns how much of it is left. */
static u64 explain_call(struct walk *w, const struct awaited_answer *answer, u64 from, u64 until)
{
	struct party *caller = &w->path[w->depth - 1].link.holder;
	const struct piece piece = { .thread = answer->call.callee, .is_seen = answer->is_open };
	u64 proved = w->depth < MAX_DEPTH && answer->call.kind ?
			     awaited_answer__proved_from(answer, w->window, from) :
			     until;
	struct wait wait;
	struct hop *hop;

	if (proved < until && answer->call.kind == intern(CALL_ON_CLIENT))
		proved = first_wait_of(w, answer, proved, until);
	if (proved >= until)
		return until - from;
	wait = awaited_answer__wait(answer);
	hop = &w->path[w->depth++];
	*hop = (struct hop){ link__of_key(&wait.key), &wait };
	hop->link.has_holder = true;
	hop->link.holder = thread__party(piece.thread);
	caller->place = answer->place;
	walk__explain_holder(w, &piece, proved, until);
	caller->place = (struct place){};
	w->depth--;
	return proved - from;
}

static const char *why_not_followed(const struct call_of_thread *call, const struct cause *cause)
{
	return call->kind && !call->callee.id && cause->peer.pid && cause->kind != CAUSE_CLIENT ?
		       intern(NO_CALLEE) :
		       NULL;
}

static void explain_sleep(struct walk *w, u32 id, const struct cycle *cycle, u64 from, u64 until)
{
	const struct awaited_answer answer = { cycle->call,
					       last_holder(w, id),
					       cycle->place,
					       cycle->object,
					       cycle->left,
					       cycle->woken,
					       .is_open = cycle->woken == cycle->stamp.time };
	struct cause cause = { .kind = cycle->stamp.kind, .place = cycle->place };
	u64 ns = overlap(cycle->left, cycle->woken, from, until);

	if (ns)
		ns = explain_call(w, &answer, MAX(cycle->left, from), MIN(cycle->woken, until));
	if (!ns)
		return;
	if (cause.kind == CAUSE_UNKNOWN) {
		cause.reason = intern(UNSEEN_WAIT);
	} else {
		cause.object = cycle->object;
		cause.peer = thread__party(cycle->waker);
		cause.reason = why_not_followed(&cycle->call, &cause);
	}
	walk__conclude_with(
		w, ns, cause,
		(struct basis){ .weight = cycle->weight, .lasted_ns = cycle->woken - cycle->left });
}

/* Returns how much of the stretch the thread had to wait for a CPU in this cycle. */
static u64 explain_runnable(struct walk *w, const struct cycle *cycle, u64 from, u64 until,
			    enum cause_kind kind)
{
	u64 released = MIN(cycle->woken + cycle->throttled, cycle->stamp.time);
	u64 throttled = overlap(cycle->woken, released, from, until);
	u64 queued = overlap(released, cycle->stamp.time, from, until);
	struct basis basis = { .weight = cycle->runnable_weight,
			       .lasted_ns = cycle->stamp.time - cycle->woken };
	struct place place = {};

	/* Where a waiter stands says nothing of why it has no CPU. */
	if (kind == CAUSE_RUNQUEUE)
		place.stack = cycle->place.stack;
	walk__conclude_with(
		w, throttled,
		(struct cause){ .kind = CAUSE_THROTTLED, .place = place, .object = cycle->cgroup },
		basis);
	walk__conclude_with(
		w, queued,
		(struct cause){ .kind = kind, .place = place, .peer = thread__party(cycle->rival) },
		basis);
	return throttled + queued;
}

static void explain_goroutine(struct walk *w, u32 pid, u32 id, u64 from, u64 until)
{
	goroutine_part_vec parts = {};

	if (w->steps >= MAX_STEPS)
		walk__give_up(w, until - from, TOO_FAST);
	else if (from < until)
		w->steps += goroutine__explain(w->window, pid, id, from, until, &parts);
	/* The others' samples last only until a call is followed. */
	vec__for_each(part, &parts) {
		part->cause.reason =
			part->cause.reason ?: why_not_followed(&part->call, &part->cause);
		if (!part->call.callee.id)
			walk__conclude_with(w, part->ns, part->cause, part->basis);
	}
	vec__for_each(part, &parts) {
		u64 begin = MIN(MAX(part->first_look, from), until - part->ns);
		const struct awaited_answer answer = {
			part->call, last_holder(w, id), part->cause.place, part->cause.object,
			begin,	    begin + part->ns,	.is_open = true
		};

		if (part->call.callee.id)
			walk__conclude_with(w, explain_call(w, &answer, answer.begin, answer.end),
					    part->cause, part->basis);
	}
	vec__free(&parts);
}

void walk__explain_activity(struct walk *w, u32 id, u64 from, u64 until)
{
	struct party *holder = &w->path[w->depth - 1].link.holder;
	struct cycle cycle;

	if (is_goroutine(id)) {
		explain_goroutine(w, holder->pid, id, from, until);
		return;
	}
	while (from < until && w->steps < MAX_STEPS &&
	       window__cycle_after(w->window, id, from, &cycle)) {
		walk__name_holder(w, cycle.comm);
		slices__add_cycle(w->timeline, w->window,
				  (struct thread){ holder->comm, holder->pid, id }, &cycle, from,
				  until);
		walk__give_up(w, overlap(from, cycle.since, from, until), NO_RECORD);
		explain_running(w, id, &cycle, from, until);
		explain_sleep(w, id, &cycle, from, until);
		explain_runnable(w, &cycle, from, until, CAUSE_RUNQUEUE);
		from = MIN(cycle.stamp.time, until);
	}
	/* The idle task has no cycles, but an interrupt on its CPU may hold a spinlock. */
	if (holder_only_runs(w))
		walk__conclude(w, until - from, (struct cause){ .kind = CAUSE_RUNNING });
	else
		walk__give_up(w, until - from, w->steps < MAX_STEPS ? NO_RECORD : TOO_FAST);
}

void walk__explain_wakeup(struct walk *w, u32 id, u64 from, u64 until)
{
	u64 rest = until - from;
	struct cycle cycle;

	/* With no record of the waiter, it is a wake-up all the same. */
	if (!is_goroutine(id) && window__cycle_after(w->window, id, from, &cycle))
		rest -= explain_runnable(w, &cycle, from, until, CAUSE_WAKEUP);
	walk__conclude_with(w, rest, (struct cause){ .kind = CAUSE_WAKEUP },
			    (struct basis){ .is_skipped = true });
}
