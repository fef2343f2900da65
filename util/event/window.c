// SPDX-License-Identifier: GPL-2.0
#include "event/window.h"
#include "base/units.h"
#include "event/goroutines.h"

#define NR_HISTORIES 8
#define EXPIRY_STEP_NS (2 * NSEC_PER_SEC)

static struct histories *histories_of(struct window *window, size_t index)
{
	struct histories *const all[NR_HISTORIES] = { &window->locks,	   &window->cycles,
						      &window->samples,	   &window->past_waits,
						      &window->blockings,  &window->looks,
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
		.looks = { .item_size = sizeof(struct goroutine_look),
			   .max_bytes = max_bytes / 16 },
		.goroutines = { .item_size = sizeof(struct goroutine_state),
				.max_bytes = max_bytes * 2 },
	};
}

bool window__is_paused(const struct window *window)
{
	return window->cycles_since == ~0ULL;
}

u64 window__lock_id(enum lock_source source, u64 id)
{
	return id + source * 0x9e3779b97f4a7c15ULL;
}

void window__add_fact(struct window *window, u64 lock, const struct fact *fact)
{
	histories__add(&window->locks, histories__get(&window->locks, lock), fact);
}

void window__add_loss(struct window *window, u64 lock, u64 time)
{
	struct subject *subject = time ? histories__get(&window->locks, lock) : NULL;

	/* Every record repeats the time of the latest loss. */
	if (!subject || subject->lost_at == time)
		return;
	subject->lost_at = time;
	histories__add(&window->locks, subject, &(struct fact){ .stamp = { time, FACT_LOST } });
}

void window__add_wait(struct window *window, const struct wait *wait)
{
	vec__push(&window->waits, *wait);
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
		if (facts.at->stamp.kind == FACT_BLOCKED && facts.at->waiter == wait->waiter.id)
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
	if (time < window->expired_at + EXPIRY_STEP_NS)
		return;
	window->expired_at = time;
	for (size_t i = 0; i < NR_HISTORIES; i++)
		histories__expire(histories_of(window, i), time);
}

void window__trim(struct window *window)
{
	for (size_t i = 0; i < NR_HISTORIES; i++)
		histories__trim(histories_of(window, i));
	map__clear(&window->presents);
}

void window__release(struct window *window)
{
	for (size_t i = 0; i < NR_HISTORIES; i++)
		histories__release(histories_of(window, i));
	map__clear(&window->presents);
	vec__free(&window->waits);
	pressure__release(&window->pressure);
	vec__free(&window->sums);
	budget__release(&window->budget);
	vec__free(&window->to_follow);
}
