// SPDX-License-Identifier: GPL-2.0
#include "analysis/stall.h"
#include "analysis/blame.h"
#include "model/timeline.h"

#define MAX_WAITS 32768
#define MAX_SUBJECTS 4096

/* Waits from before the trace have an id each, even for one lock. */
static u64 identity_of(const struct link *link, u32 pid)
{
	u64 sum = link->source == SOURCE_PTHREAD ? pid : 0;
	const u64 parts[] = { link->addr, link->addr ? 0 : (u64)link->lock, (u64)link->object };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		sum = (sum ^ parts[i]) * 0x9e3779b97f4a7c15ULL;
	return link->addr || link->lock || link->object ? sum : 0;
}

struct subjects subjects__of(struct window *window, const struct wait *wait)
{
	struct diagnosis *diagnosis = xzalloc(1, sizeof(*diagnosis));
	struct subjects subjects = { { wait->lock }, { wait->waiter.id } };
	struct wait copy = *wait;
	const struct finding *top;
	struct chains chains = {};

	chains__explain(&chains, window, &(wait_vec){ &copy, 1, 1 });
	chains__take(&chains, diagnosis);
	top = diagnosis__largest(diagnosis);
	for (u32 i = 0; top && i < top->nr_links; i++)
		subjects.threads[i + 1] = top->chain[i].holder.tid;
	if (top)
		subjects.locks[1] = identity_of(finding__last_link(top), wait->waiter.pid);
	chains__release(&chains);
	diagnosis__free(diagnosis);
	return subjects;
}

static void request(struct window *window, wait_vec *waits)
{
	struct chains chains = {};

	chains__request(&chains, window, waits, ~0ULL);
	chains__release(&chains);
}

void subjects__request(struct window *window, struct wait *wait)
{
	window__process_name(window, wait->waiter.pid);
	request(window, &(wait_vec){ wait, 1, 1 });
}

struct wait *stall__find(const struct stall *stall, const struct wait *wait)
{
	const u64 key[] = { wait->waiter.id, wait->begin };

	return map__find(&stall->waits, key, sizeof(key));
}

static bool has_any(const struct map *set, const u64 *ids, size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		if (ids[i] && map__find(set, &ids[i], sizeof(*ids)))
			return true;
	}
	return false;
}

static void add_all(struct map *set, const u64 *ids, size_t nr)
{
	for (size_t i = 0; i < nr && map__size(set) < MAX_SUBJECTS; i++)
		map__get(set, &ids[i], sizeof(*ids), 0);
}

bool stall__is_related(const struct stall *stall, const struct wait *wait,
		       const struct subjects *subjects)
{
	if (!stall->nr_open && wait->begin > stall->end)
		return false;
	/* A daemon may hold a lock for good, and go on to have other stalls. */
	return has_any(&stall->locks, subjects->locks, ARRAY_SIZE(subjects->locks)) ||
	       (!stall->is_frozen &&
		has_any(&stall->threads, subjects->threads, ARRAY_SIZE(subjects->threads)));
}

void stall__add(struct stall *stall, const struct wait *wait, const struct subjects *subjects)
{
	const u64 key[] = { wait->waiter.id, wait->begin };
	struct wait *known = stall__find(stall, wait);

	stall->begin = MIN(stall->begin ?: wait->begin, wait->begin);
	stall->end = MAX(stall->end, wait->end);
	stall->before_ns = MAX(stall->before_ns, wait->before_ns);
	if (stall->is_frozen)
		return;
	if (!known && map__size(&stall->waits) < MAX_WAITS)
		known = map__add(&stall->waits, key, sizeof(key), sizeof(*known));
	if (known)
		*known = *wait;
	stall->explained_until = 0;
	if (!subjects)
		return;
	add_all(&stall->locks, subjects->locks, ARRAY_SIZE(subjects->locks));
	add_all(&stall->threads, subjects->threads, ARRAY_SIZE(subjects->threads));
}

/* With the shorter ones at its locks. */
static wait_vec waits_of(const struct stall *stall, struct history *recent)
{
	const struct wait *wait;
	wait_vec waits = {};

	map__for_each(wait, &stall->waits)
		vec__push(&waits, *wait);
	for (size_t i = history__find(recent, stall->begin); i < recent->nr; i++) {
		wait = &((const struct past_wait *)history__at(recent, i))->wait;
		if (wait->begin < stall->end && has_any(&stall->locks, &wait->lock, 1) &&
		    !stall__find(stall, wait))
			vec__push(&waits, *wait);
	}
	return waits;
}

static void request_afresh(struct window *window, wait_vec waits)
{
	vec__for_each(copy, &waits)
		copy->is_ready = false;
	request(window, &waits);
	vec__free(&waits);
}

void stall__request(const struct stall *stall, struct window *window, struct history *recent)
{
	request_afresh(window, waits_of(stall, recent));
}

void stall__request_around(struct window *window, struct history *recent, u64 from)
{
	wait_vec waits = {};

	for (size_t i = history__find(recent, from); i < recent->nr; i++)
		vec__push(&waits, ((const struct past_wait *)history__at(recent, i))->wait);
	request_afresh(window, waits);
}

void stall__explain(struct stall *stall, struct window *window, struct history *recent)
{
	struct chains chains = { .timeline = xzalloc(1, sizeof(struct timeline)) };
	wait_vec waits = waits_of(stall, recent);

	profile__clear(&stall->run);
	stall->run.diagnosis = xzalloc(1, sizeof(*stall->run.diagnosis));
	blame__add_waits(&stall->run, window, &waits);
	chains__explain(&chains, window, &waits);
	chains__take(&chains, stall->run.diagnosis);
	if (map__size(&stall->waits) == MAX_WAITS)
		profile__note(&stall->run,
			      "the stall had too many waits; the later ones are left out");
	if (stall->has_starved)
		profile__note(
			&stall->run,
			"a waiter starved: each time that it was woken, the lock had been taken again");
	stall->explained_until = stall->end;
	chains__release(&chains);
	vec__free(&waits);
}

size_t stall__draw_around(struct stall *stall, struct window *window, struct history *recent,
			  u64 from, u64 until)
{
	struct chains chains = { .timeline = stall->run.diagnosis->timeline };
	size_t nr_to_follow = window->to_follow.nr, end = history__find(recent, until);
	wait_vec waits = {};
	size_t nr;

	for (size_t i = history__find(recent, from); i < end; i++) {
		const struct past_wait *past = history__at(recent, i);

		if (chains__draws(&chains, &past->wait))
			vec__push(&waits, past->wait);
	}
	chains__explain(&chains, window, &waits);
	/* It is too late for their stacks. */
	window->to_follow.nr = MIN(window->to_follow.nr, nr_to_follow);
	timeline__settle(chains.timeline);
	chains.timeline = NULL;
	chains__release(&chains);
	nr = waits.nr;
	vec__free(&waits);
	return nr;
}

void stall__free(struct stall *stall)
{
	map__clear(&stall->waits);
	map__clear(&stall->locks);
	map__clear(&stall->threads);
	profile__clear(&stall->run);
	free(stall);
}
