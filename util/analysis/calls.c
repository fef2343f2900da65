// SPDX-License-Identifier: GPL-2.0
#include "analysis/calls.h"
#include "base/intern.h"
#include "base/units.h"

#define MAX_CYCLES 256
/* Of a quicker call, the round trip itself is the cost. A database's client gets longer. */
#define SHORTEST_CALL_NS NSEC_PER_MSEC
#define SHORTEST_PAUSE_NS (20 * NSEC_PER_MSEC)

/* It may be reading the request itself. */
static bool is_rest(const struct awaited_answer *answer, const struct cycle *cycle)
{
	return cycle->may_be_rest ||
	       (cycle->call.kind && cycle->waker.pid == answer->caller.pid &&
		(cycle->stamp.kind == CAUSE_NETWORK || cycle->stamp.kind == CAUSE_PIPE));
}

u64 awaited_answer__proved_from(const struct awaited_answer *answer, struct window *window,
				u64 from)
{
	bool is_of_client = answer->call.kind == intern(CALL_ON_CLIENT);
	const struct thread callee = answer->call.callee;
	u64 time = from, proved = from;
	struct cycle cycle;

	if (!callee.id || callee.id == answer->caller.id || callee.pid == window->own_pid ||
	    answer->end - answer->begin < (is_of_client ? SHORTEST_PAUSE_NS : SHORTEST_CALL_NS))
		return answer->end;
	window__follow(window, callee.pid);
	if (is_goroutine(callee.id))
		return from;
	for (int i = 0; i < MAX_CYCLES && time < answer->end &&
			window__cycle_after(window, callee.id, time, &cycle);
	     i++) {
		if (cycle.stamp.kind == CAUSE_GONE)
			break;
		/* Where nothing was recorded, the caller's own sleep says more. */
		if (!i)
			proved = MAX(proved, cycle.arrived);
		if (cycle.left < answer->end && cycle.woken > cycle.left &&
		    is_rest(answer, &cycle) &&
		    /* The one that follows the answer may begin before the caller has woken. */
		    (answer->is_open || cycle.woken <= answer->end ||
		     cycle.left + SHORTEST_CALL_NS < answer->end))
			proved = MAX(proved, cycle.woken);
		time = cycle.stamp.time;
	}
	return time > from ? MIN(proved, answer->end) : answer->end;
}

struct wait awaited_answer__wait(const struct awaited_answer *answer)
{
	return (struct wait){ .begin = answer->begin,
			      .end = answer->end,
			      .waiter = answer->caller,
			      .outcome = answer->is_open ? OUTCOME_UNFINISHED : OUTCOME_ACQUIRED,
			      .key = { .source = SOURCE_PTHREAD,
				       .type = lock_kind__type(KIND_PTHREAD_CALL),
				       .lock = answer->call.kind,
				       .object = answer->object,
				       .stack = answer->place.stack } };
}
