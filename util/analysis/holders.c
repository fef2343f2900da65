// SPDX-License-Identifier: GPL-2.0
/*
 * Who held a lock while a thread waited for it.
 *
 * Most acquisitions are not seen. But while a thread waits, the lock is marked as wanted, so its
 * release is seen, and the thread that lets go has held it since it was last known to be taken.
 * A release takes the mark off, until the waiter that it wakes has run and tried the lock. During
 * that hand-over the lock may be free, or pass through others unseen, so no holder is blamed.
 *
 *   A ──hold──┐release
 *   B  wait   └ woken ┌──hold──┐release           C's wait: first A's, then B's wake-up,
 *   C  wait                    └ woken ┌──        then B's, and last its own wake-up
 *
 * Only facts from within the wait are used, since only then is the lock sure to be marked. A
 * stretch that ends with no release goes to the owner that the lock itself named, if any.
 *
 * The pieces of a wait never overlap, and add up to its length. Whatever cannot be proved, and
 * all that a lost fact could have changed, is BLAME_UNKNOWN.
 *
 * Limits:
 * - A holder that has not released is known only if the lock names its owner, as kernel mutexes,
 *   write-locked rwsems and glibc's mutexes do.
 * - Others can take and release the lock unseen between a release and the run of the waiter that it
 *   woke. That time is scheduling delay for every waiter.
 * - A kernel mutex that passes among spinning waiters reports no release. An owner is charged until
 *   the next one is seen.
 * - Of readers, only the release that wakes a waiter is seen. The time goes to the last reader to
 *   leave, or to the writer that was next in line; if that one gives up, to an unknown holder.
 *   Readers of a spinning rwlock or an LWLock are seen only if one of them waits.
 * - If libc called the releasing function and that jumped to the unlock, it has no frame. The
 *   thread is still named.
 */
#include "analysis/holders.h"

/* A waiter that was woken for nothing has blocked again by then. */
#define RETRY_NS NSEC_PER_SEC
/* And so has one that woke by itself, and found the lock taken. */
#define SECOND_TRY_NS NSEC_PER_MSEC

enum phase {
	HELD,	   /* since the stretch began, by one thread */
	HAND_OVER, /* a waiter has been woken, and nobody has been seen to take the lock */
	UNSURE,	   /* facts were lost, so it is either */
};

struct cutter {
	const struct wait *wait;
	piece_vec *pieces;
	/* The stretch that is not in a piece yet. */
	u64 since;
	const struct fact *first, *end;
	enum phase phase;
	struct thread owner;	     /* during it, as far as is known */
	const struct stack *section; /* where that one has taken the lock; or NULL */
	bool owner_is_presumed;	     /* from its wake-up, and not named by the lock */
	bool follows_hand_over;
	u32 releaser;  /* if it began with a release, and nothing has been seen of the lock since */
	u64_vec woken; /* by releases, and not run yet */
	bool awaits_waking; /* the waiter itself has blocked, and has not been woken */
	bool has_blocked;
	u64 blocked_again_at; /* when it last did, if that was not the first time */
};

static bool continues(const struct piece *last, const struct piece *next)
{
	return last->blame == next->blame && last->thread.id == next->thread.id &&
	       last->release == next->release && last->is_lost == next->is_lost;
}

/* Ends the stretch at @until, as @piece says. */
static void cut(struct cutter *c, u64 until, struct piece piece)
{
	struct piece *last = c->pieces->nr ? &c->pieces->at[c->pieces->nr - 1] : NULL;

	if (until <= c->since)
		return;
	piece.begin = c->since;
	piece.end = until;
	if (last && continues(last, &piece))
		last->end = until;
	else
		vec__push(c->pieces, piece);
	c->since = until;
}

static struct piece wakeup_of(u32 waiter)
{
	return (struct piece){ .blame = BLAME_SCHEDULER, .thread.id = waiter };
}

static struct piece unknown(bool is_lost)
{
	return (struct piece){ .blame = BLAME_UNKNOWN, .is_lost = is_lost };
}

static bool self_is_woken(const struct cutter *c)
{
	return u64_vec__has(&c->woken, c->wait->waiter.id);
}

/* What the stretch was, if no release says better. */
static struct piece presumed(const struct cutter *c)
{
	u32 self = c->wait->waiter.id;

	if (c->phase == UNSURE)
		return unknown(true);
	if (c->phase == HAND_OVER)
		return wakeup_of(self_is_woken(c) || !c->woken.nr ? self : c->woken.at[0]);
	if (c->owner.id == self && c->owner_is_presumed)
		return wakeup_of(self);
	/* A thread that waits for its own lock never gets it. */
	if (c->owner.id == self && c->wait->outcome == OUTCOME_ACQUIRED)
		return unknown(false);
	if (c->owner.id)
		return (struct piece){ .blame = BLAME_HOLDER,
				       .thread = c->owner,
				       .release = c->section };
	return unknown(false);
}

static void begin_stretch(struct cutter *c, const struct fact *first, enum phase phase)
{
	c->follows_hand_over = c->phase == HAND_OVER;
	c->first = first;
	c->phase = phase;
	c->owner = (struct thread){};
	c->section = NULL;
	c->owner_is_presumed = false;
	c->releaser = 0;
}

/* False if the thread was not among those that a release has woken. */
static bool forget_woken(struct cutter *c, u32 id)
{
	for (size_t i = 0; i < c->woken.nr; i++) {
		if (c->woken.at[i] == id) {
			c->woken.at[i] = c->woken.at[--c->woken.nr];
			return true;
		}
	}
	return false;
}

/* The lock is taken, and marked as wanted. A waiter that needs only a CPU does not care. */
static void see_taken(struct cutter *c, const struct fact *fact, struct piece before)
{
	c->releaser = 0;
	if (c->phase == HELD || self_is_woken(c))
		return;
	cut(c, fact->stamp.time, before);
	begin_stretch(c, fact, HELD);
}

/* When the thread was last seen waiting in this stretch; 0 if it was not. */
static u64 last_waited(const struct cutter *c, const struct fact *now, u32 id)
{
	while (now-- > c->first) {
		if (now->waiter == id)
			return now->stamp.time;
	}
	return 0;
}

/*
 * A release may wake nobody while waiters are awake. The new owner has then taken the lock when it
 * last ran as a waiter; and if it was none, there is no telling when.
 */
static void see_hidden_change(struct cutter *c, const struct fact *fact, struct piece after)
{
	u64 waited = last_waited(c, fact, after.thread.id);

	cut(c, waited, presumed(c));
	cut(c, fact->stamp.time, waited ? after : unknown(false));
}

static void see_owner(struct cutter *c, const struct fact *fact)
{
	if (c->phase != HELD)
		return;
	/* Among waiters that only spin, the lock changes hands with no release to see. */
	if (c->owner.id && !c->owner_is_presumed && c->owner.id != fact->other.id) {
		if (c->wait->traits & CHANGES_UNSEEN)
			see_hidden_change(
				c, fact,
				(struct piece){ .blame = BLAME_HOLDER, .thread = fact->other });
		cut(c, fact->stamp.time, presumed(c));
		begin_stretch(c, fact, HELD);
	}
	c->owner = fact->other;
	c->owner_is_presumed = false;
}

static void on_released(struct cutter *c, const struct fact *fact)
{
	struct piece held = { .blame = BLAME_HOLDER,
			      .thread = fact->other,
			      .release = fact->stack };
	u64 waited = last_waited(c, fact, fact->other.id);
	bool had_other_owner =
		c->owner.id && !c->owner_is_presumed && c->owner.id != fact->other.id;

	if (had_other_owner && waited && c->phase == HELD && (c->wait->traits & CHANGES_UNSEEN))
		cut(c, waited, presumed(c));
	/* Who thaws a file system or ends a read has not held anything. */
	if (self_is_woken(c) || (c->phase != HELD && !waited) || c->wait->cause) {
		held = presumed(c);
	} else if (waited) {
		/* It did not hold the lock while it waited for it. */
		bool was_woken =
			c->phase == HAND_OVER || (c->follows_hand_over && !had_other_owner);

		cut(c, waited, was_woken ? wakeup_of(fact->other.id) : unknown(c->phase == UNSURE));
		if (c->phase == UNSURE)
			held = unknown(true);
	} else if (had_other_owner) {
		held = unknown(false);
	}
	cut(c, fact->stamp.time, held);
	forget_woken(c, fact->other.id);
	/* A spinlock wakes nobody and is taken at once. Other locks show the next to take them. */
	begin_stretch(c, fact,
		      c->woken.nr || (c->wait->traits & (ENDS_ACQUIRED | SHOWS_EVERY_TAKER)) ?
			      HAND_OVER :
			      HELD);
	c->releaser = fact->other.id;
}

static void on_woken(struct cutter *c, const struct fact *fact)
{
	if (fact->waiter == c->wait->waiter.id)
		c->awaits_waking = false;
	/* A timer or a signal hands nothing over. */
	if (!c->releaser || fact->other.id != c->releaser)
		return;
	if (!u64_vec__has(&c->woken, fact->waiter))
		vec__push(&c->woken, fact->waiter);
	c->phase = HAND_OVER;
}

/* Whether another waiter, which no release has woken, has found the lock free. */
static bool takes_unseen(const struct cutter *c, const struct fact *resumed)
{
	u64 until = resumed->stamp.time + SECOND_TRY_NS;

	if (!(c->wait->traits & CHANGES_UNSEEN) || c->phase != HELD || !c->owner.id ||
	    resumed->waiter == c->wait->waiter.id || until > c->wait->end)
		return false;
	for (const struct fact *fact = resumed; fact != c->end && fact->stamp.time < until;
	     fact++) {
		if (fact->stamp.kind == FACT_BLOCKED && fact->waiter == resumed->waiter)
			return false;
	}
	return true;
}

static void on_resumed(struct cutter *c, const struct fact *fact)
{
	u32 releaser = c->releaser;

	if (takes_unseen(c, fact)) {
		cut(c, fact->stamp.time, presumed(c));
		begin_stretch(c, fact, HELD);
		c->owner = fact->other;
		c->owner_is_presumed = true;
	}
	/* It was woken while it was still on its way to sleep. */
	if (fact->waiter == c->wait->waiter.id && c->awaits_waking && c->phase != UNSURE) {
		cut(c, c->blocked_again_at, presumed(c));
		cut(c, fact->stamp.time, wakeup_of(fact->waiter));
		begin_stretch(c, fact, HELD);
		c->owner = fact->other;
		c->owner_is_presumed = true;
	}
	/* This wait began in that waiter's hand-over. */
	if ((c->wait->traits & HIDES_RELEASES) && c->phase == HELD && c->since == c->wait->begin &&
	    !c->owner.id) {
		vec__push(&c->woken, fact->waiter);
		c->phase = HAND_OVER;
	}
	if (!forget_woken(c, fact->waiter) || c->phase != HAND_OVER)
		return;
	see_taken(c, fact, wakeup_of(fact->waiter));
	/* A release may go on to wake more. */
	c->releaser = releaser;
	if (c->phase == HELD &&
	    ((c->wait->traits & PASSES_TO_WOKEN) || fact->waiter == c->wait->waiter.id)) {
		c->owner = fact->other;
		c->owner_is_presumed = true;
	}
}

static void on_blocked(struct cutter *c, const struct fact *fact)
{
	struct piece before = presumed(c);

	/* No waiter has blocked: the reader has looked at the owner. */
	if (!fact->waiter && fact->stack) {
		if (c->phase == HELD && c->owner.id == fact->other.id)
			c->section = fact->stack;
		return;
	}
	forget_woken(c, fact->waiter);
	if (fact->waiter == c->wait->waiter.id) {
		c->blocked_again_at = c->has_blocked ? fact->stamp.time : 0;
		c->awaits_waking = c->has_blocked = true;
	}
	if (!(c->wait->traits & HIDES_RELEASES) || !c->woken.nr)
		see_taken(c, fact, before);
	if (c->owner_is_presumed && c->owner.id == fact->waiter)
		c->owner.id = 0;
	if (fact->other.id && (c->wait->traits & NAMES_OWNER))
		see_owner(c, fact);
}

static void on_acquired(struct cutter *c, const struct fact *fact)
{
	struct piece before = presumed(c);

	forget_woken(c, fact->waiter);
	/* One more reader changes nothing. */
	if (!fact->other.id) {
		see_taken(c, fact, before);
		return;
	}
	if (self_is_woken(c))
		return;
	if (c->phase == HELD && !c->owner.id && (c->follows_hand_over || c->releaser))
		before = wakeup_of(fact->waiter);
	/* Its own BLOCKED may come first, which tells no more than this does. */
	if (c->phase != HELD || c->owner.id != fact->waiter) {
		cut(c, fact->stamp.time, before);
		begin_stretch(c, fact, HELD);
	}
	c->owner = fact->other;
}

static void on_lost(struct cutter *c, const struct fact *first, u64 time)
{
	cut(c, time, unknown(true));
	begin_stretch(c, first, UNSURE);
	c->woken.nr = 0;
	c->awaits_waking = false;
}

static void on_unseen(struct cutter *c, const struct fact *fact)
{
	if (c->phase != HELD)
		return;
	cut(c, fact->stamp.time, unknown(false));
	begin_stretch(c, fact, HELD);
}

static void take(struct cutter *c, const struct fact *fact)
{
	switch (fact->stamp.kind) {
	case FACT_RELEASED:
		on_released(c, fact);
		break;
	case FACT_WOKEN:
		on_woken(c, fact);
		break;
	case FACT_RESUMED:
		on_resumed(c, fact);
		break;
	case FACT_BLOCKED:
		on_blocked(c, fact);
		break;
	case FACT_ACQUIRED:
		if (fact->waiter != c->wait->waiter.id)
			on_acquired(c, fact);
		break;
	case FACT_UNSEEN:
		on_unseen(c, fact);
		break;
	default:
		on_lost(c, fact, fact->stamp.time);
	}
}

/*
 * A program's waiter leaves the queue when it is woken, and then a release may go unseen. Returns
 * the fact from which on that is so, or may be since its wake-up was lost; or @end.
 */
static const struct fact *find_leaving(const struct wait *wait, const struct fact *first,
				       const struct fact *end)
{
	const struct fact *leaving = end, *fact = end;

	while (!(wait->traits & STAYS_QUEUED) && fact != first) {
		fact--;
		if (fact->stamp.kind == FACT_LOST)
			leaving = fact;
		if (fact->waiter != wait->waiter.id)
			continue;
		if (fact->stamp.kind == FACT_WOKEN)
			return fact;
		if (fact->stamp.kind == FACT_BLOCKED)
			break;
	}
	return leaving;
}

/* The stretch that the wait's end cuts short. */
static struct piece last_piece(const struct cutter *c)
{
	/* It took the lock that was just let go. */
	if (c->wait->outcome == OUTCOME_ACQUIRED && c->phase == HELD && c->releaser)
		return wakeup_of(c->wait->waiter.id);
	return presumed(c);
}

static bool has_loss(const struct fact *fact, const struct fact *end)
{
	while (fact != end && fact->stamp.kind != FACT_LOST)
		fact++;
	return fact != end;
}

/* If the lock is still found taken afterwards, it was another's release that ended the wait. */
static bool was_woken_by_stranger(struct window *window, const struct wait *wait)
{
	struct fact_range later = {};

	if (wait->traits & WAKES_STRANGERS)
		later = window__facts(window, wait->lock, wait->end, wait->end + RETRY_NS);
	while (later.at != later.end && later.at->stamp.kind != FACT_BLOCKED)
		later.at++;
	return later.at != later.end;
}

void holders__cut(struct window *window, const struct wait *wait, piece_vec *pieces)
{
	struct fact_range facts = window__facts(window, wait->lock, wait->begin, wait->end);
	struct cutter c = { .wait = wait,
			    .pieces = pieces,
			    .since = wait->begin,
			    .first = facts.at,
			    .end = facts.end };
	const struct fact *leaving = find_leaving(wait, facts.at, facts.end);

	pieces->nr = 0;
	if (was_woken_by_stranger(window, wait)) {
		vec__push(pieces, (struct piece){ wait->begin, wait->end, .blame = BLAME_UNKNOWN });
		return;
	}
	if (facts.cut_at >= wait->begin)
		on_lost(&c, facts.at, MIN(facts.cut_at, wait->end));
	for (; facts.at != leaving; facts.at++)
		take(&c, facts.at);
	if (leaving == facts.end) {
		cut(&c, wait->end, last_piece(&c));
	} else if (leaving->stamp.kind == FACT_WOKEN) {
		cut(&c, leaving->stamp.time, last_piece(&c));
		cut(&c, wait->end,
		    has_loss(leaving, facts.end) ? unknown(true) : wakeup_of(wait->waiter.id));
	} else {
		cut(&c, wait->end, unknown(true));
	}
	if (!pieces->nr)
		vec__push(pieces, (struct piece){ wait->begin, wait->end, .blame = BLAME_UNKNOWN });
	vec__free(&c.woken);
}
