// SPDX-License-Identifier: GPL-2.0
/* The locks of programs that threads sleep on. */
#include "capture/snapshot/inspector.h"
#include "locks/futex/identify.h"
#include "runtime/hints.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

/* A crowd sleeps on one lock, which is read once in a look. */
static u32 read_owner(struct inspector *in, u32 pid, const struct runtime *runtime,
		      const struct futex_wait *wait)
{
	const u64 key[] = { pid, (uintptr_t)runtime, wait->lock, wait->primitive, wait->expected };
	u32 *owner = map__get(&in->owners, key, sizeof(key), sizeof(*owner));

	if (!*owner)
		*owner = runtime->owner(wait);
	return *owner;
}

static u32 holder_of(struct inspector *in, const struct thread_snapshot *thread,
		     const struct runtime *runtime, const struct futex_wait *wait)
{
	u32 own_id =
		runtime && runtime->owner ? read_owner(in, thread->party.pid, runtime, wait) : 0;
	u32 id = own_id ? inspector__our_id(in, thread, own_id) : 0;
	const struct thread_snapshot *holder = snapshot__thread(&in->snapshot, id);

	/* A lock can be shared with another process, but a join is for a thread of this one. */
	if (wait->primitive == PRIMITIVE_JOIN &&
	    (!holder || holder->party.pid != thread->party.pid))
		return 0;
	return id;
}

/*
 * The thread at whose end the kernel wakes that word; or 0. That tells a join without any symbols,
 * and also in glibc from 2.43 on, where the word no longer holds the thread's id.
 */
static u32 thread_ending_at(struct inspector *in, u32 pid, u64 futex)
{
	const u64 key[] = { pid, futex };
	const u32 *tid;

	for (size_t i = map__size(&in->exit_futexes) ? in->all_details.nr : 0;
	     i < in->all_details.nr; i++) {
		const struct task_record *record = &in->all_details.at[i].record;
		const u64 known[] = { record->name.pid, record->exit_futex };
		u32 *only = map__get(&in->exit_futexes, known, sizeof(known), sizeof(*only));

		/* All of musl's threads share one. */
		*only = *only ? MAX_PIDS : record->name.tid;
	}
	tid = map__find(&in->exit_futexes, key, sizeof(key));
	return tid ? *tid % MAX_PIDS : 0;
}

static void find_native_holder(struct inspector *in, struct thread_snapshot *thread,
			       const struct futex_sleep *sleep, struct futex_lock *lock)
{
	const struct task_record *record = &inspector__details(in, thread)->record;
	/* The word, the operation, the value that is expected, and the timeout. */
	const struct futex_wait wait = { .tid = thread->party.tid,
					 .primitive = lock->primitive,
					 .lock = lock->addr,
					 .expected = record->args[2] };
	u32 joined = wait.primitive == PRIMITIVE_JOIN || wait.primitive == PRIMITIVE_FUTEX ?
			     thread_ending_at(in, thread->party.pid, record->args[0]) :
			     0;

	if (joined)
		lock->primitive = PRIMITIVE_JOIN;
	thread->wait.holder = joined ? joined : holder_of(in, thread, lock->runtime, &wait);
	if (sleep->parked.as && (!lock->addr || sleep->stack->site->shares_its_queue))
		thread->wait.flags |= WAIT_HIDES_RELEASE;
	if (record->args[3])
		thread->wait.flags |= WAIT_HAS_TIMEOUT;
	if (record->args[1] & FUTEX_PRIVATE_FLAG)
		thread->wait.flags |= WAIT_IS_PRIVATE;
}

/* One that has been woken is in its wait until it runs, but is no hang. */
static bool is_in_wait(const struct inspector *in, const struct thread_snapshot *thread,
		       const struct task_record *record)
{
	return record->call == SYS_futex && futex_waits(record->args[1] & FUTEX_COMMAND) &&
	       (thread->state == 'S' || (thread->state == 'R' && in->window));
}

/* Makes such a call look like a private futex's, with the same time limit. */
static void read_poll_as_futex(struct inspector *in, struct thread_snapshot *thread)
{
	struct thread_details *details = inspector__details(in, thread);
	struct task_record *record = &details->record;

	if (record->call != SYS_ppoll || thread->state != 'S' ||
	    (!in->window && !inspector__unwind(in, thread)) ||
	    !(details->stack.named.hints & HINT_PARKS_IN_POLL))
		return;
	record->call = SYS_futex;
	record->args[3] = record->args[2];
	record->args[2] = 0;
	record->args[1] = FUTEX_WAIT_PRIVATE;
}

static struct base_sleep base_sleep_of(struct inspector *in, const struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(in, thread);
	bool is_native = details->stack.process && !details->stack.process->vm;

	return (struct base_sleep){ thread->party.pid,
				    thread->party.tid,
				    is_native && thread->state == 'S' ? details->stack.named.stack :
									NULL,
				    details->record.since ?: in->snapshot.time,
				    thread->switches,
				    details->stack.named.path };
}

static bool may_follow(const struct thread_snapshot *thread)
{
	const struct row_key *key = &thread->wait.key;

	return key->source == SOURCE_PTHREAD && thread__is_blocked(thread) &&
	       (key->type == lock_kind__type(KIND_PTHREAD_MUTEX) ||
		key->type == lock_kind__type(KIND_PTHREAD_FUTEX));
}

static void review(struct inspector *in)
{
	struct followers *followers = &in->unwinder->turns.followers;

	vec__for_each(thread, &in->snapshot.threads) {
		const struct base_sleep sleep = base_sleep_of(in, thread);

		if (thread->wait.key.source == SOURCE_PTHREAD &&
		    (thread->wait.flags & WAIT_IS_IDLE) &&
		    !followers__wait_at(followers, sleep.stack))
			followers__see_idler(followers, &sleep);
	}
	vec__for_each(thread, &in->snapshot.threads) {
		const struct base_sleep sleep = base_sleep_of(in, thread);

		if (may_follow(thread))
			followers__see_waiter(followers, &sleep, thread->wait.holder);
	}
	vec__for_each(thread, &in->snapshot.threads) {
		if (may_follow(thread) &&
		    followers__wait_at(followers, base_sleep_of(in, thread).stack)) {
			thread->wait.flags |= WAIT_IS_IDLE;
			thread->wait.holder = 0;
		}
	}
}

static void explain(struct inspector *in, void *data __maybe_unused, struct thread_snapshot *thread)
{
	struct thread_details *details = inspector__details(in, thread);
	const struct task_record *record = &details->record;
	struct futex_sleep sleep = { &details->stack.named, .word = record->args[0] };
	struct row_key *key = &thread->wait.key;
	struct futex_lock lock;

	read_poll_as_futex(in, thread);
	if (!is_in_wait(in, thread, record) || !inspector__unwind(in, thread))
		return;
	sleep.call_type = futex_call_type(record->args[1] & FUTEX_COMMAND, record->args[2],
					  record->args[0] - record->regs.sp);
	if (!(sleep.call_type & CALL_LIKE_MUTEX))
		sleep.parked = sleep.stack->parked;
	if (!vm_waits__explain(in, thread, &sleep, &lock)) {
		lock = futex__identify(&sleep);
		if (!followers__wait_at(&in->unwinder->turns.followers, sleep.stack->stack) &&
		    (!in->window ||
		     !futex__is_idle(&in->unwinder->turns, sleep.stack, lock.primitive)))
			find_native_holder(in, thread, &sleep, &lock);
	}
	key->source = SOURCE_PTHREAD;
	key->type = lock_kind__type(primitive_kinds[lock.primitive]);
	key->runtime = runtime__name(lock.runtime);
	key->lock = key->lock ?: futex__name(&sleep, &lock, details->stack.process);
	key->addr = lock.addr;
	details->traits = lock.traits;
	if (!futex__is_lock(&in->unwinder->turns, &sleep, lock.primitive) ||
	    (in->window && (lock.primitive == PRIMITIVE_UNREAD ||
			    (!sleep.stack->has_caller && !(sleep.call_type & CALL_LIKE_MUTEX)))))
		thread->wait.flags |= WAIT_IS_IDLE;
	details->is_in_doubt = sleep.stack->path &&
			       !turns__are_settled_at(&in->unwinder->turns, sleep.stack->path);
}

static bool take_wake_up(struct inspector *in, const struct thread_details *sleeper,
			 const struct row_key *key, u32 waker, struct named_stack *stack)
{
	if (sleeper->is_in_doubt && stack->has_caller)
		turns__add(&in->unwinder->turns,
			   &(struct wake_up){ sleeper->record.name.tid, waker, key->addr,
					      sleeper->stack.named.path, stack->path });
	return futex__is_release(stack);
}

const struct lock_finder futex_finder = {
	.explain = explain,
	.review = review,
	.take_wake_up = take_wake_up,
};
