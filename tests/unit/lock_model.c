// SPDX-License-Identifier: GPL-2.0
#include "lock_model.h"
#include "helpers.h"

#define MAX_THREADS 8
#define STEPS 400
#define LOCK 1
#define NEVER (~0ULL)
/* The facts of one step are 1 ns apart, so a piece may reach that far past the truth. */
#define STEP_NS 5

enum next_step {
	THINKING,
	HOLDING,
	ASLEEP,
	RUNNABLE,
	TIMED_OUT, /* and runnable */
};

struct actor {
	enum next_step activity;
	u64 next;	/* when it does something */
	u64 wait_begin; /* 0 if it has no wait open */
	u64 place;	/* in the queue */
};

struct run {
	const struct model_opts *opts;
	struct lock_model *model;
	struct window *window;
	struct actor actors[MAX_THREADS + 1]; /* by id */
	u32 nr, owner;
	bool is_marked;
	u64 now, lost_at, places;
	VEC(struct fact) facts;
};

/* From microseconds to a millisecond, evenly by the logarithm. */
static u64 some_time(u32 most_bits)
{
	return 100 + test_random() % (1000ULL << test_random() % most_bits);
}

static void report(struct run *r, enum fact_kind kind, u32 waiter, u32 other)
{
	struct fact fact = { .stamp = { r->now++, kind }, .other.id = other, .waiter = waiter };

	if (test_random() % 100 < r->opts->drop_percent) {
		r->lost_at = fact.stamp.time;
		return;
	}
	window__add_loss(r->window, LOCK, r->lost_at);
	vec__push(&r->facts, fact);
}

static void end_wait(struct run *r, u32 id, enum outcome outcome)
{
	struct wait wait = { .begin = r->actors[id].wait_begin,
			     .end = r->now,
			     .lock = LOCK,
			     .waiter.id = id,
			     .outcome = outcome };

	if (!wait.begin)
		return;
	if (r->opts->style == KERNEL_MUTEX) {
		wait.traits = STAYS_QUEUED | NAMES_OWNER | ENDS_ACQUIRED | ENDS_ALONE;
		if (outcome == OUTCOME_ACQUIRED)
			report(r, FACT_ACQUIRED, id, id);
	} else if (r->opts->style == QUEUED_SPINLOCK) {
		wait.traits = STAYS_QUEUED;
	} else if (r->opts->names_owner) {
		wait.traits = NAMES_OWNER | PASSES_TO_WOKEN;
	}
	window__add_loss(r->window, LOCK, r->lost_at);
	window__add_wait(r->window, &wait);
	r->actors[id].wait_begin = 0;
	r->now++;
}

static void take(struct run *r, u32 id)
{
	r->owner = id;
	vec__push(&r->model->holds, (struct true_hold){ r->now, NEVER, id });
	end_wait(r, id, OUTCOME_ACQUIRED);
	r->actors[id].activity = HOLDING;
	r->actors[id].next = r->now + some_time(10);
}

static void block(struct run *r, u32 id)
{
	struct actor *actor = &r->actors[id];

	r->is_marked = true;
	if (!actor->wait_begin) {
		actor->wait_begin = r->now;
		actor->place = ++r->places;
	}
	actor->activity = ASLEEP;
	actor->next =
		test_random() % 100 < r->opts->timeout_percent ? r->now + some_time(10) : NEVER;
	/* A lock that has no owner has something else in that place. */
	if (r->opts->style != QUEUED_SPINLOCK)
		report(r, FACT_BLOCKED, id,
		       r->opts->names_owner ? r->owner : 1 + test_random() % r->nr);
}

static u32 first_in_line(const struct run *r)
{
	u32 first = 0;

	for (u32 id = 1; id <= r->nr; id++) {
		const struct actor *actor = &r->actors[id];
		bool is_queued = r->opts->style == FUTEX_MUTEX ? actor->activity == ASLEEP :
								 actor->wait_begin != 0;

		if (is_queued && (!first || actor->place < r->actors[first].place))
			first = id;
	}
	return first;
}

static void release(struct run *r, u32 id)
{
	u32 next = r->is_marked || r->opts->style != FUTEX_MUTEX ? first_in_line(r) : 0;

	r->model->holds.at[r->model->holds.nr - 1].end = r->now;
	r->owner = 0;
	r->is_marked = false;
	r->actors[id].activity = THINKING;
	r->actors[id].next = r->now + some_time(10);
	if (!next)
		return;
	report(r, FACT_RELEASED, 0, id);
	if (r->opts->style == QUEUED_SPINLOCK) {
		take(r, next);
	} else if (r->actors[next].activity == ASLEEP) {
		report(r, FACT_WOKEN, next, id);
		r->actors[next].activity = RUNNABLE;
		r->actors[next].next = r->now + some_time(7);
	}
}

static void step(struct run *r, u32 id)
{
	struct actor *actor = &r->actors[id];

	switch (actor->activity) {
	case HOLDING:
		release(r, id);
		return;
	case ASLEEP:
		report(r, FACT_WOKEN, id, 0);
		actor->activity = TIMED_OUT;
		actor->next = r->now + some_time(7);
		return;
	case TIMED_OUT:
		report(r, FACT_RESUMED, id, id);
		end_wait(r, id, OUTCOME_FAILED);
		actor->activity = THINKING;
		actor->next = r->now + some_time(10);
		return;
	case RUNNABLE:
		report(r, FACT_RESUMED, id, id);
		if (r->opts->style == FUTEX_MUTEX)
			end_wait(r, id, OUTCOME_ACQUIRED);
		r->is_marked = true;
		break;
	case THINKING:
		break;
	}
	(r->owner ? block : take)(r, id);
}

/* As from several CPUs: in batches, each in order. */
static void deliver(struct run *r)
{
	for (size_t first = 0; first < r->facts.nr; first += 50) {
		for (u64 cpu = 0; cpu < 3; cpu++) {
			for (size_t i = first; i < first + 50 && i < r->facts.nr; i++) {
				if (r->facts.at[i].stamp.time % 3 == cpu)
					window__add_fact(r->window, LOCK, &r->facts.at[i]);
			}
		}
	}
	vec__free(&r->facts);
}

void lock_model__run(struct lock_model *model, const struct model_opts *opts, struct window *window)
{
	struct run r = { opts, model, window, .nr = 2 + test_random() % (MAX_THREADS - 1),
			 .now = 1 };

	*model = (struct lock_model){};
	for (u32 id = 1; id <= r.nr; id++)
		r.actors[id].next = some_time(10);
	for (int i = 0; i < STEPS; i++) {
		u32 id = 1;

		for (u32 other = 2; other <= r.nr; other++)
			id = r.actors[other].next < r.actors[id].next ? other : id;
		r.now = MAX(r.now + STEP_NS, r.actors[id].next);
		step(&r, id);
	}
	for (u32 id = 1; id <= r.nr; id++)
		end_wait(&r, id, OUTCOME_UNFINISHED);
	model->end = r.now;
	deliver(&r);
}

bool lock_model__held(const struct lock_model *model, u32 id, u64 begin, u64 end)
{
	vec__for_each(hold, &model->holds) {
		if (hold->id == id && hold->begin <= begin + STEP_NS &&
		    (hold->end == NEVER || end <= hold->end + STEP_NS))
			return true;
	}
	return false;
}

void lock_model__release(struct lock_model *model)
{
	vec__free(&model->holds);
}
