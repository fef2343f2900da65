// SPDX-License-Identifier: GPL-2.0
/* The locks of programs that threads sleep on. */
#include "capture/snapshot/inspector.h"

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

/* Sets the wait's primitive and lock, and returns whose they are. */
static const struct runtime *find_lock(const struct thread_details *details, u32 call_type,
				       struct futex_wait *wait, u16 *flags)
{
	if (details->parked.as && !(call_type & CALL_LIKE_MUTEX)) {
		wait->primitive = parking__primitive(details->read.site, details->parked.as);
		wait->lock = details->parked.object;
		if (!wait->lock || details->read.site->shares_its_queue)
			*flags |= WAIT_HIDES_RELEASE;
		return parking__runtime(details->read.site);
	}
	wait->primitive = runtime__settle(details->read.runtime, details->read.primitive, call_type,
					  &wait->lock);
	wait->lock = runtime__condvar_address(wait->lock, call_type, details->read.word_offset);
	return details->read.runtime;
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

static void explain_native(struct inspector *in, struct thread_snapshot *thread,
			   const struct thread_details *details, u32 call_type)
{
	const struct task_record *record = &details->record;
	/* The word, the operation, the value that is expected, and the timeout. */
	struct futex_wait wait = { .tid = thread->party.tid,
				   .lock = record->args[0],
				   .expected = record->args[2] };
	const struct runtime *runtime = find_lock(details, call_type, &wait, &thread->wait.flags);
	u32 joined = wait.primitive == PRIMITIVE_JOIN || wait.primitive == PRIMITIVE_FUTEX ?
			     thread_ending_at(in, thread->party.pid, record->args[0]) :
			     0;

	if (joined)
		wait.primitive = PRIMITIVE_JOIN;
	thread->wait.key =
		(struct row_key){ .source = SOURCE_PTHREAD,
				  .type = lock_kind__type(primitive_kinds[wait.primitive]),
				  .runtime = runtime__name(runtime),
				  .lock = runtime__name_lock(runtime, wait.primitive,
							     details->process, wait.lock),
				  .addr = wait.lock };
	thread->wait.holder = joined ? joined : holder_of(in, thread, runtime, &wait);
	if (record->args[3])
		thread->wait.flags |= WAIT_HAS_TIMEOUT;
	if (record->args[1] & FUTEX_PRIVATE_FLAG)
		thread->wait.flags |= WAIT_IS_PRIVATE;
}

static bool is_idle_type(const char *type)
{
	for (size_t i = 0; i < NR_PRIMITIVES; i++) {
		if (!strcmp(type, lock_kinds[primitive_kinds[i]].name))
			return lock_kind__is_idle(primitive_kinds[i]);
	}
	return false;
}

static void explain(struct inspector *in, void *data __maybe_unused, struct thread_snapshot *thread)
{
	const struct task_record *record = &inspector__details(in, thread)->record;
	u32 command = record->args[1] & FUTEX_COMMAND;
	u32 call_type = futex_call_type(command, record->args[2]);
	const struct thread_details *details;

	if (record->call != SYS_futex || thread->state != 'S' || !futex_waits(command))
		return;
	details = inspector__unwind(in, thread);
	if (!details)
		return;
	if (!vm_waits__explain(in, thread, call_type))
		explain_native(in, thread, details, call_type);
	if (details->read.idleness == IDLENESS_BUSY)
		return;
	if (details->read.idleness != IDLENESS_OF_TYPE || is_idle_type(thread->wait.key.type) ||
	    (thread->wait.key.type == lock_kind__type(KIND_PTHREAD_FUTEX) &&
	     !home_made__is_mutex(call_type, details->read.passes_two)))
		thread->wait.flags |= WAIT_IS_IDLE;
}

const struct lock_finder futex_finder = { .explain = explain };
