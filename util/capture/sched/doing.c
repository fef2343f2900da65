// SPDX-License-Identifier: GPL-2.0
#include "capture/sched/doing.h"
#include "base/intern.h"
#include "base/units.h"
#include "capture/families.h"
#include "capture/sched/calls.h"
#include "runtime/go/go.h"

#include <sys/syscall.h>

#define LONGEST_NAP_NS (12 * NSEC_PER_MSEC)

static bool is_understood(const struct evidence *e)
{
	bool awaits_work = (e->hints & HINT_IDLE) || call__of(e->call)->is_idle;

	switch (e->activity) {
	case ACTIVITY_RUNNING:
		return !(e->hints & HINT_SPINS);
	case ACTIVITY_TIMER:
		return awaits_work || !(e->hints & (HINT_SPINS | HINT_MAY_RETRY));
	case ACTIVITY_POLL:
		if (e->polls_one_file)
			return awaits_work;
		return !(e->hints & HINT_EVENT_LOOP) && families__awaited(e->stack) != AWAITS_LOCK;
	case ACTIVITY_SOCKET:
		/* The other end may be a database, in which the request waits for a lock. */
		return awaits_work || families__awaited(e->stack) == AWAITS_CLIENT;
	case ACTIVITY_FUTEX:
		if (e->primitive == PRIMITIVE_SLEEP)
			return awaits_work || !(e->hints & HINT_MAY_RETRY);
		return awaits_work;
	case ACTIVITY_KERNEL:
	case ACTIVITY_EVENT:
		return awaits_work;
	case ACTIVITY_IDLE:
		return awaits_work || e->runs_no_program;
	default:
		return true;
	}
}

static bool spins(const struct evidence *e)
{
	if (!(e->hints & HINT_RETRIES) || (e->hints & HINT_IDLE))
		return false;
	if (e->activity == ACTIVITY_RUNNING)
		return e->hints & HINT_SPINS;
	return e->has_ended && e->slept_ns <= LONGEST_NAP_NS &&
	       (e->activity == ACTIVITY_TIMER || e->primitive == PRIMITIVE_SLEEP);
}

enum activity doing__activity(enum activity activity, int call, u32 hints)
{
	return call == SYS_ppoll && (hints & HINT_PARKS_IN_POLL) &&
			       activity >= FIRST_IDLE_ACTIVITY ?
		       ACTIVITY_FUTEX :
		       activity;
}

struct doing doing__of(const struct evidence *evidence)
{
	struct doing doing = { .activity = evidence->activity,
			       .is_understood = is_understood(evidence),
			       .own_frame = evidence->own_frame };

	if (spins(evidence))
		return (struct doing){ lock_kind__type(KIND_PTHREAD_SPIN), evidence->activity,
				       false, evidence->own_frame };
	if (evidence->activity == ACTIVITY_POLL && (evidence->hints & HINT_EVENT_LOOP))
		doing.type = intern(EVENT_LOOP_TYPE);
	if (evidence->activity != ACTIVITY_FUTEX || !evidence->stack)
		return doing;
	doing.type = lock_kind__type(primitive_kinds[evidence->primitive]);
	/* A virtual machine makes its timers of condition variables. */
	if (evidence->primitive == PRIMITIVE_SLEEP)
		doing.type = intern(TIMER_TYPE);
	return doing;
}

struct doing doing__of_goroutine(const struct user_frame *const *frames, size_t nr)
{
	static const enum activity activities[NR_CAUSE_KINDS] = {
		[CAUSE_SLEEP] = ACTIVITY_TIMER,	   [CAUSE_CONDITION] = ACTIVITY_FUTEX,
		[CAUSE_NETWORK] = ACTIVITY_SOCKET, [CAUSE_PIPE] = ACTIVITY_PIPE,
		[CAUSE_OTHER] = ACTIVITY_IDLE,
	};
	struct evidence evidence = { activities[goroutine__cause(frames, nr)], .call = -1 };
	size_t caller = runtime__find_caller(frames, nr, &evidence.primitive);

	evidence.hints = hints__of(frames, nr, caller, PRIMITIVE_FUTEX);
	/* It is parked by the runtime, for a collection. */
	evidence.runs_no_program = evidence.activity == ACTIVITY_IDLE;
	return doing__of(&evidence);
}
