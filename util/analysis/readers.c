// SPDX-License-Identifier: GPL-2.0
/*
 * Where readers may overtake a waiting writer, the last one to leave need not be the slow one:
 *
 *   slow   ├─────────── inside ───────────┤
 *   quick     ├┤  pause  ├┤  pause  ├┤  ├───┤release       only this is seen
 *
 * No reader's entry is seen, but two things show that a thread was outside: it was found on its way
 * into the lock, or it paused at a place where some thread has paused across a release, when nobody
 * was inside. The last to leave is charged only since it was last shown outside. The time before
 * goes to another reader that was seen all along in the function that it lets go in, or to nobody.
 */
#include "analysis/readers.h"

#define MAX_LOCKS 256
#define MAX_READERS 32
#define MAX_RELEASES 16
#define MAX_PAUSES 32

/* A shorter piece has no observation in it. */
#define SHORTEST_NS (200 * NSEC_PER_USEC)
/* A release is seen a little after the lock was free. */
#define RELEASE_LAG_NS (20 * NSEC_PER_USEC)

/* Where samples are thinned out, fewer than these may all miss a reader's way in. */
#define FEW_SAMPLES 16

struct reader {
	struct thread thread;
	const struct stack *release;
};

/* The arrays are rings. */
struct shared_lock {
	struct reader readers[MAX_READERS];
	u64 releases[MAX_RELEASES];
	const struct stack *outside[MAX_PAUSES];
	size_t nr_readers, nr_releases, nr_outside;
};

/* What the observations of one reader in a stretch of time say. */
struct evidence {
	u64 outside_until; /* the end of the last one that was outside; 0 if there is none */
	u64 inside_since;  /* from when on all were inside; 0 if the last one was not */
	u32 nr_pauses, nr_entries;
	u32 nr_samples, nr_ticks; /* since it was last outside */
};

/* A holder may well read its disk under the lock, and the same code may hold another lock. */
static bool is_pause(const struct cycle *cycle)
{
	enum cause_kind kind = cycle->stamp.kind;

	return cycle->place.stack && cycle->woken > cycle->left &&
	       (kind == CAUSE_SLEEP || kind == CAUSE_NETWORK || kind == CAUSE_PIPE ||
		kind == CAUSE_CONDITION || kind == CAUSE_CLIENT);
}

static bool is_outside(const struct shared_lock *lock, const struct stack *stack)
{
	for (size_t i = 0; i < MIN(lock->nr_outside, MAX_PAUSES); i++) {
		if (lock->outside[i] == stack)
			return true;
	}
	return false;
}

static void learn_pause(struct shared_lock *lock, struct window *window, u32 id, u64 release)
{
	struct cycle cycle;

	if (window__cycle_after(window, id, release, &cycle) && is_pause(&cycle) &&
	    cycle.left + RELEASE_LAG_NS < release && !is_outside(lock, cycle.place.stack))
		lock->outside[lock->nr_outside++ % MAX_PAUSES] = cycle.place.stack;
}

static void learn(struct shared_lock *lock, struct window *window, const struct piece *piece)
{
	bool is_new_reader = true, is_new_release = true;

	for (size_t i = 0; i < MIN(lock->nr_releases, MAX_RELEASES); i++)
		is_new_release &= lock->releases[i] != piece->end;
	if (!is_new_release)
		return;
	for (size_t i = 0; i < MIN(lock->nr_readers, MAX_READERS); i++) {
		is_new_reader &= lock->readers[i].thread.id != piece->thread.id;
		if (lock->readers[i].thread.id != piece->thread.id)
			learn_pause(lock, window, lock->readers[i].thread.id, piece->end);
	}
	for (size_t i = 0; is_new_reader && i < MIN(lock->nr_releases, MAX_RELEASES); i++)
		learn_pause(lock, window, piece->thread.id, lock->releases[i]);
	if (is_new_reader)
		lock->readers[lock->nr_readers++ % MAX_READERS] =
			(struct reader){ piece->thread, piece->release };
	lock->releases[lock->nr_releases++ % MAX_RELEASES] = piece->end;
}

static bool has_function(const struct stack *stack, size_t depth, const char *function)
{
	for (size_t i = 0; i < MIN(stack__depth(stack), depth); i++) {
		if (function_of(stack->frames[i].name) == function)
			return true;
	}
	return false;
}

struct observation {
	u64 begin, end;
	const struct stack *stack;
	bool is_outside_pause, takes_read_lock;
};

static void weigh(struct evidence *e, const struct observation *seen, const char *function,
		  u64 *last_doubt)
{
	bool enters = seen->takes_read_lock && has_function(seen->stack, 1, function);

	if (!seen->stack)
		return;
	e->nr_entries += enters;
	e->nr_pauses += seen->is_outside_pause;
	if (enters || seen->is_outside_pause) {
		e->outside_until = seen->end;
		e->nr_samples = e->nr_ticks = 0;
	}
	if (enters || seen->is_outside_pause ||
	    !has_function(seen->stack, STACK_MAX_DEPTH, function)) {
		*last_doubt = seen->end;
		e->inside_since = 0;
	} else {
		e->inside_since = *last_doubt;
	}
}

static struct evidence examine(const struct shared_lock *lock, struct window *window,
			       const struct reader *reader, u64 from, u64 until)
{
	const char *function = function_of(stack__caller(reader->release));
	u32 id = reader->thread.id;
	struct evidence e = {};
	u64 last_doubt = from;
	struct cycle cycle;

	for (u64 at = from; at < until && window__cycle_after(window, id, at, &cycle);
	     at = cycle.stamp.time) {
		struct sample_range samples =
			window__samples(window, id, at, MIN(cycle.left, until));
		struct observation off_cpu = { MAX(cycle.left, at), MIN(cycle.stamp.time, until),
					       cycle.place.stack,
					       is_pause(&cycle) &&
						       is_outside(lock, cycle.place.stack),
					       cycle.takes_read_lock };

		for (; at < cycle.left && samples.at != samples.end; samples.at++) {
			const struct cpu_sample *s = samples.at;

			e.nr_samples++;
			e.nr_ticks += s->weight;
			weigh(&e,
			      &(struct observation){ s->stamp.time, s->stamp.time, s->place.stack,
						     false, s->takes_read_lock },
			      function, &last_doubt);
		}
		if (off_cpu.begin < off_cpu.end)
			weigh(&e, &off_cpu, function, &last_doubt);
	}
	return e;
}

/* The reader that was inside for longest up to @until; none if its begin is @until. */
static struct piece find_slow_reader(const struct shared_lock *lock, struct window *window,
				     const struct piece *piece, u64 until)
{
	struct piece best = { until, until, .blame = BLAME_HOLDER };

	for (size_t i = 0; i < MIN(lock->nr_readers, MAX_READERS); i++) {
		const struct reader *reader = &lock->readers[i];
		struct evidence e = {};

		if (reader->thread.id != piece->thread.id)
			e = examine(lock, window, reader, piece->begin, until);
		/* One that keeps coming in is quick, even where it happens to be seen inside. */
		if (e.inside_since && e.inside_since < best.begin && e.nr_entries < 2) {
			best.begin = e.inside_since;
			best.thread = reader->thread;
			best.release = reader->release;
		}
	}
	return best;
}

static void refine(const struct shared_lock *lock, struct window *window, struct piece piece,
		   piece_vec *out)
{
	struct evidence last =
		examine(lock, window, &(struct reader){ piece.thread, piece.release }, piece.begin,
			piece.end);
	struct piece slow = {};
	struct cycle cycle;

	/* One that goes in and out as it runs has entered at the last moment. */
	if (last.nr_entries && window__cycle_after(window, piece.thread.id, piece.end, &cycle) &&
	    cycle.since <= last.outside_until)
		last.outside_until = piece.end;
	if (last.nr_ticks > 2 * last.nr_samples && last.nr_samples < FEW_SAMPLES) {
		last.outside_until = piece.end;
		last.nr_entries++;
	}
	if (last.outside_until)
		slow = find_slow_reader(lock, window, &piece, last.outside_until);
	/* A single pause may have been under another lock of the same code. */
	if (slow.begin == slow.end && last.nr_pauses < 2 && !last.nr_entries) {
		vec__push(out, piece);
		return;
	}
	if (slow.begin > piece.begin)
		vec__push(out, (struct piece){ piece.begin, slow.begin, .blame = BLAME_UNKNOWN,
					       .is_shared = true });
	if (slow.end > slow.begin)
		vec__push(out, slow);
	piece.begin = slow.end;
	if (piece.end > piece.begin)
		vec__push(out, piece);
}

void readers__refine(struct readers *readers, struct window *window, const struct wait *wait,
		     piece_vec *pieces)
{
	struct shared_lock *lock;
	piece_vec refined = {};

	if (!(wait->traits & READERS_OVERTAKE))
		return;
	lock = map__get(&readers->locks, &wait->lock, sizeof(wait->lock), sizeof(*lock));
	map__move_to_end(&readers->locks, lock);
	vec__for_each(piece, pieces) {
		if (piece->blame != BLAME_HOLDER || !piece->release ||
		    piece->end - piece->begin < SHORTEST_NS) {
			vec__push(&refined, *piece);
			continue;
		}
		learn(lock, window, piece);
		refine(lock, window, *piece, &refined);
	}
	vec__free(pieces);
	*pieces = refined;
	if (map__size(&readers->locks) > MAX_LOCKS)
		map__remove(&readers->locks, map__next(&readers->locks, NULL));
}

void readers__release(struct readers *readers)
{
	map__clear(&readers->locks);
}
