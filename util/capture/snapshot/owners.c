// SPDX-License-Identifier: GPL-2.0
/*
 * Infers who holds a lock that names no owner.
 *
 * A holder is inside a critical section: one of its frames lies between a call that takes a lock of
 * this kind and one that lets go (runtime/sections.h). That alone would blame a thread in the same
 * function with another lock. So the code must name this lock, or the frame must have a pointer to
 * it, or to the object that a waiter reaches it by.
 *
 * A waiter may hold the lock too, as a reader that asks again or a signal handler does. Waiters
 * pass that pointer on in any case, so they count only if no other thread does.
 *
 * A holder is given only if there is just one such thread, or if they can all be readers. Else they
 * are listed, those with the better evidence first.
 *
 * Limits:
 * - A holder that is running is not found, because only a sleeper's stack stands still.
 * - The evidence is in the machine code of one function. So it fails for a function with no symbol,
 *   and where one function locks and another unlocks.
 */
#include "base/intern.h"
#include "base/units.h"
#include "capture/snapshot/frames.h"
#include "capture/snapshot/inspector.h"
#include "runtime/sections.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_AGE_NS (50 * NSEC_PER_MSEC)
#define MAX_LOCKS 32
#define MAX_EXAMINED 2048
#define LARGEST_OBJECT 4096
#define GO_RWMUTEX_BYTES 24

#define ONLY_ONE "it is the only one that is inside a function which takes this lock: %s"
#define ONE_OF_READERS "it is one of %zu that are inside a function which takes this lock: %s"
#define AGAIN "it has taken this lock in %s, and now asks for it a second time"
#define READS_AGAIN \
	"it has the read lock from %s, and asks for it a second time, behind a writer that waits for it"
#define WRITER_IS_NEXT "no reader gets in while this writer waits"
#define IN_HANDLER "it is in the signal handler %s, which interrupted %s in %s with this lock taken"

struct candidate {
	struct thread_snapshot *thread;
	const char *function;
	enum section section;
};

struct search {
	struct inspector *in;
	const struct thread_snapshot *waiter; /* any of them */
	struct sought_lock lock;
	u64_vec objects;     /* that the lock lies in */
	struct map sections; /* by return address */
	struct map innocent; /* the stacks with no frame in any section */
	VEC(struct candidate) others, waiters;
	size_t nr_examined;
};

static bool is_rwlock(const struct row_key *key)
{
	return key->type == lock_kind__type(KIND_PTHREAD_RWLOCK_READ) ||
	       key->type == lock_kind__type(KIND_PTHREAD_RWLOCK_WRITE);
}

static bool lacks_holder(const struct inspector *in, const struct thread_snapshot *thread)
{
	const struct snapshot_wait *wait = &thread->wait;

	return thread->is_wanted && thread__is_blocked(thread) && !wait->holder && wait->key.addr &&
	       wait->key.source == SOURCE_PTHREAD &&
	       wait->since + LEAST_AGE_NS <= in->snapshot.time &&
	       (is_rwlock(&wait->key) || wait->key.type == lock_kind__type(KIND_PTHREAD_MUTEX) ||
		wait->key.type == lock_kind__type(KIND_PTHREAD_ONCE));
}

static bool waits_for_lock(const struct search *s, const struct thread_snapshot *thread)
{
	return thread->party.pid == s->waiter->party.pid && thread__is_blocked(thread) &&
	       thread->wait.key.source == SOURCE_PTHREAD && thread->wait.key.addr == s->lock.addr;
}

static struct live_stack stack_of(const struct search *s, const struct thread_snapshot *thread)
{
	return live_stack__read(s->lock.process, s->lock.namer,
				&inspector__details(s->in, thread)->record);
}

static const struct live_frame *own_frame_of(const struct live_stack *stack)
{
	vec__for_each(frame, &stack->frames) {
		if (!runtime__is_internal(frame->code))
			return frame;
	}
	return NULL;
}

static void find_objects(struct search *s)
{
	struct live_stack stack = stack_of(s, s->waiter);
	const struct live_frame *taker = own_frame_of(&stack);
	u64_vec values = {};

	if (taker)
		live_stack__pointers(&stack, taker, &values);
	vec__for_each(value, &values) {
		if (s->lock.addr - *value < LARGEST_OBJECT)
			vec__push(&s->objects, *value);
	}
	vec__free(&values);
	vec__free(&stack.frames);
}

static bool points_to_lock(const struct search *s, const struct live_stack *stack,
			   const struct live_frame *frame)
{
	bool is_found = false;
	u64_vec values = {};

	live_stack__pointers(stack, frame, &values);
	live_stack__locals(stack, frame, &values);
	vec__for_each(value, &values)
		is_found |=
			*value - s->lock.addr < s->lock.size || u64_vec__has(&s->objects, *value);
	vec__free(&values);
	return is_found;
}

static enum section section_of(struct search *s, const struct live_frame *frame)
{
	enum section *section = map__find(&s->sections, &frame->ip, sizeof(frame->ip));

	if (!section) {
		section = map__add(&s->sections, &frame->ip, sizeof(frame->ip), sizeof(*section));
		if (!runtime__is_internal(frame->code))
			*section = section__at(&s->lock, frame->ip);
	}
	return *section;
}

/* It has let go of its mutex for the time of that wait. */
static bool awaits_condition(const struct thread_snapshot *thread)
{
	return thread->wait.key.type == lock_kind__type(KIND_PTHREAD_CONDVAR) ||
	       strstr(thread->party.place.call ?: "", "Cond");
}

static void examine(struct search *s, struct thread_snapshot *thread)
{
	const struct thread_details *details = is_goroutine(thread->party.tid) ?
						       inspector__details(s->in, thread) :
						       inspector__unwind(s->in, thread);
	const struct stack *place = details ? details->stack.named.stack : NULL;
	struct candidate found = { .thread = thread };
	bool has_section = false;
	struct live_stack stack;

	if (!place || map__find(&s->innocent, &place, sizeof(u64)) ||
	    (s->lock.kind == KIND_PTHREAD_MUTEX && awaits_condition(thread)) ||
	    s->nr_examined++ >= MAX_EXAMINED)
		return;
	stack = stack_of(s, thread);
	vec__for_each(frame, &stack.frames) {
		enum section section = section_of(s, frame);

		has_section |= section;
		if (section > found.section &&
		    (section == IN_SECTION_OF_LOCK || points_to_lock(s, &stack, frame)))
			found = (struct candidate){ thread, frame->code->function, section };
	}
	vec__free(&stack.frames);
	if (!has_section)
		map__add(&s->innocent, &place, sizeof(u64), 0);
	if (found.section && waits_for_lock(s, thread))
		vec__push(&s->waiters, found);
	else if (found.section)
		vec__push(&s->others, found);
}

/* The C library takes one lock for all functions of each of these. */
static bool share_a_lock(const struct user_frame *a, const struct user_frame *b)
{
	static const char *const families[] = { "*@(alloc|free|memalign|mallinfo|malloc_)*",
						"*@(time|time_r|tzset|syslog*|tz_convert)" };
	const char *first = a->function ?: a->entry_point, *second = b->function ?: b->entry_point;

	if (a->file != b->file || !runtime__is_libc(a->file))
		return false;
	for (size_t i = 0; first && second && i < ARRAY_SIZE(families); i++) {
		if (!fnmatch(families[i], first, FNM_EXTMATCH) &&
		    !fnmatch(families[i], second, FNM_EXTMATCH))
			return true;
	}
	return a->function_start && a->function_start == b->function_start;
}

static const char *plain_name(const struct live_frame *frame)
{
	const char *name = frame->code->function ?: frame->code->frame.name;

	/* The first of glibc's names for it is one that nobody uses. */
	return strcmp(name, "cfree") ? name : "free";
}

/* The evidence that a handler waits for what the code that it interrupted has; or NULL. */
static const char *find_interrupted(const struct live_stack *stack)
{
	const struct live_frame *taker = own_frame_of(stack), *signal = taker, *caller;
	const struct live_frame *end = stack->frames.at + stack->frames.nr;

	while (signal && signal < end && !(signal->code->rule.flags & RULE_SIGNAL))
		signal++;
	if (!taker || taker == stack->frames.at || signal == end)
		return NULL;
	for (caller = signal + 1; caller < end && caller->code->file == taker[-1].code->file;)
		caller++;
	/* One that was itself waiting for the lock did not have it. */
	if (caller == signal + 1 || caller >= end || strstr(plain_name(signal + 1), "lock_wait") ||
	    !share_a_lock(taker[-1].code, caller[-1].code))
		return NULL;
	return internf(IN_HANDLER, plain_name(signal - 1), plain_name(caller - 1),
		       plain_name(caller));
}

static void set_holder(struct search *s, const struct thread_snapshot *holder, const char *evidence)
{
	vec__for_each(thread, &s->in->snapshot.threads) {
		if (waits_for_lock(s, thread) && !thread->wait.holder) {
			thread->wait.holder = holder->party.tid;
			thread->wait.inferred = evidence;
		}
	}
}

static bool blame_handler(struct search *s)
{
	const char *evidence = NULL;
	size_t nr = 0;

	vec__for_each(thread, &s->in->snapshot.threads) {
		struct live_stack stack;

		if (evidence || is_goroutine(thread->party.tid) || !waits_for_lock(s, thread) ||
		    !thread->wait.key.lock || nr++ >= MAX_EXAMINED)
			continue;
		stack = stack_of(s, thread);
		evidence = find_interrupted(&stack);
		vec__free(&stack.frames);
		if (evidence)
			set_holder(s, thread, evidence);
	}
	return evidence;
}

static struct thread_snapshot *first_writer(const struct search *s)
{
	struct thread_snapshot *first = NULL;

	vec__for_each(thread, &s->in->snapshot.threads) {
		if (waits_for_lock(s, thread) &&
		    thread->wait.key.type == lock_kind__type(KIND_PTHREAD_RWLOCK_WRITE) &&
		    (!first || thread->wait.since < first->wait.since))
			first = thread;
	}
	return first;
}

static void blame_waiter(struct search *s, const struct candidate *holder)
{
	struct thread_snapshot *writer = is_rwlock(&s->waiter->wait.key) ? first_writer(s) : NULL;

	if (!writer || holder->thread->wait.key.type != lock_kind__type(KIND_PTHREAD_RWLOCK_READ)) {
		set_holder(s, holder->thread, internf(AGAIN, holder->function));
		return;
	}
	writer->wait.holder = holder->thread->party.tid;
	writer->wait.inferred = internf(READS_AGAIN, holder->function);
	set_holder(s, writer, intern(WRITER_IS_NEXT));
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return CMP(b->section, a->section) ?: CMP(a->thread->wait.since, b->thread->wait.since);
}

static void conclude(struct search *s)
{
	bool may_be_readers = s->lock.kind == KIND_PTHREAD_RWLOCK_WRITE;
	struct blockers *list;

	vec__sort(&s->others, compare_candidates);
	vec__sort(&s->waiters, compare_candidates);
	if (s->others.nr > 1 && may_be_readers) {
		set_holder(s, s->others.at->thread,
			   internf(ONE_OF_READERS, s->others.nr, s->others.at->function));
		return;
	}
	/* One that was not examined may be the holder. */
	if (s->others.nr == 1 && s->nr_examined <= MAX_EXAMINED) {
		set_holder(s, s->others.at->thread, internf(ONLY_ONE, s->others.at->function));
		return;
	}
	if (!s->others.nr && s->waiters.nr && s->nr_examined <= MAX_EXAMINED &&
	    (s->waiters.nr == 1 || may_be_readers)) {
		blame_waiter(s, s->waiters.at);
		return;
	}
	if (!s->others.nr && !s->waiters.nr)
		return;
	list = snapshot__add_blockers(&s->in->snapshot, s->waiter->party.tid);
	list->ids.nr = 0;
	vec__for_each(other, &s->others)
		vec__push(&list->ids, other->thread->party.tid);
	vec__for_each(waiter, &s->waiters)
		vec__push(&list->ids, waiter->thread->party.tid);
}

static void infer(struct inspector *in, struct thread_snapshot *waiter)
{
	const struct row_key *key = &waiter->wait.key;
	bool is_go = is_goroutine(waiter->party.tid);
	struct search s = { in, waiter,
			    .lock = { inspector__details(in, waiter)->stack.process,
				      &in->unwinder->namer, KIND_PTHREAD_MUTEX, key->addr, 1 } };

	if (key->type == lock_kind__type(KIND_PTHREAD_ONCE))
		s.lock.kind = KIND_PTHREAD_ONCE;
	if (is_rwlock(key)) {
		s.lock.kind = KIND_PTHREAD_RWLOCK_WRITE;
		s.lock.size = is_go ? GO_RWMUTEX_BYTES : 1;
	}
	if (!s.lock.process || blame_handler(&s))
		return;
	find_objects(&s);
	vec__for_each(thread, &in->snapshot.threads) {
		if (thread->party.pid == waiter->party.pid &&
		    is_goroutine(thread->party.tid) == is_go && !is_client(thread->party.tid))
			examine(&s, thread);
	}
	conclude(&s);
	vec__free(&s.objects);
	vec__free(&s.others);
	vec__free(&s.waiters);
	map__clear(&s.sections);
	map__clear(&s.innocent);
}

/* A holder that waits for its interpreter's lock wakes now and then, and has no stack just then. */
static void keep_holder(struct inspector *in, struct thread_snapshot *thread,
			const struct snapshot *last)
{
	const struct thread_snapshot *before = snapshot__thread(last, thread->party.tid);
	const struct thread_snapshot *holder =
		before ? snapshot__thread(&in->snapshot, before->wait.holder) : NULL;

	if (thread->wait.holder || !thread->is_steady || !holder || holder->state != 'R' ||
	    !before->wait.inferred)
		return;
	thread->wait.holder = before->wait.holder;
	thread->wait.inferred = before->wait.inferred;
}

void inspector__infer_holders(struct inspector *in, const struct snapshot *last)
{
	vec__for_each(thread, &in->snapshot.threads) {
		const u64 lock[] = { thread->party.pid, thread->wait.key.addr };

		if (!lacks_holder(in, thread))
			continue;
		if (map__size(&in->examined_locks) < MAX_LOCKS &&
		    !map__find(&in->examined_locks, lock, sizeof(lock))) {
			map__add(&in->examined_locks, lock, sizeof(lock), 0);
			infer(in, thread);
		}
		keep_holder(in, thread, last);
	}
}
