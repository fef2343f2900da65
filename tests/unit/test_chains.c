// SPDX-License-Identifier: GPL-2.0
/* The analysis of causes, against made-up histories whose true causes are known. */
#include "analysis/chains.h"
#include "base/intern.h"
#include "helpers.h"
#include "lock_model.h"

#define ROUNDS 100
#define HOLDER 7

struct answer {
	u64 waited, estimated, by_kind[NR_CAUSE_KINDS];
	struct cause largest;
	bool has_mixed_names;
};

/* The findings add up to the waits, whatever else is true. */
static struct answer explain(struct window *window)
{
	struct diagnosis diagnosis = {};
	const struct finding *finding;
	struct profile profile = {};
	struct chains chains = {};
	struct answer answer = {};
	u64 found = 0;

	vec__for_each(wait, &window->waits)
		answer.waited += wait->end - wait->begin;
	chains__settle(&chains, window, ~0ULL, &profile);
	findings__take(&chains.findings, &diagnosis);
	map__for_each(finding, &diagnosis.findings) {
		assert_true(finding->nr_links > 0 && finding->max_ns <= finding->wait_ns);
		assert_true(finding->estimated_ns <= finding->wait_ns);
		answer.by_kind[finding->cause.kind] += finding->wait_ns;
		answer.estimated += finding->estimated_ns;
		found += finding->wait_ns;
	}
	assert_int_equal(found, answer.waited);
	if (found) {
		answer.largest = diagnosis__largest(&diagnosis)->cause;
		answer.has_mixed_names = diagnosis__largest(&diagnosis)->has_mixed_names;
	}
	map__clear(&diagnosis.findings);
	chains__release(&chains);
	profile__clear(&profile);
	window__release(window);
	return answer;
}

static void add_sleep(struct window *window, u32 id, u64 begin, u64 end, enum cause_kind kind)
{
	if (begin < end)
		window__add_cycle(window, id,
				  &(struct cycle){ .stamp = { end, kind },
						   .since = begin,
						   .arrived = begin,
						   .left = begin,
						   .woken = end });
}

/* Each thread waits for the disk while it holds the lock, and for a socket at all other times. */
static void add_cycles(struct window *window, const struct lock_model *model, u32 drop_percent)
{
	struct map ends = {};

	vec__for_each(hold, &model->holds) {
		u64 *end = map__get(&ends, &hold->id, sizeof(hold->id), sizeof(*end));

		add_sleep(window, hold->id, *end, hold->begin, CAUSE_NETWORK);
		if (test_random() % 100 >= drop_percent)
			add_sleep(window, hold->id, hold->begin, hold->end, CAUSE_DISK);
		*end = hold->end;
	}
	map__clear(&ends);
}

TEST(only_what_a_holder_did_with_the_lock_is_a_cause)
{
	for (u32 drop_percent = 0; drop_percent <= 100; drop_percent += 50) {
		u64 waited = 0, disk = 0, network = 0;

		for (int round = 0; round < ROUNDS; round++) {
			const struct model_opts opts = { round % 2 ? FUTEX_MUTEX : KERNEL_MUTEX,
							 true, .drop_percent = drop_percent / 10 };
			struct lock_model model;
			struct window window;
			struct answer answer;

			window__init(&window, WINDOW_BYTES);
			lock_model__run(&model, &opts, &window);
			add_cycles(&window, &model, drop_percent);
			answer = explain(&window);
			network += answer.by_kind[CAUSE_NETWORK];
			waited += answer.waited;
			disk += answer.by_kind[CAUSE_DISK];
			lock_model__release(&model);
		}
		assert_true(waited > 0 && (drop_percent || disk > waited / 2));
		assert_true(drop_percent < 100 || !disk);
		/* A fact comes a moment after the step that it tells of. */
		assert_true(network < waited / 10000);
	}
}

/* One wait from 1 to @end, all behind HOLDER. */
static void add_long_wait(struct window *window, u64 end)
{
	window__add_fact(window, 1,
			 &(struct fact){ .stamp = { 1, FACT_BLOCKED },
					 .other = { intern("holder"), 0, HOLDER },
					 .waiter = 1 });
	window__add_wait(window, &(struct wait){ .begin = 1,
						 .end = end,
						 .lock = 1,
						 .waiter.id = 1,
						 .traits = NAMES_OWNER,
						 .outcome = OUTCOME_UNFINISHED,
						 .is_counted = true,
						 .key.type = intern("mutex") });
}

/* Records one short cycle in @odds, up to cycle @nr_sampled, and returns what all were. */
static struct answer add_busy_holder(struct window *window, u32 odds, u32 nr_sampled)
{
	struct answer truth = {};
	u64 now = 1, since = now;

	for (u32 i = 0; i < 40000; i++) {
		struct cycle cycle = { .since = since, .arrived = now, .weight = odds - 1 };

		cycle.stamp.kind = test_random() % 4 ? CAUSE_PIPE : CAUSE_DISK;
		cycle.left = now + test_random() % 100;
		cycle.woken =
			cycle.left + test_random() % (cycle.stamp.kind == CAUSE_DISK ? 900 : 100);
		cycle.stamp.time = now = ++cycle.woken;
		truth.by_kind[CAUSE_RUNNING] += cycle.left - cycle.arrived;
		truth.by_kind[cycle.stamp.kind] += cycle.woken - cycle.left;
		if (i < nr_sampled && test_random() % odds == 0) {
			window__add_cycle(window, HOLDER, &cycle);
			since = now;
		}
	}
	window__add_cycle(window, HOLDER,
			  &(struct cycle){ .stamp.time = now + 1,
					   .since = since,
					   .arrived = now,
					   .left = now,
					   .woken = now });
	add_long_wait(window, now);
	return truth;
}

TEST(sampled_cycles_stand_for_the_skipped_ones)
{
	for (u32 odds = 1; odds <= 16; odds *= 4) {
		struct answer truth, answer;
		struct window window;

		window__init(&window, WINDOW_BYTES);
		truth = add_busy_holder(&window, odds, ~0U);
		answer = explain(&window);
		for (int kind = 0; kind < NR_CAUSE_KINDS; kind++)
			assert_in_range(answer.by_kind[kind], truth.by_kind[kind] * 0.9,
					truth.by_kind[kind] * 1.1);
		assert_int_equal(answer.estimated > answer.waited / 2, odds > 1);
	}
}

TEST(a_few_samples_do_not_stand_for_much)
{
	struct window window;
	struct answer answer;

	window__init(&window, WINDOW_BYTES);
	add_busy_holder(&window, 4, 400);
	answer = explain(&window);
	assert_in_range(answer.by_kind[CAUSE_UNKNOWN], answer.waited * 0.9, answer.waited - 1);
}

/* The holder is runnable for all of this cycle. */
static void add_preemption(struct window *window, struct cycle cycle, u64 from, u64 until)
{
	cycle.since = cycle.since ?: from;
	cycle.arrived = cycle.left = cycle.woken = from;
	cycle.stamp.time = until;
	window__add_cycle(window, HOLDER, &cycle);
}

TEST(a_lone_thread_does_not_outvote_a_pool)
{
	struct window window;
	struct party rival;

	window__init(&window, WINDOW_BYTES);
	for (u32 i = 0; i < 1000; i++) {
		struct thread lone = { intern("lone"), 50, 50 };
		struct thread worker = { intern("worker"), 100 + i % 20, 200 + i % 20 };

		add_preemption(&window, (struct cycle){ .rival = i % 3 ? worker : lone }, i + 1,
			       i + 2);
	}
	add_long_wait(&window, 1001);
	rival = explain(&window).largest.peer;
	assert_string_equal(rival.comm, "worker");
	assert_in_range(rival.pid, 100, 119);
	assert_int_equal(rival.tid, rival.pid + 100);
}

TEST(a_sample_votes_for_all_that_it_stands_for)
{
	const struct cycle rare = { .rival = { intern("rare"), 50, 50 } };
	const struct cycle usual = { .rival = { intern("usual"), 60, 60 },
				     .since = 31,
				     .runnable_weight = 9 };
	struct window window;

	window__init(&window, WINDOW_BYTES);
	add_preemption(&window, rare, 1, 31);
	add_preemption(&window, usual, 121, 131);
	add_long_wait(&window, 131);
	assert_string_equal(explain(&window).largest.peer.comm, "usual");
}

static bool are_mixed(const char *first, const char *second)
{
	struct window window;
	struct wait other;

	window__init(&window, WINDOW_BYTES);
	add_sleep(&window, HOLDER, 1, 100, CAUSE_DISK);
	add_long_wait(&window, 100);
	window.waits.at->waiter.comm = intern(first);
	other = *window.waits.at;
	other.waiter = (struct thread){ intern(second), 0, 2 };
	window__add_fact(&window, 1,
			 &(struct fact){ .stamp = { 1, FACT_BLOCKED },
					 .other = { intern("holder"), 0, HOLDER },
					 .waiter = 2 });
	window__add_wait(&window, &other);
	return explain(&window).has_mixed_names;
}

TEST(only_a_pool_is_counted_under_one_name)
{
	assert_false(are_mixed("worker", "worker"));
	assert_false(are_mixed("worker-9", "worker-10"));
	assert_true(are_mixed("worker", "janitor"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_a_holder_did_with_the_lock_is_a_cause),
		cmocka_unit_test(sampled_cycles_stand_for_the_skipped_ones),
		cmocka_unit_test(a_few_samples_do_not_stand_for_much),
		cmocka_unit_test(a_lone_thread_does_not_outvote_a_pool),
		cmocka_unit_test(only_a_pool_is_counted_under_one_name),
		cmocka_unit_test(a_sample_votes_for_all_that_it_stands_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
