// SPDX-License-Identifier: GPL-2.0
/*
 * A goroutine moves from thread to thread, and parks while its thread goes on with others. So no
 * thread's cycles tell what it did. It is known only by samples: those of the CPUs, which name the
 * goroutine that ran, and looks at all goroutines, for the time that it was off the CPUs.
 *
 * Each stands for the time between two of its kind, and a stretch is shared out among those that
 * fell into it. A thread's cycle is used only for the moment at which the goroutine was seen on it.
 * Stretches that are too short to have any are pooled, and shared out like the others of the chain.
 */
#include "analysis/goroutines.h"
#include "base/intern.h"
#include "event/goroutines.h"

#include <string.h>

/* A stretch of over this many times what its samples stand for is not all theirs. */
#define MAX_STRETCH 3
#define NEAR_NS (50 * NSEC_PER_MSEC)
#define MAX_NEAR_CYCLES 256

#define UNSEEN "a goroutine is seen only by samples, and too few fell into its holds"
#define UNSEEN_WAIT "it waited for another lock, and that wait was not followed"

static struct cause unknown(const char *reason)
{
	return (struct cause){ .kind = CAUSE_UNKNOWN, .reason = intern(reason) };
}

static struct party peer_of(struct thread thread)
{
	return (struct party){ .comm = thread.comm,
			       .pid = thread.pid,
			       .tid = visible_id(thread.id) };
}

/*
 * Of a thread's many short cycles, only some are recorded. One that was chosen at about that time,
 * and slept at the same place, stands for the one that was not.
 */
static bool find_alike(struct window *window, const struct goroutine_state *state,
		       struct cycle *cycle)
{
	u64 time = state->stamp.time - MIN(state->stamp.time, NEAR_NS);

	for (int i = 0; i < MAX_NEAR_CYCLES && time < state->stamp.time + NEAR_NS &&
			window__cycle_after(window, state->thread, time, cycle);
	     i++) {
		if (cycle->weight && cycle->stamp.time > cycle->arrived &&
		    cycle->place.call == state->place.call && cycle->place.stack &&
		    stack__caller(cycle->place.stack) == stack__caller(state->place.stack))
			return true;
		time = cycle->stamp.time;
	}
	return false;
}

static struct cause cause_on_thread(struct window *window, const struct goroutine_state *state)
{
	struct cause cause = { .kind = CAUSE_RUNNING, .place = state->place };
	u64 time = state->stamp.time;
	struct cycle cycle;

	if (!window__cycle_after(window, state->thread, time, &cycle) || time < cycle.since)
		return unknown(UNSEEN);
	/* Only one that is in a call has a stack. */
	if (time < cycle.arrived && state->place.stack) {
		if (!find_alike(window, state, &cycle))
			return unknown(UNSEEN);
		time = cycle.arrived + time % (cycle.stamp.time - cycle.arrived);
	}
	if (time < cycle.left)
		return cause;
	/* It has been off its CPU since before the look, so the stack it left with is this one's.
	 */
	cause.place.stack = cause.place.stack ?: cycle.place.stack;
	if (time >= cycle.woken + cycle.throttled)
		return (struct cause){ .kind = CAUSE_RUNQUEUE,
				       .place.stack = cause.place.stack,
				       .peer = peer_of(cycle.rival) };
	if (time >= cycle.woken)
		return (struct cause){ .kind = CAUSE_THROTTLED,
				       .place.stack = cause.place.stack,
				       .object = cycle.cgroup };
	if (cycle.stamp.kind == CAUSE_UNKNOWN)
		return unknown(UNSEEN_WAIT);
	cause.kind = cycle.stamp.kind;
	cause.place.kernel_stack = cycle.place.kernel_stack;
	cause.place.call = cause.place.call ?: cycle.place.call;
	cause.object = cycle.object;
	cause.peer = peer_of(cycle.waker);
	return cause;
}

static struct cause cause_at(struct window *window, u32 id, const struct goroutine_look *look,
			     struct call_of_thread *call)
{
	struct goroutine_state state;

	if (!window__goroutine_at(window, id, look->end, &state) ||
	    (state.thread && state.stamp.time < look->stamp.time))
		return unknown(UNSEEN);
	if (state.thread)
		return cause_on_thread(window, &state);
	if (state.stamp.kind == CAUSE_UNKNOWN)
		return unknown(state.place.stack ? UNSEEN_WAIT : UNSEEN);
	*call = state.call;
	return (struct cause){ .kind = state.stamp.kind,
			       .place = state.place,
			       .object = state.object,
			       .peer = peer_of(state.peer) };
}

static void add(goroutine_part_vec *parts, const struct goroutine_part *part)
{
	struct goroutine_part *last = parts->nr ? &parts->at[parts->nr - 1] : NULL;

	if (last && !memcmp(&last->cause, &part->cause, sizeof(part->cause)) &&
	    last->call.callee.id == part->call.callee.id)
		last->ns += part->ns;
	else
		vec__push(parts, *part);
}

/* On entry, each part has the time that it stands for. */
static void share_out(goroutine_part_vec *parts, u64 ns)
{
	u64 stands_for = 0, known, weight;

	vec__for_each(part, parts)
		stands_for += part->ns;
	known = MIN(ns, stands_for * MAX_STRETCH);
	weight = stands_for ? (stands_for - 1) / ns : 0;
	ns -= known;
	vec__for_each(part, parts) {
		/* Of what is left, so that no nanosecond is lost to rounding. */
		u64 share = (unsigned __int128)known * part->ns / (stands_for ?: 1);

		stands_for -= part->ns;
		known -= share;
		part->ns = share;
		part->basis.weight = MIN(weight, ~0U);
	}
	if (ns)
		vec__push(parts,
			  (struct goroutine_part){ ns, unknown(UNSEEN), .basis.is_skipped = true });
}

size_t goroutine__explain(struct window *window, u32 pid, u32 id, u64 from, u64 until,
			  goroutine_part_vec *parts)
{
	struct goroutine_part running = { .cause.kind = CAUSE_RUNNING };
	struct sample_range *samples = &running.basis.samples;
	u64 time = from, seen_running = 0;
	struct goroutine_look look;
	size_t nr_looks = 0;

	for (; window__go_look_from(window, pid, time, &look) && look.end < until; nr_looks++) {
		struct goroutine_part part = { look.period, .first_look = look.stamp.time };

		part.cause = cause_at(window, id, &look, &part.call);
		if (part.cause.kind == CAUSE_RUNNING) {
			seen_running += look.period;
			running.cause = part.cause;
		} else {
			add(parts, &part);
		}
		time = look.stamp.time + 1;
	}
	*samples = window__samples(window, id, from, until);
	for (const struct cpu_sample *at = samples->at; at != samples->end; at++)
		running.ns += (u64)at->weight * SAMPLE_PERIOD_NS;
	/* In C code, samples do not tell the goroutine. */
	if (!running.ns && until - from > (u64)MAX_STRETCH * SAMPLE_PERIOD_NS)
		running.ns = seen_running;
	if (running.ns)
		vec__push(parts, running);
	share_out(parts, until - from);
	return nr_looks;
}
