// SPDX-License-Identifier: GPL-2.0
#include "event/layout.h"
#include "event/goroutines.h"

#include <limits.h>

_Static_assert(EVENTS_VERSION == 2 && NR_EVENT_KINDS == 30 && NR_PURPOSES == 4 &&
		       NR_CAUSE_KINDS == 21 && NR_ACTIVITIES == 14 && NR_SOURCES == 5 &&
		       NR_LOSSES == 15 && NR_SHEDDINGS == 3 && NR_DIMENSIONS == 10,
	       "an older release would take a new value for damage, so that needs a new version");
_Static_assert(EVENT_SNAPSHOT == 28 && FOR_HANGS == 3 && FACT_LOST == 6 && CAUSE_PROFILER == 20 &&
		       ACTIVITY_IDLE == 13 && SOURCE_FILE == 3 && OUTCOME_UNFINISHED == 2 &&
		       LOSS_SHED == 14 && SHED_INTERVALS == 2 && CHANGES_UNSEEN == 1 << 13 &&
		       WAIT_HIDES_RELEASE == 1 << 6 && DIM_USER_STACK == 1 << 9,
	       "an enum that recordings store may only grow at its end");

/* These are of the structure that T stands for. */
#define FIELD(type, member, most, inner)                                                     \
	{                                                                                    \
		type, offsetof(T, member), sizeof(__typeof__(((T *)0)->member)), most, inner \
	}
#define NUMBER(member) FIELD(STORED_NUMBER, member, ~0ULL, NULL)
#define BELOW(member, limit) FIELD(STORED_NUMBER, member, (limit)-1, NULL)
#define FLAG(member) BELOW(member, 2)
#define LENGTH(member) BELOW(member, 1ULL << 63)
#define TIME(member) FIELD(STORED_TIME, member, 0, NULL)
#define NUMBERS(member) FIELD(STORED_NUMBERS, member, 0, NULL)
#define LIST(member) FIELD(STORED_LIST, member, 0, NULL)
#define STRING(member) FIELD(STORED_STRING, member, 0, NULL)
#define STRINGS(member) FIELD(STORED_STRINGS, member, 0, NULL)
#define STACK(member) FIELD(STORED_STACK, member, 0, NULL)
#define CONTAINER(member) FIELD(STORED_CONTAINER, member, 0, NULL)
#define STRUCT(member, name) FIELD(STORED_STRUCT, member, 0, &name##_layout)
#define FIELDS(...)                   \
	(const struct stored_field[]) \
	{                             \
		__VA_ARGS__           \
	}
#define LAYOUT(...)                                                                             \
	{                                                                                       \
		FIELDS(__VA_ARGS__), sizeof(FIELDS(__VA_ARGS__)) / sizeof(struct stored_field), \
			sizeof(T)                                                               \
	}

#define T struct stamp
static const struct layout stamp_layout = LAYOUT(TIME(time), BELOW(kind, NR_CAUSE_KINDS));
#undef T

#define T struct thread
static const struct layout thread_layout = LAYOUT(STRING(comm), NUMBER(pid), NUMBER(id));
#undef T

#define T struct place
static const struct layout place_layout = LAYOUT(STACK(stack), STACK(kernel_stack), STRING(call));
#undef T

#define T struct backend
static const struct layout backend_layout =
	LAYOUT(STRING(query), STRING(state), STRING(client), LENGTH(transaction_ns),
	       FLAG(is_sample), NUMBER(connection));
#undef T

#define T struct container
const struct layout container_layout = LAYOUT(STRING(id), STRING(name), STRING(pod), NUMBER(pid));
#undef T

#define T struct party
static const struct layout party_layout =
	LAYOUT(STRING(comm), NUMBER(pid), NUMBER(tid), STRUCT(place, place),
	       STRUCT(backend, backend), CONTAINER(container));
#undef T

#define T struct doing
static const struct layout doing_layout = LAYOUT(STRING(type), BELOW(activity, NR_ACTIVITIES),
						 FLAG(is_understood), NUMBER(own_frame));
#undef T

#define T struct row_key
static const struct layout key_layout = LAYOUT(
	STRING(type), STACK(stack), STRING(lock), STRING(cache), STRING(cgroup), NUMBER(addr),
	NUMBER(pid), NUMBER(tid), STRING(mode), STRING(query), STACK(init_stack), STACK(user_stack),
	STRING(object), STRING(runtime), STRING(goroutine), BELOW(source, NR_SOURCES));
#undef T

#define T struct filter
static const struct layout filter_layout =
	LAYOUT(STRINGS(types), STRINGS(locks), STRINGS(functions));
#undef T

#define T struct setup
static const struct layout setup_layout = LAYOUT(
	TIME(time), LENGTH(epoch), BELOW(purpose, NR_PURPOSES), BELOW(sources, BIT(NR_SOURCES)),
	BELOW(dims, BIT(NR_DIMENSIONS)), BELOW(measures, BIT(NR_MEASURES)), NUMBER(max_rows),
	STRUCT(filter, filter), STRING(target), FLAG(is_of_machine), FLAG(by_caller),
	FLAG(gives_verdict), NUMBER(own_pid), NUMBER(max_overhead), LENGTH(threshold),
	LENGTH(attention), NUMBER(pid));
#undef T

#define T struct step
static const struct layout step_layout = LAYOUT(TIME(time), LENGTH(epoch), FLAG(is_last));
#undef T

#define T struct stripped_file
static const struct layout stripped_layout = LAYOUT(STRING(name), STRING(path), STRING(build_id));
#undef T

#define T struct note
static const struct layout note_layout = LAYOUT(TIME(time), STRING(text), FLAG(is_gap));
#undef T

#define T struct totals
static const struct layout totals_layout =
	LAYOUT(TIME(time), LENGTH(start_time), LENGTH(duration), LENGTH(hidden_ns),
	       FLAG(has_filtered), NUMBERS(lost.count), LENGTH(overhead.allowed_ns),
	       LENGTH(overhead.spent_ns), NUMBERS(overhead.shed_ns), NUMBERS(time_in),
	       NUMBER(nr_threads), LENGTH(cpu_ns), LENGTH(idle_cpu_ns));
#undef T

#define T struct fact
static const struct layout fact_layout =
	LAYOUT(TIME(stamp.time), BELOW(stamp.kind, FACT_LOST + 1), STRUCT(other, thread),
	       STACK(stack), NUMBER(waiter));
#undef T

#define T struct wait
static const struct layout wait_layout =
	LAYOUT(TIME(begin), TIME(end), LENGTH(before_ns), NUMBER(lock), STRUCT(waiter, thread),
	       NUMBER(traits), BELOW(outcome, OUTCOME_UNFINISHED + 1), BELOW(cause, NR_CAUSE_KINDS),
	       FLAG(is_counted), STRUCT(key, key), STRING(backend), TIME(woken),
	       LENGTH(stands_for_ns), FLAG(is_continued), LENGTH(earlier_ns), STRING(inferred));
#undef T

#define T struct wait_sum
static const struct layout sum_layout =
	LAYOUT(TIME(time), STRUCT(key, key), LENGTH(count), LENGTH(total), LENGTH(min), LENGTH(max),
	       BELOW(outcome, OUTCOME_UNFINISHED + 1), FLAG(are_short_spins), STRING(comm),
	       STRING(backend));
#undef T

#define T struct cycle
static const struct layout cycle_layout =
	LAYOUT(STRUCT(stamp, stamp), TIME(woken), TIME(left), TIME(arrived), TIME(since),
	       NUMBER(weight), NUMBER(runnable_weight), LENGTH(throttled), STRUCT(place, place),
	       STRING(object), STRING(cgroup), STRING(comm), STRUCT(waker, thread),
	       STRUCT(rival, thread), STRUCT(doing, doing), FLAG(takes_read_lock),
	       FLAG(may_be_rest), STRING(call.kind), STRUCT(call.callee, thread));
#undef T

#define T struct cpu_sample
static const struct layout sample_layout =
	LAYOUT(STRUCT(stamp, stamp), STRUCT(place, place), NUMBER(weight), FLAG(takes_read_lock));
#undef T

#define T struct target_sleep
static const struct layout sleep_layout =
	LAYOUT(STRUCT(thread, thread), STRUCT(cycle, cycle), FLAG(is_last));
#undef T

#define T struct time_group
static const struct layout time_layout =
	LAYOUT(STRUCT(who, party), STRUCT(doing, doing), LENGTH(ns));
#undef T

#define T struct blocking
static const struct layout blocking_layout =
	LAYOUT(STRUCT(stamp, stamp), TIME(first), NUMBER(wait_id), STRING(object),
	       STRUCT(waiter, backend), STRUCT(blocker, party), TIME(since));
#undef T

#define T struct statement_sample
static const struct layout statement_layout =
	LAYOUT(STRUCT(stamp, stamp), TIME(since), STRING(query));
#undef T

#define T struct goroutine_look
static const struct layout go_look_layout = LAYOUT(STRUCT(stamp, stamp), TIME(end), LENGTH(period));
#undef T

#define T struct goroutine_state
static const struct layout goroutine_layout =
	LAYOUT(STRUCT(stamp, stamp), STRUCT(place, place), NUMBER(thread), STRING(object),
	       STRUCT(peer, thread), STRING(call.kind), STRUCT(call.callee, thread));
#undef T

#define T struct open_wait
static const struct layout open_wait_layout = LAYOUT(TIME(time), STRUCT(wait, wait));
#undef T

#define T struct open_cycle
static const struct layout open_cycle_layout =
	LAYOUT(TIME(time), STRUCT(cycle, cycle), STRUCT(untold, cycle));
#undef T

#define T struct process_info
static const struct layout process_layout = LAYOUT(TIME(time), CONTAINER(container), STRING(name));
#undef T

#define T struct stamp
static const struct layout shedding_layout = LAYOUT(TIME(time), BELOW(kind, NR_SHEDDINGS));
#undef T

#define T struct thread_snapshot
static const struct layout snapshot_thread_layout =
	LAYOUT(STRUCT(party, party), BELOW(state, CHAR_MAX), FLAG(is_target), FLAG(is_wanted),
	       FLAG(is_steady), STRUCT(wait.key, key), TIME(wait.since), NUMBER(wait.holder),
	       NUMBER(wait.flags), BELOW(wait.cause, NR_CAUSE_KINDS), STRUCT(doing, doing),
	       NUMBER(goroutine), STRING(wait.inferred));
#undef T

#define T struct blockers
static const struct layout blockers_layout = LAYOUT(LIST(ids), NUMBER(nr_holders));
#undef T

#define T struct snapshot_time
static const struct layout snapshot_layout = LAYOUT(TIME(traced_from), TIME(time));
#undef T

const struct layout *const event_layouts[NR_EVENT_KINDS] = {
	[EVENT_SETUP] = &setup_layout,
	[EVENT_STEP] = &step_layout,
	[EVENT_NOTE] = &note_layout,
	[EVENT_STRIPPED] = &stripped_layout,
	[EVENT_TOTALS] = &totals_layout,
	[EVENT_END] = &stamp_layout,
	[EVENT_FACT] = &fact_layout,
	[EVENT_LOSS] = &stamp_layout,
	[EVENT_WAIT] = &wait_layout,
	[EVENT_PAST_WAIT] = &wait_layout,
	[EVENT_SUM] = &sum_layout,
	[EVENT_BLOCKED] = &stamp_layout,
	[EVENT_UNBLOCKED] = &stamp_layout,
	[EVENT_CYCLE] = &cycle_layout,
	[EVENT_SAMPLE] = &sample_layout,
	[EVENT_SLEEP] = &sleep_layout,
	[EVENT_TIME] = &time_layout,
	[EVENT_BLOCKING] = &blocking_layout,
	[EVENT_STATEMENT] = &statement_layout,
	[EVENT_GO_PROCESS] = &stamp_layout,
	[EVENT_GO_LOOK] = &go_look_layout,
	[EVENT_GOROUTINE] = &goroutine_layout,
	[EVENT_OPEN_WAIT] = &open_wait_layout,
	[EVENT_OPEN_CYCLE] = &open_cycle_layout,
	[EVENT_PROCESS] = &process_layout,
	[EVENT_LOOK] = &stamp_layout,
	[EVENT_SHEDDING] = &shedding_layout,
	[EVENT_THREAD] = &snapshot_thread_layout,
	[EVENT_BLOCKERS] = &blockers_layout,
	[EVENT_SNAPSHOT] = &snapshot_layout,
};
