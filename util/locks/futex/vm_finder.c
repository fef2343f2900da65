// SPDX-License-Identifier: GPL-2.0
/* The locks of virtual machines that threads sleep on. */
#include "base/intern.h"
#include "base/units.h"
#include "capture/snapshot/inspector.h"
#include "capture/user/machines.h"
#include "locks/futex/identify.h"

/* One look at a monitor is a sleep, and on a busy machine a preemption or two. */
#define SWITCHES_FOR_A_LOOK 3
/* A waiter looks that often, in the end. On a slow machine our own looks are further apart. */
#define BETWEEN_ITS_LOOKS_NS NSEC_PER_SEC

/* A thread's wait at the last look. */
struct span {
	u64 lock, turn, switches, time, since;
	u32 holder;
};

struct vm *inspector__vm(struct inspector *in, struct process *process)
{
	struct vm *vm = machines__meet(in->unwinder, process);

	/* Looks come too often for this, and list the threads when they miss one. */
	if (!vm || in->window)
		return vm;
	if (vm->listed_at < in->snapshot.time) {
		vm__make_room(vm);
		vm__list_threads(vm);
	}
	if (vm__note(vm))
		snapshot__note(&in->snapshot, vm__note(vm));
	return vm;
}

static u32 find_holder(struct inspector *in, struct vm *vm, struct thread_snapshot *thread,
		       const struct vm_wait *wait, u64 lock)
{
	const struct vm_ops *ops = vm->runtime->vm;
	const u64 key[] = { thread->party.pid, lock };
	struct found_owner *owner = map__get(&in->owners, key, sizeof(key), sizeof(*owner));

	if (!owner->own_id && wait->owner)
		owner->own_id =
			in->window ? machines__owner(in->unwinder, thread->party.pid, wait->owner) :
				     vm__owner(vm, wait->owner);
	else if (!owner->own_id && ops->search_owner && !is_parked_for_turn(wait->as) &&
		 !in->window)
		*owner = ops->search_owner(
			vm, vm__sleeper(vm, inspector__details(in, thread)->record.own_id), lock);
	thread->wait.inferred = owner->evidence;
	return owner->own_id ? inspector__our_id(in, thread, owner->own_id) : 0;
}

/*
 * Such a waiter wakes by itself, so its switches do not show that it has got anywhere. It is in the
 * same wait if the GIL has not changed hands, or if it has looked at its monitor no more than is
 * due.
 */
static void join_sleeps(struct inspector *in, struct vm *vm, struct thread_snapshot *thread,
			const struct futex_lock *lock)
{
	struct span *last = map__get(&in->spans, &thread->party.tid, sizeof(u32), sizeof(*last));
	struct snapshot_wait *wait = &thread->wait;
	bool is_gil = primitive__is_turn(lock->primitive);
	struct span now = { lock->addr,	       is_gil ? vm->runtime->vm->turn(vm) : 0,
			    thread->switches,  in->snapshot.time,
			    in->snapshot.time, wait->holder };
	u64 nr_looks = 1 + (now.time - last->time) / BETWEEN_ITS_LOOKS_NS;

	if (last->lock == now.lock && last->holder == now.holder && last->turn == now.turn &&
	    (is_gil || now.switches - last->switches <= nr_looks * SWITCHES_FOR_A_LOOK))
		now.since = last->since;
	*last = now;
	wait->since = now.since;
	wait->flags |= WAIT_SPANS_SLEEPS;
}

/* Its timer has made it runnable, but it has had no CPU yet. */
static bool has_not_run(struct inspector *in, const struct thread_snapshot *thread,
			const struct span *span)
{
	return thread->state == 'R' && thread->switches == span->switches &&
	       !(inspector__details(in, thread)->record.flags & TASK_IS_ON_CPU);
}

bool vm_waits__recall(struct inspector *in, struct thread_snapshot *thread,
		      const struct thread_snapshot *before)
{
	const struct span *span = map__find(&in->spans, &thread->party.tid, sizeof(u32));
	struct vm *vm = vms__of_pid(&in->unwinder->vms, thread->party.pid);

	if (!span || !before || !(before->wait.flags & WAIT_SPANS_SLEEPS) || !vm__can_be_read(vm))
		return false;
	if (vm->runtime->vm->turn ? vm->runtime->vm->turn(vm) != span->turn :
				    !has_not_run(in, thread, span))
		return false;
	thread->wait = before->wait;
	thread->party.place = before->party.place;
	return true;
}

static void find_pool(struct inspector *in, struct vm *vm, struct thread_snapshot *thread,
		      struct futex_lock *lock)
{
	struct thread_details *details = inspector__details(in, thread);
	const struct pool_use *use = details->stack.named.pool;
	const struct task_record *record = &details->record;
	const struct vm_ops *ops = vm->runtime->vm;

	if (!pool_use__is_suspect(use, use->want) && lock->primitive != PRIMITIVE_POOL)
		return;
	if (use->sleeps_alone && ops->find_condition && (!ops->parks_elsewhere || !lock->addr))
		lock->addr = ops->find_condition(vm, vm__sleeper(vm, record->own_id));
	details->pool_wait =
		(struct pool_wait){ use->want, lock->addr,
				    .is_shared = !(record->args[1] & FUTEX_PRIVATE_FLAG) };
	if (details->pool_wait.is_shared)
		thread->wait.flags &= ~WAIT_IS_PRIVATE;
	/* That is only the waiter's own. */
	if (use->want == WANTS_RESULT || use->is_in_lender)
		lock->addr = 0;
}

static void find_class(struct inspector *in, struct vm *vm, struct thread_snapshot *thread,
		       struct futex_lock *lock)
{
	const struct task_record *record = &inspector__details(in, thread)->record;
	struct class_init class;

	if (!vm->runtime->vm->find_class_init(vm, vm__sleeper(vm, record->own_id), record->regs.sp,
					      &class))
		return;
	lock->addr = class.addr;
	thread->wait.key.lock = class.name;
	thread->wait.holder = inspector__our_id(in, thread, class.initialiser);
}

bool vm_waits__explain(struct inspector *in, struct thread_snapshot *thread,
		       struct futex_sleep *sleep, struct futex_lock *lock)
{
	const struct thread_details *details = inspector__details(in, thread);
	const struct task_record *record = &details->record;
	struct vm *vm = inspector__vm(in, details->stack.process);
	const struct runtime *runtime = sleep->stack->runtime;
	struct snapshot_wait *out = &thread->wait;
	struct vm_wait wait;

	if (!runtime || !runtime->vm || !vm__can_be_read(vm))
		return false;
	wait = vm__read_wait(vm, record->own_id, sleep->word, sleep->call_type, record->regs.sp);
	sleep->parked = (struct parked){ wait.lock, wait.lock, wait.as };
	*lock = futex__identify(sleep);
	if (parked_has_class(wait.as))
		out->key.lock = vm__name_by_class(vm, lock->addr);
	if (in->window && (out->key.lock || !wait.as))
		out->key.lock = vm__class_at(vm, sleep->stack->stack, out->key.lock);
	out->flags = WAIT_IS_PRIVATE | (wait.is_aside ? WAIT_HIDES_RELEASE : 0);
	if (sleep->stack->pool && primitive__may_be_pool(lock->primitive))
		find_pool(in, vm, thread, lock);
	else if (lock->primitive == PRIMITIVE_CLASS_INIT)
		find_class(in, vm, thread, lock);
	else if (lock->addr && !lock_kind__is_idle(primitive_kinds[lock->primitive]))
		out->holder = find_holder(in, vm, thread, &wait, lock->addr);
	if (!record->args[3])
		return true;
	if (!parked_spans_sleeps(wait.as))
		out->flags |= WAIT_HAS_TIMEOUT;
	else if (!in->is_for_trace) /* whose own probes see the next sleep */
		join_sleeps(in, vm, thread, lock);
	return true;
}
