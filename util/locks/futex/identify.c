// SPDX-License-Identifier: GPL-2.0
#include "locks/futex/identify.h"
#include "base/intern.h"
#include "locks/futex/parked.h"

static size_t find_caller(const struct user_frame *const *frames, size_t nr, int *kind)
{
	enum primitive primitive;
	size_t caller = runtime__find_futex_caller(frames, nr, &primitive);

	*kind = primitive;
	return caller;
}

/* A language's own conditions and parkers are what its file says they are. */
static bool may_have_turns(const struct named_stack *named)
{
	enum lock_kind kind = primitive_kinds[named->kind];

	if (kind == KIND_PTHREAD_FUTEX)
		return true;
	return (kind == KIND_PTHREAD_CONDVAR || kind == KIND_PTHREAD_SEMAPHORE) &&
	       named->runtime->libc_files;
}

static void judge(const struct called_stack *s, struct named_stack *named)
{
	runtime_locking_code.judge(s, named);
	named->runtime = runtime__of_stack(s->frames, s->nr);
	named->site = parking__site(s->frames, s->nr);
	named->word_offset = runtime__word_offset(s->process, s->frames, s->ips, s->nr);
	named->lock_name = named->kind == PRIMITIVE_POOL ?
				   named->pool->name :
				   runtime__lock_in_frames(s->frames, s->nr);
	named->retaken_kind = runtime__retaken_in_vm(s->frames, s->nr, &named->retaken_name);
	named->only_wakes = runtime__only_wakes(s->frames, s->nr);
	named->passes_two =
		named->kind == PRIMITIVE_FUTEX && home_made__passes_two(s->process, s->ips, s->nr);
	named->is_latch = home_made__is_latch(s->frames, s->nr);
	named->idleness = home_made__judge(s->frames, s->nr, s->caller);
	if (named->idleness == IDLENESS_OF_TYPE && !named->site && may_have_turns(named))
		named->path = turns__path(s->frames, s->nr, s->caller);
}

const struct locking_code futex_locking_code = { find_caller, runtime__is_locking, judge };

/* An owner comes with a fact only if the machine has named one. */
static u32 traits_in_vm(enum primitive primitive, enum parked_as as)
{
	u32 common = IS_PRIVATE | (as ? NAMES_OWNER : 0);

	if (as == PARKED_FOR_MUTEX || primitive__is_turn(primitive) ||
	    primitive == PRIMITIVE_MONITOR)
		return common | PASSES_TO_WOKEN | HIDES_RELEASES | CHANGES_UNSEEN;
	switch (primitive) {
	case PRIMITIVE_MUTEX:
	case PRIMITIVE_INNER_MUTEX:
		return common | PASSES_TO_WOKEN;
	case PRIMITIVE_READ_LOCK:
	case PRIMITIVE_WRITE_LOCK:
		return common;
	case PRIMITIVE_POOL:
	case PRIMITIVE_CLASS_INIT:
		return HAS_SEEN_HOLDERS;
	default:
		return 0;
	}
}

static u32 native_traits(enum primitive primitive, const struct runtime *runtime)
{
	u32 owner = runtime && runtime->names_owner ? NAMES_OWNER : 0;

	switch (primitive) {
	case PRIMITIVE_MUTEX:
		return IS_PRIVATE | owner | PASSES_TO_WOKEN;
	case PRIMITIVE_INNER_MUTEX:
	case PRIMITIVE_STREAM_LOCK:
		return IS_PRIVATE | PASSES_TO_WOKEN;
	case PRIMITIVE_READ_LOCK:
		return IS_PRIVATE | owner;
	case PRIMITIVE_WRITE_LOCK:
		return IS_PRIVATE | owner |
		       (runtime && runtime->writers_go_first ? 0 : READERS_OVERTAKE);
	default:
		return 0;
	}
}

static bool retakes_mutex(const struct futex_sleep *sleep)
{
	return sleep->stack->retaken_kind != PRIMITIVE_FUTEX && futex_is_mutex(sleep->call_type);
}

enum primitive futex__settle_in_vm(const struct futex_sleep *sleep, u64 *addr)
{
	const struct named_stack *stack = sleep->stack;

	return vm__settle(stack->runtime, retakes_mutex(sleep) ? stack->retaken_kind : stack->kind,
			  sleep->parked.as, sleep->parked.object, addr);
}

struct futex_lock futex__identify(const struct futex_sleep *sleep)
{
	const struct named_stack *stack = sleep->stack;
	struct futex_lock lock = { .runtime = stack->runtime, .addr = sleep->word };
	const struct parked parked = sleep->parked;

	if (is_parked_in_vm(parked.as) || (stack->runtime && stack->runtime->vm)) {
		lock.primitive = futex__settle_in_vm(sleep, &lock.addr);
		if (lock.primitive == PRIMITIVE_POOL &&
		    (stack->pool->is_in_lender || (!parked.as && stack->pool->sleeps_alone)))
			lock.addr = 0;
		lock.traits = traits_in_vm(lock.primitive, parked.as);
		lock.runtime = runtime__that_has(lock.primitive) ?: lock.runtime;
	} else if (parked.as) {
		lock = (struct futex_lock){ parking__primitive(stack->site, parked.as),
					    parking__runtime(stack->site), parked.object,
					    parked__traits(stack->site, parked.as) };
	} else {
		lock.primitive =
			runtime__settle(stack->runtime, stack->kind, sleep->call_type, &lock.addr);
		lock.addr =
			runtime__condvar_address(lock.addr, sleep->call_type, stack->word_offset);
		if (stack->is_latch)
			lock.addr -= lock.addr % sizeof(u64);
		lock.traits = native_traits(lock.primitive, stack->runtime);
	}
	return lock;
}

const char *futex__name(const struct futex_sleep *sleep, const struct futex_lock *lock,
			struct process *process)
{
	if (primitive__is_turn(lock->primitive))
		return intern(lock->runtime->vm->turn_name);
	return (retakes_mutex(sleep) ? sleep->stack->retaken_name : sleep->stack->lock_name) ?:
		       runtime__name_lock(lock->runtime, lock->primitive, process, lock->addr);
}

bool futex__is_idle(const struct turns *turns, const struct named_stack *stack,
		    enum primitive primitive)
{
	if (stack->idleness != IDLENESS_OF_TYPE)
		return stack->idleness != IDLENESS_BUSY;
	if (followers__wait_at(&turns->followers, stack->stack))
		return true;
	return lock_kind__is_idle(primitive_kinds[primitive]) &&
	       !turns__are_taken_at(turns, stack->path);
}

bool futex__is_lock(const struct turns *turns, const struct futex_sleep *sleep,
		    enum primitive primitive)
{
	const struct named_stack *stack = sleep->stack;

	if (primitive == PRIMITIVE_FUTEX && stack->idleness == IDLENESS_OF_TYPE &&
	    !followers__wait_at(&turns->followers, stack->stack))
		return home_made__is_mutex(sleep->call_type,
					   stack->has_caller ?
						   stack->passes_two :
						   !(sleep->call_type & CALL_ON_STACK)) ||
		       turns__are_taken_at(turns, stack->path);
	return !futex__is_idle(turns, stack, primitive);
}

bool futex__is_release(const struct named_stack *stack)
{
	enum lock_kind kind = primitive_kinds[stack->kind];

	if (stack->only_wakes || (stack->site && stack->site->only_wakes))
		return false;
	return kind != KIND_PTHREAD_RWLOCK_READ && kind != KIND_PTHREAD_RWLOCK_WRITE;
}
