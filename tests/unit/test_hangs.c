// SPDX-License-Identifier: GPL-2.0
/* The analysis of snapshots, against made-up graphs of who waits for whom. */
#include "analysis/hangs.h"
#include "base/intern.h"
#include "helpers.h"

#define ROUNDS 300
#define NOW (100 * NSEC_PER_SEC)

/* Some wait for nobody, some for an unknown holder, and some for a thread that is gone. */
static void make_graph(struct snapshot *snapshot, u32 nr)
{
	*snapshot = (struct snapshot){ .time = NOW };
	for (u32 tid = 1; tid <= nr; tid++) {
		struct thread_snapshot *thread = snapshot__add(snapshot, tid);
		u32 holder = test_random() % (nr + 2);

		thread->party = (struct party){ .comm = intern("worker"), .pid = 1, .tid = tid };
		thread->state = 'T';
		thread->is_target = thread->is_steady = true;
		if (test_random() % 4)
			thread->wait = (struct snapshot_wait){
				.key = { .source = SOURCE_PTHREAD,
					 .type = intern("mutex"),
					 .addr = 64 + holder },
				.since = NOW - HANG_NS - test_random() % NSEC_PER_SEC,
				.holder = holder,
			};
	}
}

/* Follows the holders, as a person would. */
static enum cause_kind true_cause(const struct snapshot *snapshot,
				  const struct thread_snapshot *thread, u32 *root)
{
	for (size_t steps = 0; steps <= snapshot->threads.nr; steps++) {
		*root = thread->cycle ?: thread->wait.holder;
		if (thread->cycle)
			return CAUSE_DEADLOCK;
		if (!*root)
			return CAUSE_UNKNOWN;
		thread = snapshot__thread(snapshot, *root);
		if (!thread)
			return CAUSE_GONE;
		if (!thread__is_blocked(thread))
			return CAUSE_STOPPED;
	}
	fail_msg("a cycle was not found");
	return CAUSE_UNKNOWN;
}

TEST(every_waiter_is_behind_its_root_blocker)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct snapshot snapshot;
		struct hangs hangs = { .snapshot = &snapshot };
		struct window window;
		u64 waited = 0;

		make_graph(&snapshot, 1 + test_random() % 40);
		window__init(&window, WINDOW_BYTES);
		snapshot__find_deadlocks(&snapshot);
		hangs__find(&hangs, &window, NOW - 1000, NOW);
		vec__for_each(thread, &snapshot.threads)
			waited += thread__is_blocked(thread) ? NOW - thread->wait.since : 0;
		vec__for_each(hang, &hangs.ranked) {
			vec__for_each(index, &hang->waiters) {
				u32 root;
				enum cause_kind kind =
					true_cause(&snapshot, &snapshot.threads.at[*index], &root);

				assert_int_equal(hang->root, root);
				vec__for_each(finding, &hang->findings)
					assert_int_equal(finding->cause.kind, kind);
			}
			vec__for_each(finding, &hang->findings)
				waited -= finding->wait_ns;
		}
		assert_int_equal(waited, 0);
		hangs__release(&hangs);
		window__release(&window);
		snapshot__release(&snapshot);
	}
}

TEST(young_and_unsteady_waits_are_no_hangs)
{
	struct snapshot snapshot;
	struct hangs hangs = { .snapshot = &snapshot };
	struct window window;

	make_graph(&snapshot, 200);
	vec__for_each(thread, &snapshot.threads) {
		thread->is_steady = thread->party.tid % 2;
		thread->wait.flags = WAIT_HAS_TIMEOUT;
		if (thread->is_steady)
			thread->wait.since = NOW - HANG_NS + 1;
	}
	window__init(&window, WINDOW_BYTES);
	assert_int_equal(snapshot__find_deadlocks(&snapshot), 0);
	hangs__find(&hangs, &window, NOW - 1000, NOW);
	assert_int_equal(hangs.ranked.nr, 0);
	hangs__release(&hangs);
	window__release(&window);
	snapshot__release(&snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_waiter_is_behind_its_root_blocker),
		cmocka_unit_test(young_and_unsteady_waits_are_no_hangs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
