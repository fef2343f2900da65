// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the lock events of a kernel with CONFIG_LOCK_STAT into waits and holds.
 *
 * lockdep reports an attempt before it is made, and takes back one that fails with a release. A
 * try-lock is reported only once it has succeeded, and mere annotations, such as RCU's read side,
 * are never "acquired". So a thread has an entry for each attempt, from acquire to release:
 *
 *   acquire  contended ---wait--- acquired ---hold--- release
 *   acquire  contended ---failed wait--- release
 *   acquire (try or read) ---hold--- release
 *   acquire  release                                         nothing
 *
 * Readers nest, so an event belongs to the thread's newest entry for its lock.
 */
#include "input/perfdata/pairing.h"

static struct begun_wait *newest_entry(struct recorded_thread *thread, u64 lock)
{
	for (size_t i = thread->waits.nr; i--;) {
		if (thread->waits.at[i].lock == lock)
			return &thread->waits.at[i];
	}
	return NULL;
}

static void attempt(struct pairing *p, const struct queued_event *event,
		    struct recorded_thread *thread, struct begun_wait *earlier)
{
	const struct begun_wait entry = {
		.lock = event->lock,
		.name = event->lock_name,
		.begin = event->time,
		.cgroup = event->cgroup,
		.stack = (void *)event->detail,
		.is_target = pairing__is_target(p, event, thread),
		.state = event->value & (LOCKDEP_TRY | LOCKDEP_READ) ? LOCK_HELD : LOCK_WANTED,
	};

	/* No thread asks to own a lock that it has, so we missed the release. */
	if (earlier && entry.state == LOCK_WANTED)
		pairing__drop(p, thread, earlier);
	if (thread->waits.nr == MAX_OPEN_WAITS)
		pairing__drop(p, thread, thread->waits.at);
	vec__push(&thread->waits, entry);
}

static void enter(struct begun_wait *entry, enum lock_state state, u64 time)
{
	entry->state = state;
	entry->begin = time;
}

void lockdep__add(struct pairing *p, const struct queued_event *event,
		  struct recorded_thread *thread)
{
	struct begun_wait *entry = newest_entry(thread, event->lock);
	enum tracepoint kind = event->type->format.kind;

	if (kind == TP_ACQUIRE) {
		attempt(p, event, thread, entry);
	} else if (!entry) {
		p->no_begin += kind == TP_CONTENDED && thread->is_target;
		p->profile.unmatched += kind == TP_RELEASE && thread->is_target;
	} else if (kind == TP_CONTENDED && entry->state != LOCK_CONTENDED) {
		enter(entry, LOCK_CONTENDED, event->time);
	} else if (kind == TP_ACQUIRED) {
		if (entry->state == LOCK_CONTENDED)
			pairing__count(p, thread, entry, event->time, OUTCOME_ACQUIRED);
		enter(entry, LOCK_HELD, event->time);
	} else if (kind == TP_RELEASE) {
		pairing__count(p, thread, entry, event->time,
			       entry->state == LOCK_HELD ? OUTCOME_ACQUIRED : OUTCOME_FAILED);
		pairing__remove(thread, entry);
	}
}
