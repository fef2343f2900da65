// SPDX-License-Identifier: GPL-2.0
/* What a thread of a snapshot does, by its state, its system call and that call's file. */
#include "base/text.h"
#include "capture/sched/calls.h"
#include "capture/sched/doing.h"
#include "capture/snapshot/inspector.h"

#include <unistd.h>

/* Only /proc's own link is read: a stat() of the file could hang. */
static enum activity activity_on_file(u32 tid, u32 fd)
{
	char path[64], name[32] = "";

	snprintf(path, sizeof(path), "/proc/%u/fd/%u", tid, fd);
	if (readlink(path, name, sizeof(name) - 1) < 0)
		return ACTIVITY_IDLE;
	if (starts_with(name, "socket:"))
		return ACTIVITY_SOCKET;
	if (starts_with(name, "/dev/pts/") || starts_with(name, "/dev/tty"))
		return ACTIVITY_TERMINAL;
	return starts_with(name, "pipe:") ? ACTIVITY_PIPE : ACTIVITY_IDLE;
}

/* A poll of one file is a wait for that, as when a library puts a time limit on a read. */
static enum activity activity_in_poll(const struct task_record *record)
{
	u32 tid = record->name.tid, nr_files = record->args[1];

	if (nr_files != 1)
		return nr_files ? ACTIVITY_POLL : ACTIVITY_TIMER;
	if (record->flags & TASK_HAS_LOCKED_MEMORY)
		return ACTIVITY_IDLE;
	return activity_on_file(tid, process__read_number(tid, record->args[0], sizeof(int)));
}

static enum activity activity_of(const struct task_record *record)
{
	if (record->state == 'R' || (record->flags & TASK_IS_ON_CPU))
		return ACTIVITY_RUNNING;
	if (record->state == 'T' || record->state == 't')
		return ACTIVITY_STOPPED;
	if (record->state == 'D')
		return record->flags & TASK_AWAITS_IO ? ACTIVITY_DISK : ACTIVITY_KERNEL;
	switch (call__of(record->call)->class) {
	case CALL_IO:
		return activity_on_file(record->name.tid, record->args[0]);
	case CALL_POLL:
		return activity_in_poll(record);
	case CALL_SELECT:
		return (u32)record->args[0] ? ACTIVITY_POLL : ACTIVITY_TIMER;
	case CALL_EPOLL:
		return ACTIVITY_POLL;
	case CALL_TIMER:
		return ACTIVITY_TIMER;
	case CALL_FUTEX:
		return ACTIVITY_FUTEX;
	case CALL_EVENT:
		return ACTIVITY_EVENT;
	default:
		return ACTIVITY_IDLE;
	}
}

void inspector__find_doing(struct inspector *in, struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(in, thread);
	struct evidence evidence = { .activity = activity_of(&details->record),
				     .call = details->record.call,
				     .runs_no_program = !details->record.regs.ip && in->skel };
	struct place *place = &thread->party.place;

	thread->doing = doing__of(&evidence);
	/* Its stack may raise a doubt about a poll or a nap, and may clear any other sleep of one.
	 */
	if (evidence.activity == ACTIVITY_RUNNING ||
	    (thread->doing.is_understood && evidence.activity != ACTIVITY_POLL &&
	     evidence.activity != ACTIVITY_TIMER && !in->wants_all_stacks))
		return;
	if (inspector__unwind(in, thread)) {
		if (!thread->wait.key.type || !place->stack)
			place->stack = details->stack.named.stack ?: details->stack.whole;
		evidence.stack = place->stack;
		evidence.primitive = details->stack.named.kind;
		evidence.hints = details->stack.named.hints;
		evidence.activity =
			doing__activity(evidence.activity, evidence.call, evidence.hints);
		/* The kernel may have told that where the stack could not. */
		if (thread->wait.key.type == lock_kind__type(KIND_PTHREAD_JOIN)) {
			evidence.primitive = PRIMITIVE_JOIN;
			evidence.hints |= HINT_IDLE;
		}
		evidence.own_frame = details->stack.named.own_frame;
		thread->doing = doing__of(&evidence);
	}
	if (!place->call)
		place->call = call__name(evidence.call);
}
