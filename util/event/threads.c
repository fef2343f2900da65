// SPDX-License-Identifier: GPL-2.0
/* The window's histories of threads. */
#include "event/window.h"

/* Waits are kept by their ends, and an outer one ends after those inside it. */
#define MAX_INNER_WAITS 16

static void add(struct histories *all, u32 id, const void *item)
{
	histories__add(all, histories__get(all, id), item);
}

void window__add_cycle(struct window *window, u32 id, const struct cycle *cycle)
{
	window__record(window, EVENT_CYCLE, id, cycle);
	add(&window->cycles, id, cycle);
}

void window__add_sample(struct window *window, u32 id, const struct cpu_sample *sample)
{
	window__record(window, EVENT_SAMPLE, id, sample);
	add(&window->samples, id, sample);
}

void window__add_past_wait(struct window *window, const struct wait *wait)
{
	window__record(window, EVENT_PAST_WAIT, 0, wait);
	add(&window->past_waits, wait->waiter.id, &(struct past_wait){ { wait->end, 0 }, *wait });
}

void window__add_sleep(struct window *window, const struct target_sleep *sleep)
{
	window__record(window, EVENT_SLEEP, 0, sleep);
	vec__push(&window->sleeps, *sleep);
}

void window__add_time(struct window *window, const struct time_group *part)
{
	window__record(window, EVENT_TIME, 0, part);
	vec__push(&window->times, *part);
}

struct blocking *window__last_blocking(struct window *window, u32 id)
{
	const struct subject *subject = histories__find(&window->blockings, id);

	if (!subject || !subject->history.nr)
		return NULL;
	return history__at(&subject->history, subject->history.nr - 1);
}

void window__add_blocking(struct window *window, u32 id, const struct blocking *blocking)
{
	struct subject *subject = histories__get(&window->blockings, id);
	struct blocking *last = window__last_blocking(window, id);
	const struct party *now = &blocking->blocker;

	window__record(window, EVENT_BLOCKING, id, blocking);
	if (last && last->wait_id == blocking->wait_id && last->blocker.tid == now->tid &&
	    last->blocker.backend.query == now->backend.query &&
	    last->blocker.backend.state == now->backend.state) {
		last->stamp = blocking->stamp;
		last->object = blocking->object;
		last->blocker = *now;
		return;
	}
	histories__add(&window->blockings, subject, blocking);
}

struct blocking_range window__blockings(struct window *window, u32 id, u64 from, u64 until)
{
	struct subject *subject = histories__find(&window->blockings, id);
	struct blocking_range range = {};
	const struct blocking *last;

	if (!subject || !subject->history.nr)
		return range;
	range.at = history__at(&subject->history, history__find(&subject->history, from));
	last = history__at(&subject->history, subject->history.nr - 1);
	for (range.end = range.at; range.end <= last && range.end->first <= until;)
		range.end++;
	range.cut_at = subject->cut_at;
	return range;
}

void window__add_statement(struct window *window, u32 id, const struct statement_sample *sample)
{
	window__record(window, EVENT_STATEMENT, id, sample);
	add(&window->statements, id, sample);
}

struct statement_sample window__statement_from(struct window *window, u32 id, u64 time)
{
	struct subject *subject = histories__find(&window->statements, id);
	size_t index = subject ? history__find(&subject->history, time) : 0;

	if (!subject || index == subject->history.nr)
		return (struct statement_sample){};
	return *(const struct statement_sample *)history__at(&subject->history, index);
}

const struct cycle *window__past_cycle(struct window *window, u32 id, u64 time)
{
	struct subject *subject = histories__find(&window->cycles, id);
	size_t index = subject ? history__find(&subject->history, time + 1) : 0;

	return subject && index < subject->history.nr ? history__at(&subject->history, index) :
							NULL;
}

static const struct cycle *last_cycle(const struct window *window, u32 id)
{
	const struct subject *subject = histories__find(&window->cycles, id);

	if (!subject || !subject->history.nr)
		return NULL;
	return history__at(&subject->history, subject->history.nr - 1);
}

bool window__cycle_after(struct window *window, u32 id, u64 time, struct cycle *cycle)
{
	const struct cycle *found = window__past_cycle(window, id, time), *last;
	const struct open_cycle *open = found ? NULL : window__open_cycle(window, id);

	if (!found && open->untold.stamp.time > time)
		found = &open->untold;
	*cycle = found ? *found : open->cycle;
	if (found || cycle->stamp.kind != CAUSE_GONE)
		return cycle->stamp.time > time;
	/* It has been gone since it was last seen, or else for all that was recorded. */
	last = last_cycle(window, id);
	cycle->since = last ? last->stamp.time : window->cycles.forgotten_at;
	cycle->arrived = cycle->left = cycle->since;
	cycle->comm = last ? last->comm : NULL;
	return cycle->stamp.time > time;
}

struct sample_range window__samples(struct window *window, u32 id, u64 from, u64 until)
{
	struct subject *subject = histories__find(&window->samples, id);
	size_t first;

	if (!subject || !subject->history.nr)
		return (struct sample_range){};
	first = history__find(&subject->history, from);
	return (struct sample_range){ history__at(&subject->history, first),
				      history__at(&subject->history,
						  history__find(&subject->history, until)) };
}

static int compare_begins(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	return CMP(a->begin, b->begin) ?: CMP(b->end, a->end);
}

u64 window__waits_of(struct window *window, u32 id, u64 from, u64 until, bool with_open,
		     wait_vec *waits)
{
	const struct wait *open = with_open ? &window__open_wait(window, id)->wait : NULL;
	struct subject *subject = histories__find(&window->past_waits, id);
	size_t i = subject ? history__find(&subject->history, from + 1) : 0, later = 0;
	bool has_ended = false;

	waits->nr = 0;
	for (; subject && i < subject->history.nr && later < MAX_INNER_WAITS; i++) {
		const struct past_wait *past = history__at(&subject->history, i);

		has_ended |= open && past->wait.begin == open->begin;
		if (past->wait.begin < until)
			vec__push(waits, past->wait);
		else
			later++;
	}
	if (open && !has_ended && open->end > from && open->begin < until)
		vec__push(waits, *open);
	if (waits->nr > 1)
		vec__sort(waits, compare_begins);
	return subject ? subject->cut_at : window->past_waits.forgotten_at;
}
