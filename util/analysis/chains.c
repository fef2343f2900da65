// SPDX-License-Identifier: GPL-2.0
/*
 * Why a thread waited.
 *
 * A wait is cut by holders (holders.c), and each piece is laid over what that holder did at the
 * time. Where the holder was itself waiting for a lock, the same is done for that part of its wait,
 * one link further down. Anything else that it did is the cause (activity.c).
 *
 *   worker    ├──────────── waits for A ─────────────┤
 *   checkout  ├─ runs ─┼───── waits for B ─────┼ runs ┤      holds A
 *   flusher            ├─ runs ─┼─ fdatasync ──┤             holds B
 *
 * So a thread is blamed only for what it did while it held what was wanted, and one that only
 * passed the delay on is a link and no cause. The parts of a wait never overlap, and add up to its
 * length less the waits inside it. What the window lacks is CAUSE_UNKNOWN, with the reason.
 *
 * Of a wait that only looks have met, all this is known at those moments alone. So it is done for
 * the nanosecond of each look, and the answer stands for the time around it.
 */
#include "analysis/chains.h"
#include "analysis/blame.h"
#include "analysis/looks.h"
#include "analysis/older_waits.h"
#include "analysis/queues.h"
#include "analysis/slices.h"
#include "analysis/statements.h"
#include "analysis/walk.h"
#include "base/intern.h"
#include "model/verdict.h"

/* Of a wait that has more looks, only some are used. */
#define MAX_LOOKS 64
/* A holder that costs others this much is worth its user stacks from now on. */
#define FOLLOW_NS (200 * NSEC_PER_USEC)

#define NO_OWNER "no release was seen, and the lock names no owner"
#define OLDER_WAIT "the wait began before the trace, and the lock has since changed hands unseen"
#define SPINLOCK "the kernel did not tell who held this spinning lock"
#define SHORT_SPINS \
	"these spins were too short to look into; 'perf locks contention' has their callers"
#define NO_LOCK "this is not a wait for any lock that is known"
#define READERS "readers took turns in the lock, and none was seen to stay"
#define NO_SHARER "it is exhausted, and the threads that have its shares were not found"
#define CONTRADICTS "the records of its holders contradict each other"
#define TOO_LONG "the chain is too long to follow"

static struct backend backend_of(struct walk *w, const struct wait *wait)
{
	struct backend backend = queues__last_look(w->window, wait).waiter;

	backend.query = backend.query ?: wait->key.query;
	return backend.query || backend.state ? backend : statements__of_waiter(w->window, wait);
}

static struct link link_of(struct walk *w, const struct wait *wait)
{
	struct link link = link__of_key(&wait->key);

	link.inferred = wait->inferred;
	link.object = queues__last_look(w->window, wait).object ?: link.object;
	return link;
}

static void explain_wait(struct walk *w, const struct wait *wait, u64 from, u64 until);

/* Whether a wait on the path, from that step on, did not end with its lock. */
static bool has_failed_since(const struct walk *w, size_t first)
{
	for (size_t i = first; i < w->depth; i++) {
		if (w->path[i].wait->outcome != OUTCOME_ACQUIRED)
			return true;
	}
	return false;
}

/* False if the holder is not waiting, in the end, for itself. */
static bool explain_cycle(struct walk *w, u32 holder, u64 ns)
{
	for (size_t i = 0; i < w->depth; i++) {
		const struct wait *wait = w->path[i].wait;

		if (wait->waiter.id != holder)
			continue;
		if (has_failed_since(w, i))
			walk__conclude(w, ns,
				       (struct cause){ .kind = CAUSE_DEADLOCK,
						       .place = row_key__place(&wait->key) });
		else
			walk__give_up(w, ns, CONTRADICTS);
		return true;
	}
	return false;
}

void walk__explain_holder(struct walk *w, const struct piece *piece, u64 from, u64 until)
{
	const struct thread thread = piece->thread;
	struct party *holder = &w->path[w->depth - 1].link.holder;
	const struct wait *wait = w->path[w->depth - 1].wait;
	wait_vec waits = {};
	u64 cut_at;

	if (w->is_dry)
		window__container(w->window, thread.pid);
	/* The lock was copied by a fork, and its owner was not. */
	if ((wait->traits & IS_PRIVATE) && thread.pid && thread.pid != wait->waiter.pid) {
		walk__conclude(w, until - from, (struct cause){ .kind = CAUSE_GONE });
		return;
	}
	if (explain_cycle(w, thread.id, until - from))
		return;
	if (until - from >= FOLLOW_NS && !w->is_dry)
		window__follow(w->window, thread.pid);
	/* A holder that has let go is past any wait that it had meanwhile. */
	cut_at = window__waits_of(w->window, thread.id, from, until,
				  piece->is_seen || has_failed_since(w, 0), &waits);
	walk__give_up(w, overlap(from, cut_at, from, until), NO_RECORD);
	from = MAX(from, MIN(cut_at, until));
	vec__for_each(inner, &waits) {
		u64 begin = MAX(inner->begin, from), end = MIN(inner->end, until);

		if (begin >= end)
			continue;
		walk__explain_activity(w, thread.id, from, begin);
		walk__name_holder(w, inner->waiter.comm);
		holder->place = row_key__place(&inner->key);
		if (!piece->backend.state)
			holder->backend = backend_of(w, inner);
		explain_wait(w, inner, begin, end);
		holder->place = (struct place){};
		holder->backend = piece->backend;
		from = end;
	}
	walk__explain_activity(w, thread.id, from, until);
	vec__free(&waits);
}

static const char *why_unknown(const struct wait *wait, const struct piece *piece)
{
	if (piece->is_lost)
		return wait->before_ns && !(wait->traits & SHOWS_EVERY_TAKER) ? OLDER_WAIT :
										TOO_FAST;
	if (wait->traits & IS_UNEXPLAINED)
		return NO_LOCK;
	if (wait->key.type == lock_kind__type(KIND_PTHREAD_POOL))
		return NO_SHARER;
	if (piece->is_shared)
		return READERS;
	return wait->traits & ONLY_SPINS ? SPINLOCK : NO_OWNER;
}

static void explain_piece(struct walk *w, const struct piece *piece, u64 from, u64 until)
{
	struct hop *step = &w->path[w->depth - 1];

	step->link.has_holder = piece->blame == BLAME_HOLDER;
	step->link.holder = step->link.has_holder ? thread__party(piece->thread) : (struct party){};
	step->link.holder.backend = piece->backend;
	step->link.release = piece->release;
	if (piece->blame == BLAME_HOLDER) {
		walk__explain_holder(w, piece, from, until);
		slices__add_hold(w->timeline, piece->thread.id, &step->link, from, until);
		return;
	}
	if (piece->blame == BLAME_SCHEDULER && (step->wait->traits & IS_POLLED))
		walk__conclude(w, until - from, (struct cause){ .kind = CAUSE_SLEEP });
	else if (piece->blame == BLAME_SCHEDULER)
		walk__explain_wakeup(w, piece->thread.id, from, until);
	else if (piece->cause)
		walk__conclude(w, until - from, (struct cause){ .kind = piece->cause });
	else if (step->wait->cause && !piece->is_lost)
		walk__conclude(w, until - from,
			       (struct cause){ .kind = step->wait->cause,
					       .object = step->wait->key.object });
	else
		walk__give_up(w, until - from, why_unknown(step->wait, piece));
}

/* Every waiter behind a holder meets that holder's wait again. */
static const piece_vec *pieces_of(struct walk *w, const struct wait *wait)
{
	const u64 key[] = { wait->waiter.id, wait->begin, wait->end };
	piece_vec *pieces = map__get(&w->pieces, key, sizeof(key), sizeof(*pieces));

	if (!pieces->nr) {
		if (wait->traits & HAS_SEEN_HOLDERS)
			looks__cut_by_holders(w->window, wait, pieces);
		else if (wait->woken)
			w->steps += looks__cut(w->window, wait, pieces) / 8;
		else
			holders__cut(w->window, wait, pieces);
		readers__refine(w->is_dry ? &w->chains->dry_readers : &w->chains->readers,
				w->window, wait, pieces);
		older_waits__refine(w->window, wait, pieces);
		queues__refine(w->window, wait, pieces);
		statements__refine(w->window, wait, pieces);
		w->steps += pieces->nr;
	}
	return pieces;
}

static void forget_pieces(struct walk *w, piece_vec *pieces)
{
	vec__free(pieces);
	map__remove(&w->pieces, pieces);
}

static const struct piece *first_piece_after(const piece_vec *pieces, u64 time)
{
	size_t low = 0, high = pieces->nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (pieces->at[middle].end <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return pieces->at + low;
}

static void explain_wait(struct walk *w, const struct wait *wait, u64 from, u64 until)
{
	const piece_vec *pieces;

	if (from >= until)
		return;
	if (w->depth == MAX_DEPTH) {
		walk__give_up(w, until - from, TOO_LONG);
		return;
	}
	w->path[w->depth++] = (struct hop){ link_of(w, wait), wait };
	pieces = w->steps < MAX_STEPS ? pieces_of(w, wait) : NULL;
	if (pieces)
		slices__add_wait(w->timeline, wait, &w->path[w->depth - 1].link, pieces);
	else
		walk__give_up(w, until - from, TOO_FAST);
	for (const struct piece *piece = pieces ? first_piece_after(pieces, from) : NULL;
	     piece && piece < pieces->at + pieces->nr && piece->begin < until; piece++)
		explain_piece(w, piece, MAX(piece->begin, from), MIN(piece->end, until));
	w->depth--;
}

static bool is_wanted(const struct chains *chains, const struct row_key *key)
{
	return !chains->filter || filter__passes(chains->filter, key);
}

bool chains__draws(const struct chains *chains, const struct wait *wait)
{
	return chains->timeline &&
	       wait->end - wait->begin > chains->timeline->of[SLICE_WAIT].cut_ns;
}

static void begin_wait(struct walk *w, const struct wait *wait)
{
	w->timeline = chains__draws(w->chains, wait) ? w->chains->timeline : NULL;
	findings__begin_wait(&w->chains->findings, wait->waiter.id);
	w->part.caller = w->chains->by_caller ? stack__top(wait->key.stack, 1) : NULL;
	w->part.waiters = thread__party(wait->waiter);
	w->part.waiters.place = row_key__place(&wait->key);
	w->part.waiters.backend = backend_of(w, wait);
	w->part.count = wait__count(wait) > 1 ? wait__count(wait) : 0;
	w->part.max_ns = wait->end - wait->begin;
}

static void explain_look(struct walk *w, const struct wait *wait, u64 time, u64 ns)
{
	w->look = time;
	w->look_ns = ns;
	explain_wait(w, wait, time, time + 1);
	w->look = 0;
}

/* Each look stands for the time that is nearer to it than to another. */
static void explain_at_looks(struct walk *w, const struct wait *wait)
{
	struct look_range looks = window__looks(w->window, wait->begin,
						wait->stands_for_ns ? wait->end : wait->woken);
	size_t nr = looks.end - looks.at, step = nr / MAX_LOOKS + 1;
	u64 from = wait->begin;

	if (w->timeline) {
		w->is_dry = true;
		explain_wait(w, wait, wait->begin, wait->end);
		w->is_dry = false;
		w->timeline = NULL;
	}
	if (wait->stands_for_ns && nr) {
		explain_look(w, wait, looks.at->time, wait->stands_for_ns);
		return;
	}
	for (size_t i = (nr - 1) % step / 2; i < nr; i += step) {
		u64 time = looks.at[i].time;
		u64 until =
			i + step < nr ? time + (looks.at[i + step].time - time) / 2 : wait->woken;

		explain_look(w, wait, time, until - from);
		from = until;
	}
	explain_wait(w, wait, from, wait->end);
}

/* A wait inside this one, as for the spinlock of its queue, has that time as its own. */
static void explain_all_along(struct walk *w, const struct wait *wait)
{
	u64 from = wait->begin;
	wait_vec waits = {};

	window__waits_of(w->window, wait->waiter.id, wait->begin, wait->end, false, &waits);
	vec__for_each(inner, &waits) {
		if (inner->begin <= wait->begin || inner->end > wait->end || !inner->is_counted ||
		    !is_wanted(w->chains, &inner->key))
			continue;
		explain_wait(w, wait, from, inner->begin);
		from = MAX(from, inner->end);
	}
	explain_wait(w, wait, from, wait->end);
	vec__free(&waits);
}

static void explain(struct walk *w, const struct wait *wait)
{
	const u64 key[] = { wait->waiter.id, wait->begin, wait->end };
	piece_vec *pieces;

	if (w->is_dry)
		window__container(w->window, wait->waiter.pid);
	else
		begin_wait(w, wait);
	if (wait->woken)
		explain_at_looks(w, wait);
	else
		explain_all_along(w, wait);
	pieces = map__find(&w->pieces, key, sizeof(key));
	if (pieces)
		forget_pieces(w, pieces);
}

static void add_sum(struct chains *chains, const struct wait_sum *sum)
{
	const struct finding part = {
		.wait_ns = sum->total,
		.max_ns = sum->max,
		.count = sum->count,
		.caller = chains->by_caller ? stack__top(sum->key.stack, 1) : NULL,
		.waiters.place = row_key__place(&sum->key),
		.nr_links = 1,
		.chain[0] = link__of_key(&sum->key),
		.cause.reason = intern(sum->are_short_spins ? SHORT_SPINS : TOO_FAST),
	};

	findings__begin_wait(&chains->findings, 0);
	if (sum->total && is_wanted(chains, &sum->key))
		findings__add(&chains->findings, &part, (struct basis){});
}

static struct walk *begin_walk(struct chains *chains, struct window *window, bool is_dry)
{
	struct walk *w = xzalloc(1, sizeof(*w));

	w->chains = chains;
	w->window = window;
	w->is_dry = is_dry;
	return w;
}

static void end_walk(struct walk *w)
{
	piece_vec *pieces;

	while (w && (pieces = map__next(&w->pieces, NULL)))
		forget_pieces(w, pieces);
	free(w);
}

void chains__request(struct chains *chains, struct window *window, wait_vec *waits, u64 until)
{
	struct walk *w = NULL;

	vec__for_each(wait, waits) {
		u64 nr_misses = window->nr_misses;

		if (wait->is_ready || wait->end > until || !is_wanted(chains, &wait->key))
			continue;
		w = w ?: begin_walk(chains, window, true);
		explain(w, wait);
		wait->is_ready = window->nr_misses == nr_misses;
	}
	end_walk(w);
}

void chains__explain(struct chains *chains, struct window *window, const wait_vec *waits)
{
	struct walk *w = waits->nr ? begin_walk(chains, window, false) : NULL;

	for (size_t i = 0; w && i < waits->nr; i++) {
		if (is_wanted(chains, &waits->at[i].key))
			explain(w, &waits->at[i]);
	}
	end_walk(w);
}

void chains__settle(struct chains *chains, struct window *window, u64 until, struct profile *into)
{
	wait_vec ended = window__take_waits(window, until);

	blame__add_waits(into, window, &ended);
	if (chains->times)
		thread_times__settle(chains->times, window, &ended);
	chains__explain(chains, window, &ended);
	vec__for_each(sum, &window->sums) {
		blame__add_sum(into, sum);
		add_sum(chains, sum);
	}
	vec__free(&ended);
	window__trim(window);
}

void chains__take(struct chains *chains, struct diagnosis *diagnosis)
{
	findings__take(&chains->findings, diagnosis);
	if (chains->times)
		thread_times__take(chains->times, diagnosis);
	if (!chains->timeline)
		return;
	timeline__settle(chains->timeline);
	diagnosis->timeline = chains->timeline;
	chains->timeline = NULL;
}

void chains__release(struct chains *chains)
{
	findings__take(&chains->findings, NULL);
	readers__release(&chains->readers);
	readers__release(&chains->dry_readers);
	timeline__free(chains->timeline);
	chains->timeline = NULL;
}
