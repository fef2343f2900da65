// SPDX-License-Identifier: GPL-2.0
/*
 * The waits of goroutines for pools: for channels of tokens, semaphores and connections.
 *
 * A probe on channels would tax every program that is busy with them. So these waits are known
 * only by the looks at all goroutines, which begin when one of the rare surveys has met a suspect.
 */
#include "base/units.h"
#include "event/snapshot_wait.h"
#include "locks/go/go.h"

/* A pool that has been exhausted may well be so again. */
#define KEEPS_LOOKING_NS NSEC_PER_SEC

struct suspect {
	struct wait wait;
	u64 pool;
};

static void leave(struct go_source *go, struct go_tracee *tracee, u32 id, u64 time)
{
	struct suspect *suspect = map__find(&tracee->suspects, &id, sizeof(id));

	if (suspect)
		map__remove(&tracee->suspects, suspect);
	seen_waits__end(&go->pool_waits, id, time, OUTCOME_ACQUIRED);
}

void go_tracee__see(struct go_source *go, struct go_tracee *tracee, const struct sighting *sighting,
		    const struct pool_wait *wait)
{
	const struct trace_opts *opts = go->user.opts;
	struct pools *pools = &go->user.unwinder->pools;
	const struct thread thread = sighting->thread;
	struct suspect *suspect;
	u64 pool;

	leave(go, tracee, thread.id, sighting->time);
	if (!sighting->stack) {
		pools__lose(pools, thread);
		return;
	}
	pools__see(pools, sighting);
	pool = wait->want ? pools__wait(pools, thread, wait, sighting->time) : 0;
	if (!pool)
		return;
	suspect = map__add(&tracee->suspects, &thread.id, sizeof(thread.id), sizeof(*suspect));
	*suspect = (struct suspect){
		{ .lock = window__lock_id(NR_SOURCES + 1, pool),
		  .waiter = thread,
		  .traits = HAS_SEEN_HOLDERS,
		  .is_counted = true,
		  .key = { .runtime = runtime__name(&go_runtime),
			   .addr = wait->object,
			   .stack = stack__top(sighting->stack, trace_opts__depth(opts)) } },
		pool
	};
}

void go_tracee__forget(struct go_source *go, struct go_tracee *tracee, u32 id, u64 time)
{
	leave(go, tracee, id, time);
	pools__forget(&go->user.unwinder->pools, (struct thread){ NULL, tracee->pid, id });
}

void go_tracee__suspect_pool(struct go_tracee *tracee, u64 time)
{
	tracee->looks_until = time + KEEPS_LOOKING_NS;
}

void go_tracee__judge_pools(struct go_source *go, struct go_tracee *tracee, u64 time)
{
	struct suspect *suspect;

	map__for_each(suspect, &tracee->suspects) {
		struct wait *wait = seen_waits__find(&go->pool_waits, suspect->wait.waiter.id);
		bool is_new;
		const struct pool_state *state =
			pools__judge(&go->user.unwinder->pools, suspect->pool, time, &is_new);

		if (!wait && !state->is_pool)
			continue;
		suspect->wait.begin = time;
		wait = wait ?: seen_waits__begin(&go->pool_waits, &suspect->wait);
		pool_state__describe(state, &wait->key);
		wait->cause = state->has_leaked ? CAUSE_GONE : CAUSE_UNKNOWN;
		window__add_holder(go->window, wait->lock, time, state->drawn);
		go_tracee__suspect_pool(tracee, time);
	}
}

void go_tracee__leave_pools(struct go_source *go, struct go_tracee *tracee)
{
	const struct suspect *suspect;

	while ((suspect = map__next(&tracee->suspects, NULL)))
		leave(go, tracee, suspect->wait.waiter.id, now_ns());
	pools__forget_process(&go->user.unwinder->pools, tracee->pid);
}
