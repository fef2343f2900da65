// SPDX-License-Identifier: GPL-2.0
/* The analysis of holders, against made-up locks whose true history is known. */
#include "analysis/blame.h"
#include "helpers.h"
#include "lock_model.h"

#define ROUNDS 300

struct tallies {
	u64 waited, blamed[NR_BLAMES];
};

static void fail_for(struct window *window, const struct wait *wait, const struct piece *piece)
{
	static const char *const kinds[] = { "released", "woken",    "resumed",
					     "blocked",	 "acquired", "lost" };
	struct fact_range facts = window__facts(window, wait->lock, wait->begin, piece->end);

	for (; facts.at != facts.end; facts.at++)
		print_error("%llu: %s, waiter %u, other %u\n", facts.at->stamp.time,
			    kinds[facts.at->stamp.kind], facts.at->waiter, facts.at->other.id);
	fail_msg("in the wait of %u until %llu, %u did not hold the lock from %llu to %llu",
		 wait->waiter.id, wait->end, piece->thread.id, piece->begin, piece->end);
}

static void check_wait(const struct lock_model *model, struct window *window,
		       const struct wait *wait, const piece_vec *pieces, struct tallies *totals)
{
	u64 time = wait->begin;

	assert_true(pieces->nr > 0);
	vec__for_each(piece, pieces) {
		assert_int_equal(piece->begin, time);
		assert_true(piece->end >= piece->begin);
		time = piece->end;
		if (piece->blame == BLAME_HOLDER &&
		    !lock_model__held(model, piece->thread.id, piece->begin, piece->end))
			fail_for(window, wait, piece);
		totals->blamed[piece->blame] += piece->end - piece->begin;
	}
	assert_int_equal(time, wait->end);
	totals->waited += wait->end - wait->begin;
}

/* The pieces tile each wait, and every holder did hold the lock all through its piece. */
static struct tallies check_models(const struct model_opts *opts, size_t window_bytes)
{
	struct tallies totals = {};
	piece_vec pieces = {};

	for (int round = 0; round < ROUNDS; round++) {
		struct lock_model model;
		struct window window;

		window__init(&window, window_bytes);
		lock_model__run(&model, opts, &window);
		window__trim(&window);
		vec__for_each(wait, &window.waits) {
			holders__cut(&window, wait, &pieces);
			check_wait(&model, &window, wait, &pieces, &totals);
		}
		lock_model__release(&model);
		window__release(&window);
	}
	vec__free(&pieces);
	assert_true(totals.waited > 0);
	return totals;
}

TEST(whole_histories_are_explained)
{
	const struct model_opts kinds[] = {
		{ .style = FUTEX_MUTEX, .names_owner = true },
		{ .style = FUTEX_MUTEX },
		{ .style = KERNEL_MUTEX, .names_owner = true },
		{ .style = QUEUED_SPINLOCK },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct tallies totals = check_models(&kinds[i], WINDOW_BYTES);

		/* What is left is the end of the waits that are open when the history stops. */
		assert_true(totals.blamed[BLAME_UNKNOWN] < totals.waited / 20);
		assert_true(totals.blamed[BLAME_HOLDER] > totals.waited / 2);
	}
}

TEST(waiters_that_give_up_mislead_nobody)
{
	check_models(&(struct model_opts){ FUTEX_MUTEX, true, .timeout_percent = 30 },
		     WINDOW_BYTES);
	check_models(&(struct model_opts){ FUTEX_MUTEX, false, .timeout_percent = 30 },
		     WINDOW_BYTES);
}

TEST(dropped_facts_make_unknowns_and_no_errors)
{
	for (enum lock_style style = 0; style < NR_LOCK_STYLES; style++) {
		u64 before = 0;

		for (u32 percent = 1; percent <= 100; percent *= 10) {
			const struct model_opts opts = { style, style != QUEUED_SPINLOCK,
							 .timeout_percent =
								 style == FUTEX_MUTEX ? 10 : 0,
							 .drop_percent = percent };
			struct tallies totals = check_models(&opts, WINDOW_BYTES);
			u64 share = totals.blamed[BLAME_UNKNOWN] * 1000 / totals.waited;

			assert_true(share > before);
			before = share;
			if (percent == 100)
				assert_int_equal(totals.blamed[BLAME_HOLDER], 0);
		}
	}
}

TEST(a_full_window_makes_unknowns_and_no_errors)
{
	struct tallies totals =
		check_models(&(struct model_opts){ FUTEX_MUTEX, .names_owner = true }, 8192);

	assert_true(totals.blamed[BLAME_UNKNOWN] > totals.waited / 4);
	assert_true(totals.blamed[BLAME_HOLDER] > 0);
}

TEST(rows_add_up_to_the_waits)
{
	for (int round = 0; round < ROUNDS; round++) {
		u64 waited = 0, failed = 0, unfinished = 0;
		struct profile profile = {};
		struct lock_model model;
		struct window window;
		const struct row *row;

		window__init(&window, WINDOW_BYTES);
		lock_model__run(&model, &(struct model_opts){ FUTEX_MUTEX, true, 10, 2 }, &window);
		vec__for_each(wait, &window.waits) {
			waited += wait->end - wait->begin;
			failed += wait->outcome == OUTCOME_FAILED;
			unfinished += wait->outcome == OUTCOME_UNFINISHED;
		}
		blame__settle(&window, model.end / 2, &profile);
		vec__for_each(wait, &window.waits)
			assert_true(wait->end > model.end / 2);
		blame__settle(&window, model.end, &profile);
		assert_int_equal(window.waits.nr, 0);
		profile__for_each_row(row, &profile) {
			waited -= row->wait.total;
			failed -= row->wait.failed;
			unfinished -= row->wait.unfinished;
		}
		assert_int_equal(waited | failed | unfinished, 0);
		profile__clear(&profile);
		lock_model__release(&model);
		window__release(&window);
	}
}

TEST(a_busy_lock_does_not_push_out_a_quiet_one)
{
	const size_t limit = 1 << 20;
	struct fact_range facts;
	struct window window;

	window__init(&window, limit);
	window__add_fact(&window, 1, &(struct fact){ .stamp = { 5, FACT_RELEASED } });
	for (u64 time = 10; time < 200000; time++) {
		window__add_fact(&window, 2, &(struct fact){ .stamp = { time, FACT_RELEASED } });
		if (time % 1000 == 0) {
			window__trim(&window);
			assert_true(window.locks.bytes <= limit);
		}
	}
	facts = window__facts(&window, 1, 0, 1 << 30);
	assert_true(facts.end - facts.at == 1 && !facts.cut_at);
	facts = window__facts(&window, 2, 0, 1 << 30);
	assert_true(facts.cut_at > 0 && facts.at->stamp.time == facts.cut_at + 1);

	for (u64 lock = 3; lock < 100000; lock++)
		window__add_fact(&window, lock, &(struct fact){ .stamp = { lock, FACT_RELEASED } });
	window__trim(&window);
	assert_true(window.locks.bytes <= limit &&
		    window__facts(&window, 1, 0, 1 << 30).cut_at >= 5);
	window__release(&window);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whole_histories_are_explained),
		cmocka_unit_test(waiters_that_give_up_mislead_nobody),
		cmocka_unit_test(dropped_facts_make_unknowns_and_no_errors),
		cmocka_unit_test(a_full_window_makes_unknowns_and_no_errors),
		cmocka_unit_test(rows_add_up_to_the_waits),
		cmocka_unit_test(a_busy_lock_does_not_push_out_a_quiet_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
