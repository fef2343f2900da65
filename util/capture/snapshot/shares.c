// SPDX-License-Identifier: GPL-2.0
/* Takes the census of capture/pools.h from a snapshot, for the processes that may wait for pools.
 */
#include "capture/snapshot/inspector.h"

static bool may_wait(const struct inspector *in, const struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(in, thread);
	const struct pool_use *use = details->stack.named.pool;

	return thread->is_wanted && (pool_use__is_suspect(use, details->pool_wait.want) ||
				     (use && pool_use__is_proof(use, details->pool_wait.want)));
}

/* What processes share, they have from one parent. */
static void choose_processes(const struct inspector *in, struct map *pids, struct map *parents)
{
	vec__for_each(thread, &in->snapshot.threads) {
		const struct thread_details *details = inspector__details(in, thread);

		if (!may_wait(in, thread))
			continue;
		map__get(pids, &thread->party.pid, sizeof(u32), 0);
		if (!details->pool_wait.is_shared)
			continue;
		map__get(parents, &thread->party.pid, sizeof(u32), 0);
		if (details->record.parent > 1) {
			map__get(parents, &details->record.parent, sizeof(u32), 0);
			map__get(pids, &details->record.parent, sizeof(u32), 0);
		}
	}
}

static void add_member(struct inspector *in, struct pools *pools, struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(in, thread);
	struct sighting sighting = { party__thread(&thread->party), .time = in->snapshot.time };
	struct vm *vm = NULL;

	if (!is_goroutine(thread->party.tid)) {
		if (!inspector__unwind(in, thread))
			return;
		vm = vms__of_pid(&in->unwinder->vms, thread->party.pid);
		if (!vm)
			return;
	}
	sighting.thread.comm = vm__thread_name(vm, thread->party.tid) ?: thread->party.comm;
	sighting.stack = details->stack.named.stack;
	sighting.use = details->stack.named.pool;
	pools__see(pools, &sighting);
}

static bool has_runner(const struct snapshot *snapshot, u32 pid)
{
	vec__for_each(thread, &snapshot->threads) {
		if (thread->party.pid == pid && thread->state == 'R')
			return true;
	}
	return false;
}

static void settle(struct inspector *in, struct pools *pools, struct thread_snapshot *thread)
{
	struct snapshot_wait *wait = &thread->wait;
	bool is_new;
	const struct pool_state *state = pools__judge(pools, inspector__details(in, thread)->pool,
						      in->snapshot.time, &is_new);

	if (!state->is_pool)
		return;
	pool_state__describe(state, &wait->key);
	wait->flags &= ~WAIT_IS_IDLE;
	wait->holder = state->typical.id;
	/* One that runs has no stack to tell by. */
	if (state->has_leaked && !has_runner(&in->snapshot, thread->party.pid))
		wait->cause = CAUSE_GONE;
}

void inspector__find_sharers(struct inspector *in)
{
	struct map pids = {}, parents = {};
	struct pools pools = {};

	choose_processes(in, &pids, &parents);
	for (size_t i = 0; map__size(&pids) && i < in->snapshot.threads.nr; i++) {
		struct thread_snapshot *thread = &in->snapshot.threads.at[i];
		struct thread_details *details = inspector__details(in, thread);

		if (map__find(&pids, &thread->party.pid, sizeof(u32)) ||
		    map__find(&parents, &details->record.parent, sizeof(u32)))
			add_member(in, &pools, thread);
		if (may_wait(in, thread))
			details->pool = pools__wait(&pools, party__thread(&thread->party),
						    &details->pool_wait, thread->wait.since);
	}
	vec__for_each(thread, &in->snapshot.threads) {
		if (inspector__details(in, thread)->pool)
			settle(in, &pools, thread);
	}
	pools__release(&pools);
	map__clear(&pids);
	map__clear(&parents);
}
