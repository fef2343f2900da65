// SPDX-License-Identifier: GPL-2.0
/*
 * Deadlocks that show no cycle. Only a thread of its own process can end a sleep on a private
 * futex. So if all of them are in such sleeps, with no time limit, and none has run between two
 * looks, then none ever will.
 */
#include "base/intern.h"
#include "base/proc.h"
#include "bpf_skel/pthread/pthread_data.h"
#include "capture/snapshot/inspector.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#define AFTER_FORK \
	"the process has no other thread that could let go: it came by a fork, which copies a lock but not its holder"
#define ALONE "the process has no other thread that could let go"
#define ALL_WAIT "every thread that could let go is itself waiting, and none has a time limit"

struct census {
	u32 nr_threads, nr_endless;
};

static bool sleeps_for_good(const struct inspector *in, const struct thread_snapshot *thread)
{
	const struct task_record *record = &inspector__details(in, thread)->record;

	return thread->is_steady && thread->state == 'S' && record->call == SYS_futex &&
	       futex_waits(record->args[1] & FUTEX_COMMAND) && !record->args[3] &&
	       ((record->args[1] & FUTEX_PRIVATE_FLAG) ||
		thread->wait.key.type == lock_kind__type(KIND_PTHREAD_ONCE) ||
		thread->wait.key.type == lock_kind__type(KIND_PTHREAD_JOIN));
}

static void mark(struct thread_snapshot *thread, const struct census *census)
{
	struct snapshot_wait *wait = &thread->wait;
	struct task_stat stat;

	wait->flags |= WAIT_IS_ENDLESS;
	if (wait->holder || !thread__is_blocked(thread))
		return;
	wait->cause = CAUSE_DEADLOCK;
	wait->inferred = intern(census->nr_threads > 1 ? ALL_WAIT : ALONE);
	if (census->nr_threads == 1 && proc__stat(thread->party.tid, &stat) && stat.is_fork) {
		wait->cause = CAUSE_GONE;
		wait->inferred = intern(AFTER_FORK);
	}
}

void inspector__find_endless(struct inspector *in)
{
	struct map processes = {};

	vec__for_each(thread, &in->snapshot.threads) {
		if (thread->is_wanted && thread__is_blocked(thread) && sleeps_for_good(in, thread))
			map__get(&processes, &thread->party.pid, sizeof(u32),
				 sizeof(struct census));
	}
	for (int pass = 0; pass < 2 && map__size(&processes); pass++) {
		vec__for_each(thread, &in->snapshot.threads) {
			struct census *census =
				map__find(&processes, &thread->party.pid, sizeof(u32));

			if (!census || thread->state == 'Z')
				continue;
			if (pass && census->nr_threads == census->nr_endless)
				mark(thread, census);
			census->nr_threads += !pass;
			census->nr_endless += !pass && sleeps_for_good(in, thread);
		}
	}
	map__clear(&processes);
}
