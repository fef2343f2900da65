// SPDX-License-Identifier: GPL-2.0
#include "event/window.h"
#include "base/units.h"
#include "event/goroutines.h"

#define NR_HISTORIES 8
#define MAX_ANSWERS 4096
#define MAX_LOOKS 65536
#define EXPIRY_STEP_NS (2 * NSEC_PER_SEC)

static struct histories *histories_of(struct window *window, size_t index)
{
	struct histories *const all[NR_HISTORIES] = { &window->locks,	   &window->cycles,
						      &window->samples,	   &window->past_waits,
						      &window->blockings,  &window->go_looks,
						      &window->goroutines, &window->statements };

	return all[index];
}

void window__init(struct window *window, size_t max_bytes)
{
	*window = (struct window){
		.locks = { .item_size = sizeof(struct fact), .max_bytes = max_bytes },
		.cycles = { .item_size = sizeof(struct cycle), .max_bytes = max_bytes },
		.samples = { .item_size = sizeof(struct cpu_sample), .max_bytes = max_bytes / 8 },
		.past_waits = { .item_size = sizeof(struct past_wait),
				.max_bytes = max_bytes / 8 * 3 },
		.blockings = { .item_size = sizeof(struct blocking), .max_bytes = max_bytes / 8 },
		.statements = { .item_size = sizeof(struct statement_sample),
				.max_bytes = max_bytes / 32 },
		.looks.item_size = sizeof(struct stamp),
		.go_looks = { .item_size = sizeof(struct goroutine_look),
			      .max_bytes = max_bytes / 16 },
		.goroutines = { .item_size = sizeof(struct goroutine_state),
				.max_bytes = max_bytes * 2 },
	};
}

u64 window__lock_id(enum lock_source source, u64 id)
{
	return id + source * 0x9e3779b97f4a7c15ULL;
}

void window__add_fact(struct window *window, u64 lock, const struct fact *fact)
{
	window__record(window, EVENT_FACT, lock, fact);
	histories__add(&window->locks, histories__get(&window->locks, lock), fact);
}

void window__add_loss(struct window *window, u64 lock, u64 time)
{
	struct subject *subject = time ? histories__find(&window->locks, lock) : NULL;

	/* Every record repeats the time of the latest loss. */
	if (!time || (subject && subject->lost_at == time))
		return;
	window__record(window, EVENT_LOSS, lock, &(struct stamp){ .time = time });
	subject = histories__get(&window->locks, lock);
	subject->lost_at = time;
	histories__add(&window->locks, subject, &(struct fact){ .stamp = { time, FACT_LOST } });
}

void window__add_wait(struct window *window, const struct wait *wait)
{
	window__record(window, EVENT_WAIT, 0, wait);
	vec__push(&window->waits, *wait);
}

void window__add_sum(struct window *window, const struct wait_sum *sum)
{
	window__record(window, EVENT_SUM, 0, sum);
	vec__push(&window->sums, *sum);
}

void window__add_blocked(struct window *window, u32 id, u64 time)
{
	window__record(window, EVENT_BLOCKED, id, &(struct stamp){ .time = time });
	pressure__block(&window->pressure, id, time);
}

void window__add_unblocked(struct window *window, u32 id, u64 time)
{
	window__record(window, EVENT_UNBLOCKED, id, &(struct stamp){ .time = time });
	pressure__end_wait(&window->pressure, id, time);
}

void window__add_look(struct window *window, u64 time)
{
	const struct stamp look = { .time = time };

	window__record(window, EVENT_LOOK, 0, &look);
	if (window->looks.nr >= MAX_LOOKS)
		history__trim(&window->looks, MAX_LOOKS / 2);
	history__add(&window->looks, &look);
}

struct look_range window__looks(struct window *window, u64 from, u64 until)
{
	size_t first = history__find(&window->looks, from);

	if (first == window->looks.nr || until <= from)
		return (struct look_range){};
	return (struct look_range){ history__at(&window->looks, first),
				    history__at(&window->looks,
						history__find(&window->looks, until)) };
}

void window__add_shedding(struct window *window, u64 until, enum shedding level)
{
	window__record(window, EVENT_SHEDDING, 0, &(struct stamp){ until, level });
	for (; level; level--)
		window->shed_until[level] = until;
}

void window__add(struct window *window, const struct event *event)
{
	const struct stamp *stamp = event->data;
	const void *data = event->data;
	u64 id = event->subject;

	switch (event->kind) {
	case EVENT_FACT:
		window__add_fact(window, id, data);
		break;
	case EVENT_LOSS:
		window__add_loss(window, id, stamp->time);
		break;
	case EVENT_WAIT:
		window__add_wait(window, data);
		break;
	case EVENT_PAST_WAIT:
		window__add_past_wait(window, data);
		break;
	case EVENT_SUM:
		window__add_sum(window, data);
		break;
	case EVENT_BLOCKED:
		window__add_blocked(window, id, stamp->time);
		break;
	case EVENT_UNBLOCKED:
		window__add_unblocked(window, id, stamp->time);
		break;
	case EVENT_CYCLE:
		window__add_cycle(window, id, data);
		break;
	case EVENT_SAMPLE:
		window__add_sample(window, id, data);
		break;
	case EVENT_SLEEP:
		window__add_sleep(window, data);
		break;
	case EVENT_TIME:
		window__add_time(window, data);
		break;
	case EVENT_BLOCKING:
		window__add_blocking(window, id, data);
		break;
	case EVENT_STATEMENT:
		window__add_statement(window, id, data);
		break;
	case EVENT_GO_PROCESS:
		window__expect_goroutines(window, id, stamp->time);
		break;
	case EVENT_GO_LOOK:
		window__add_go_look(window, id, data);
		break;
	case EVENT_GOROUTINE:
		window__add_goroutine(window, id, data);
		break;
	case EVENT_OPEN_WAIT:
		window__add_open_wait(window, id, data);
		break;
	case EVENT_OPEN_CYCLE:
		window__add_open_cycle(window, id, data);
		break;
	case EVENT_PROCESS:
		window__add_process(window, id, *(const struct process_info *)data);
		break;
	case EVENT_LOOK:
		window__add_look(window, stamp->time);
		break;
	case EVENT_SHEDDING:
		window__add_shedding(window, stamp->time, stamp->kind);
		break;
	default:
		break;
	}
}

wait_vec window__take_waits(struct window *window, u64 until)
{
	wait_vec ended = window->waits;
	size_t nr = 0;

	window->waits = (wait_vec){};
	vec__for_each(wait, &ended) {
		if (wait->end > until)
			vec__push(&window->waits, *wait);
		else
			ended.at[nr++] = *wait;
	}
	ended.nr = nr;
	return ended;
}

struct fact_range window__facts(struct window *window, u64 lock, u64 from, u64 until)
{
	struct subject *subject = histories__find(&window->locks, lock);
	struct history *history;
	size_t first, end;

	if (!subject || !subject->history.nr)
		return (struct fact_range){ .cut_at = window->locks.forgotten_at };
	history = &subject->history;
	first = history__find(history, from);
	end = history__find(history, until + 1);
	return (struct fact_range){ history__at(history, first), history__at(history, end),
				    subject->cut_at };
}

bool window__met_readers(struct window *window, const struct wait *wait)
{
	struct fact_range facts;

	if (!(wait->traits & NAMES_OWNER) || !lock_type__can_be_shared(wait->key.type))
		return false;
	facts = window__facts(window, wait->lock, wait->begin, wait->end);
	for (; facts.at != facts.end; facts.at++) {
		/* Waits that are older than the trace have their first fact in common. */
		if (facts.at->stamp.kind == FACT_BLOCKED &&
		    (facts.at->waiter == wait->waiter.id ||
		     (wait->before_ns && facts.at->stamp.time == wait->begin)))
			return !facts.at->other.id;
	}
	return false;
}

void window__follow(struct window *window, u32 pid)
{
	u64_vec *asked = &window->to_follow;

	if (pid && (!asked->nr || asked->at[asked->nr - 1] != pid))
		vec__push(asked, pid);
}

void window__expire(struct window *window, u64 time)
{
	struct open_wait *oldest;

	if (time < window->expired_at + EXPIRY_STEP_NS)
		return;
	window->expired_at = time;
	for (size_t i = 0; i < NR_HISTORIES; i++)
		histories__expire(histories_of(window, i), time);
	while ((oldest = map__next(&window->open_waits, NULL)) && oldest->time < time)
		map__remove(&window->open_waits, oldest);
}

void window__trim(struct window *window)
{
	for (size_t i = 0; i < NR_HISTORIES; i++)
		histories__trim(histories_of(window, i));
	window->sums.nr = window->sleeps.nr = window->times.nr = 0;
	window__forget_requests(window, MAX_ANSWERS);
}

void window__release(struct window *window)
{
	for (size_t i = 0; i < NR_HISTORIES; i++)
		histories__release(histories_of(window, i));
	history__release(&window->looks);
	window__forget_requests(window, 0);
	vec__free(&window->requests);
	vec__free(&window->sleeps);
	vec__free(&window->times);
	vec__free(&window->waits);
	pressure__release(&window->pressure);
	vec__free(&window->sums);
	vec__free(&window->to_follow);
	window->writer = NULL;
}
