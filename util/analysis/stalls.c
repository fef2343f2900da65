// SPDX-License-Identifier: GPL-2.0
/*
 * A flight recorder must cost next to nothing while nothing happens, and still know all about the
 * stall that comes once a night.
 *
 * So the looks are rare, but come often enough to meet every stall. They quicken once some wait has
 * grown long enough for attention. A wait that passes the threshold joins the stall that it shares
 * a lock or a holder with, or begins one.
 *
 *   begin   attention   threshold                          end
 *     ├─────────┼───────────┼──── PATIENCE ──┼───────────────┼─ LINGER ─┼──────── AFTER ───┤
 *               looks often is a stall       logged if open             explained     logged
 *
 * A stall is explained from the window, which has the last KEPT_NS. One that outlasts FREEZE_NS
 * keeps the findings that it has by then, and no longer has attention.
 */
#include "analysis/stalls.h"
#include "base/intern.h"
#include "base/units.h"
#include "model/timeline.h"

#define PATIENCE_NS (600 * NSEC_PER_MSEC)
/* For the waiters that have been woken, and have yet to run. */
#define LINGER_NS (50 * NSEC_PER_MSEC)
#define BEFORE_NS (2 * NSEC_PER_SEC)
#define AFTER_NS NSEC_PER_SEC
#define FREEZE_NS (10 * NSEC_PER_SEC)
#define KEPT_NS (BEFORE_NS + FREEZE_NS + AFTER_NS)
#define ATTENDING_NS (200 * NSEC_PER_MSEC)
#define RECHECK_NS NSEC_PER_SEC
#define SHORTEST_RECENT_NS NSEC_PER_MSEC

/* Some twenty times what it takes. */
#define DRAWN_WAIT_NS (500 * NSEC_PER_USEC)
#define DRAWING_SAVINGS_NS (10 * NSEC_PER_SEC)

#define MAX_RECENT 16384
#define MAX_ACTIVE 64

struct attended_wait {
	u64 since; /* as the window's pressure has it */
	u64 next_look;
	struct stall *stall;
	bool is_listed;
};

static bool was_looked_at(struct window *window, u32 id, u64 now)
{
	return window__open_wait(window, id)->time >= now;
}

/* A polled lock's wait is known up to its last try, and any wait only as far as its facts are. */
static bool look_at(struct window *window, u32 id, u64 now, struct wait *wait)
{
	*wait = window__open_wait(window, id)->wait;
	if (!wait->end || !was_looked_at(window, id, now))
		return false;
	wait->end = MAX(MIN(wait->end, now), wait->begin);
	wait->woken = MIN(wait->woken, wait->end);
	return true;
}

static u64 length_of(const struct wait *wait)
{
	return wait->before_ns + wait->end - wait->begin;
}

static bool is_wanted(const struct stalls *all, const struct wait *wait)
{
	return !all->filter || filter__passes(all->filter, &wait->key);
}

static u64 freezing_time(const struct stalls *all, const struct stall *stall)
{
	return stall->begin + all->threshold + FREEZE_NS;
}

static u64 offering_time(const struct stalls *all, const struct stall *stall)
{
	return stall->next_offer ?:
		       stall->begin + PATIENCE_NS + (stall->before_ns ? 0 : all->threshold);
}

static struct stall *begin_stall(struct stalls *all, struct window *window, u32 pid)
{
	struct stall *stall;

	if (all->active.nr == MAX_ACTIVE) {
		all->nr_missed++;
		return NULL;
	}
	stall = xzalloc(1, sizeof(*stall));
	stall->id = ++all->nr_stalls;
	stall->run = (struct profile){ .sources = all->model->sources,
				       .dims = all->model->dims,
				       .max_rows = all->model->max_rows };
	stall->process = window__process_name(window, pid);
	vec__push(&all->active, stall);
	return stall;
}

/* Returns the stall that a long wait has joined; NULL if there is no room for it. */
static struct stall *place(struct stalls *all, struct window *window, const struct wait *wait)
{
	struct subjects subjects = { { wait->lock }, {} };
	struct stall *found = NULL;

	vec__for_each(stall, &all->active) {
		if (stall__find(*stall, wait) ||
		    ((*stall)->is_frozen && stall__is_related(*stall, wait, &subjects))) {
			stall__add(*stall, wait, NULL);
			return *stall;
		}
	}
	subjects = subjects__of(window, wait);
	vec__for_each(stall, &all->active) {
		if (!found && stall__is_related(*stall, wait, &subjects))
			found = *stall;
	}
	found = found ?: begin_stall(all, window, wait->waiter.pid);
	if (found)
		stall__add(found, wait, &subjects);
	return found;
}

/* A wait below the threshold may be one sleep of a call that is above it. */
static void take_retry(struct stalls *all, struct window *window, const struct wait *wait)
{
	struct retry *retry = retries__add(&all->retries, window, wait);
	u64 length = retry ? retry->end - retry->begin : 0;

	if (retry && retry->stall) {
		stall__add(retry->stall, wait, NULL);
		return;
	}
	if (length >= all->threshold / 2)
		window->attends_until = all->step.time + ATTENDING_NS;
	if (!retry || length < all->threshold)
		return;
	retry->stall = place(all, window, wait);
	if (!retry->stall)
		return;
	retry->stall->nr_open++;
	retry->stall->has_starved = true;
	retry->stall->begin = MIN(retry->stall->begin, retry->begin);
}

static int compare_ends(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	return CMP(a->end, b->end) ?: CMP(a->waiter.id, b->waiter.id);
}

static void take_ended(struct stalls *all, struct window *window, u64 now)
{
	wait_vec ended = window__take_waits(window, now);
	size_t nr = 0;

	vec__for_each(wait, &ended) {
		if (length_of(wait) >= MIN(SHORTEST_RECENT_NS, all->threshold) &&
		    is_wanted(all, wait))
			ended.at[nr++] = *wait;
	}
	ended.nr = nr;
	vec__sort(&ended, compare_ends);
	all->recent.item_size = sizeof(struct past_wait);
	vec__for_each(wait, &ended) {
		const struct attended_wait *open =
			map__find(&all->open, &wait->waiter.id, sizeof(u32));

		history__add(&all->recent, &(struct past_wait){ { wait->end, 0 }, *wait });
		if (length_of(wait) >= all->threshold && open && open->stall &&
		    wait->begin <= open->since)
			stall__add(open->stall, wait, NULL);
		else if (length_of(wait) >= all->threshold)
			place(all, window, wait);
		else
			take_retry(all, window, wait);
	}
	/* A longer sleep is a stall by itself. */
	retries__expire(&all->retries,
			all->step.is_last ? now : now - MIN(now, all->threshold + LINGER_NS));
	vec__for_each(sum, &window->sums)
		all->nr_missed += sum->max >= all->threshold;
	if (all->recent.nr > MAX_RECENT)
		history__trim(&all->recent, MAX_RECENT / 2);
	vec__free(&ended);
}

static void forget_open(struct stalls *all, struct attended_wait *open)
{
	if (open->stall)
		open->stall->nr_open--;
	map__remove(&all->open, open);
}

/* False if the thread is in no wait after all. */
static bool attend_to(struct stalls *all, struct window *window, u32 id, struct attended_wait *open,
		      u64 now)
{
	bool is_first_look = !open->next_look;
	struct wait wait;

	/* A recording has only the looks that its own threshold called for. */
	if (!look_at(window, id, now, &wait))
		return !was_looked_at(window, id, now);
	open->next_look = now + MAX(RECHECK_NS, (now - MIN(wait.begin, now)) / 8);
	if (open->stall) {
		stall__add(open->stall, &wait, NULL);
		return true;
	}
	if (!is_wanted(all, &wait))
		return true;
	window->attends_until = now + ATTENDING_NS;
	if (length_of(&wait) < all->threshold) {
		open->next_look = now + MIN(all->threshold - length_of(&wait), ATTENDING_NS / 2);
		if (is_first_look)
			subjects__of(window, &wait);
		return true;
	}
	open->stall = place(all, window, &wait);
	if (open->stall)
		open->stall->nr_open++;
	else
		open->next_look = ~0ULL;
	return true;
}

static void attend(struct stalls *all, struct window *window, u64 now)
{
	struct attended_wait *open, *next;
	blocked_vec blocked = {};

	pressure__list(&window->pressure, now, all->attention, &blocked);
	pressure__prune(&window->pressure, now);
	vec__for_each(thread, &blocked) {
		open = map__find(&all->open, &thread->id, sizeof(u32));
		if (open && open->since != thread->since)
			forget_open(all, open);
		open = map__get(&all->open, &thread->id, sizeof(u32), sizeof(*open));
		open->since = thread->since;
		open->is_listed =
			now < open->next_look || attend_to(all, window, thread->id, open, now);
		if (!open->is_listed)
			pressure__end_wait(&window->pressure, thread->id, now);
	}
	map__for_each_safe(open, next, &all->open) {
		if (open->is_listed)
			open->is_listed = false;
		else
			forget_open(all, open);
	}
	vec__free(&blocked);
}

static void explain(struct stalls *all, struct window *window, struct stall *stall, u64 now)
{
	struct attended_wait *open;
	struct wait wait;

	if (stall->is_frozen)
		return;
	map__for_each(open, &all->open) {
		if (open->stall == stall &&
		    look_at(window, *(const u32 *)map__key(open), now, &wait))
			stall__add(stall, &wait, NULL);
	}
	stall__explain(stall, window, &all->recent);
	for (int i = SHED_STACKS; i < NR_SHEDDINGS; i++) {
		if (window->shed_until[i] > stall->begin)
			profile__note(&stall->run, internf("to stay within --max-overhead, %s",
							   shedding_effects[i]));
	}
}

static u64 duration_of(const struct stall *stall)
{
	return stall->before_ns + stall->end - stall->begin;
}

static u64 first_moment(const struct stall *stall)
{
	return stall->begin - MIN(stall->begin, BEFORE_NS);
}

/* Stalls that come together would each draw the same seconds, so the drawing has a budget. */
static bool may_draw(const struct stalls *all, u64 now)
{
	return all->draws_around && all->drawing_paid_until <= now + DRAWING_SAVINGS_NS;
}

static void draw_around(struct stalls *all, struct window *window, struct stall *stall, u64 now)
{
	if (may_draw(all, now)) {
		size_t nr =
			stall__draw_around(stall, window, &all->recent, first_moment(stall), now);

		all->drawing_paid_until = MAX(all->drawing_paid_until, now) + nr * DRAWN_WAIT_NS;
	} else if (all->draws_around) {
		profile__note(
			&stall->run,
			"many stalls came at once, so the timeline has only this one's waits");
	}
}

static void freeze(struct stalls *all, struct window *window, struct stall *stall, u64 now)
{
	char length[TIME_TEXT_SIZE], *note;

	explain(all, window, stall, now);
	draw_around(all, window, stall, now);
	note = xformat("the findings are of the first %s that the stall was watched for",
		       format_time_bare(length, stall->end - stall->begin));
	profile__note(&stall->run, note);
	free(note);
	map__clear(&stall->waits);
	stall->is_frozen = true;
}

/* Logs the stall, or counts it as a repeat. An ongoing one may be offered again. */
static void offer(struct stalls *all, struct window *window, struct stall *stall, u64 now,
		  bool is_ongoing)
{
	struct diagnosis *diagnosis = stall->run.diagnosis;
	u64 duration = duration_of(stall), least = repeats__news_from(&all->repeats, diagnosis);
	u64 time = stall->announced ?: stall->begin - stall->before_ns + all->step.epoch;
	struct stall_entry entry = { .id = stall->id,
				     .run = &stall->run,
				     .follows_up = stall->announced,
				     .is_news = duration >= least };

	diagnosis->stall = (struct stall_time){ time, duration, is_ongoing, stall->process };
	if (!entry.is_news && is_ongoing && !stall->is_frozen && !all->step.is_last) {
		stall->next_offer = MIN(now + least - duration, freezing_time(all, stall));
		return;
	}
	if (!entry.is_news && !is_ongoing && !stall->announced) {
		repeats__count(&all->repeats, diagnosis, now);
		return;
	}
	if (!stall->is_frozen)
		draw_around(all, window, stall, now);
	diagnosis->timeline->epoch = all->step.epoch;
	stall->run.start_time = first_moment(stall) + all->step.epoch;
	stall->run.duration =
		(stall->is_frozen ? stall->explained_until : now) - first_moment(stall);
	all->repeats.log(&entry, all->repeats.context);
	stall->announced = time;
	if (!is_ongoing)
		repeats__remember(&all->repeats, stall->id, diagnosis, now);
}

static bool is_cut_short(const struct stall *stall)
{
	const struct wait *wait;

	map__for_each(wait, &stall->waits) {
		if (wait->outcome == OUTCOME_UNFINISHED && wait->end == stall->end)
			return true;
	}
	return stall->is_frozen && stall->nr_open;
}

static void conclude(struct stalls *all, struct window *window, struct stall *stall, u64 now)
{
	if (!stall->explained_until)
		explain(all, window, stall, now);
	if (!stall->announced || !is_cut_short(stall))
		offer(all, window, stall, now, is_cut_short(stall));
}

/* Returns whether the stall is done with. */
static bool advance(struct stalls *all, struct window *window, struct stall *stall, u64 now)
{
	if (!stall->is_frozen && (stall->nr_open || now < stall->end + LINGER_NS))
		window->attends_until = now + ATTENDING_NS;
	if (!stall->is_frozen && stall->nr_open && now >= freezing_time(all, stall))
		freeze(all, window, stall, now);
	if (stall->nr_open && !stall->announced && now >= offering_time(all, stall)) {
		explain(all, window, stall, now);
		offer(all, window, stall, now, true);
	}
	if (stall->nr_open || now < stall->end + LINGER_NS)
		return false;
	if (!stall->explained_until)
		explain(all, window, stall, now);
	if (now < stall->end + AFTER_NS)
		return false;
	offer(all, window, stall, now, false);
	return true;
}

/* The waits that no stall can ask for any more. */
static void expire_recent(struct stalls *all, u64 time)
{
	size_t nr_old;

	vec__for_each(stall, &all->active) {
		if (!(*stall)->is_frozen)
			time = MIN(time, first_moment(*stall));
	}
	nr_old = history__find(&all->recent, time);
	/* The rest has to be moved, so this is done seldom. */
	if (nr_old > all->recent.nr / 4)
		history__trim(&all->recent, all->recent.nr - nr_old);
}

/* Whether advance() may explain or draw it in this step. */
static bool is_due(const struct stalls *all, const struct stall *stall, const struct step *step)
{
	if (stall->is_frozen || step->is_last)
		return !stall->is_frozen;
	if (!stall->nr_open)
		return step->time >= stall->end + (stall->explained_until ? AFTER_NS : LINGER_NS);
	return step->time >= freezing_time(all, stall) ||
	       (!stall->announced && step->time >= offering_time(all, stall));
}

static void request_open(const struct stalls *all, struct window *window, struct blocked thread,
			 const struct step *step)
{
	const struct attended_wait *open = map__find(&all->open, &thread.id, sizeof(thread.id));
	bool is_new = !open || open->since != thread.since;
	const struct stall *stall = is_new ? NULL : open->stall;
	bool is_explained = stall && is_due(all, stall, step);
	struct wait wait;

	if ((!is_new && !is_explained && step->time < open->next_look) ||
	    !look_at(window, thread.id, step->time, &wait) || !is_wanted(all, &wait))
		return;
	if (!stall)
		window->attends_until = step->time + ATTENDING_NS;
	if (is_new || is_explained || (!stall && length_of(&wait) >= all->threshold))
		subjects__request(window, &wait);
}

void stalls__request(struct stalls *all, struct window *window, const struct step *step)
{
	blocked_vec blocked = {};
	u64 earliest = ~0ULL;

	vec__for_each(wait, &window->waits) {
		if ((step->is_last || wait->end <= step->time) &&
		    length_of(wait) >= SHORTEST_RECENT_NS &&
		    MAX(length_of(wait), retries__length(&all->retries, wait)) >= all->threshold &&
		    is_wanted(all, wait))
			subjects__request(window, wait);
	}
	pressure__list(&window->pressure, step->time, all->attention, &blocked);
	vec__for_each(thread, &blocked)
		request_open(all, window, *thread, step);
	vec__free(&blocked);
	vec__for_each(stall, &all->active) {
		if (!is_due(all, *stall, step))
			continue;
		stall__request(*stall, window, &all->recent);
		earliest = MIN(earliest, first_moment(*stall));
	}
	if (earliest != ~0ULL && may_draw(all, step->time))
		stall__request_around(window, &all->recent, earliest);
}

void stalls__settle(struct stalls *all, struct window *window, const struct step *step)
{
	u64 now = step->time, oldest_kept = now - MIN(now, all->threshold + KEPT_NS);
	bool is_last = step->is_last;
	size_t nr = 0;

	all->step = *step;
	take_ended(all, window, is_last ? ~0ULL : now);
	if (!is_last)
		attend(all, window, now);
	vec__for_each(stall, &all->active) {
		if (is_last)
			conclude(all, window, *stall, now);
		if (is_last || advance(all, window, *stall, now))
			stall__free(*stall);
		else
			all->active.at[nr++] = *stall;
	}
	all->active.nr = nr;
	repeats__settle(&all->repeats, is_last ? ~0ULL : now);
	expire_recent(all, oldest_kept);
	window__expire(window, oldest_kept);
	window__trim(window);
}

void stalls__release(struct stalls *all)
{
	retries__expire(&all->retries, ~0ULL);
	vec__for_each(stall, &all->active)
		stall__free(*stall);
	vec__free(&all->active);
	map__clear(&all->open);
	history__release(&all->recent);
	repeats__release(&all->repeats);
}
