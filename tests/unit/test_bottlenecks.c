// SPDX-License-Identifier: GPL-2.0
/* Which findings make one bottleneck, and what its removal is said to be worth. */
#include "base/intern.h"
#include "base/units.h"
#include "helpers.h"
#include "model/statement.h"
#include "model/verdict.h"

#define MS NSEC_PER_MSEC
#define SECOND NSEC_PER_SEC
#define MOST_FINDINGS 64

struct sketch {
	const char *lock;
	u64 ms;
	enum cause_kind kind;
	const char *stack, *release, *waiter;
};

static struct finding findings[MOST_FINDINGS];
static finding_list list;
static bottleneck_vec all;

static void group(const struct sketch *sketches, size_t nr)
{
	bottlenecks__release(&all);
	list.nr = 0;
	for (size_t i = 0; i < nr; i++) {
		const struct sketch *sketch = &sketches[i];

		findings[i] = (struct finding){
			.wait_ns = sketch->ms * MS,
			.count = 1,
			.nr_threads = 10,
			.nr_links = 1,
			.waiters.place.stack = test_stack(sketch->waiter ?: "wait+0x1"),
			.cause = { .kind = sketch->kind,
				   .place.stack =
					   sketch->stack ? test_stack(sketch->stack) : NULL },
			.chain = { { .type = intern("mutex"),
				     .lock = intern(sketch->lock),
				     .source = SOURCE_PTHREAD,
				     .has_holder = sketch->kind != CAUSE_WAKEUP,
				     .release = sketch->release ? test_stack(sketch->release) :
								  NULL } },
		};
		vec__push(&list, &findings[i]);
	}
	bottlenecks__build(&all, &list);
}

#define GROUP(...)                                                \
	do {                                                      \
		const struct sketch sketches[] = { __VA_ARGS__ }; \
		group(sketches, ARRAY_SIZE(sketches));            \
	} while (0)

static void assert_bottleneck(size_t index, const char *section, u64 ms)
{
	assert_true(index < all.nr);
	assert_string_equal(all.at[index].key.section, section);
	assert_int_equal(all.at[index].wait_ns, ms * MS);
}

TEST(the_states_of_one_section_are_one_bottleneck)
{
	GROUP({ "a", 400, CAUSE_RUNNING, "copy+0x1 flush+0x8", .release = "flush+0x20" },
	      { "a", 350, CAUSE_DISK, "sync+0x1 flush+0x10 main+0x1", .release = NULL },
	      { "a", 200, .kind = CAUSE_WAKEUP },
	      { "a", 50, CAUSE_SLEEP, "nap+0x1 other+0x1", .release = "other+0x9" });
	assert_int_equal(all.nr, 2);
	assert_bottleneck(0, "flush", 950);
	assert_bottleneck(1, "other", 50);
	assert_int_equal(all.at->main->cause.kind, CAUSE_DISK);
}

TEST(without_a_release_the_section_is_what_the_stacks_share)
{
	GROUP({ "a", 500, CAUSE_RUNNING, .stack = "parse+0x1 reload+0x1 serve+0x1" },
	      { "a", 400, CAUSE_RUNNING, .stack = "sort+0x1 reload+0x2 serve+0x1" });
	assert_int_equal(all.nr, 1);
	assert_bottleneck(0, "reload", 900);
}

TEST(a_function_that_jumps_to_its_unlock_is_the_section)
{
	GROUP({ "a", 500, CAUSE_RUNQUEUE, .release = "dispatch+0x7" },
	      { "a", 400, CAUSE_DISK, "sync+0x1 save+0x10 dispatch+0x7",
		.release = "dispatch+0x7" });
	assert_int_equal(all.nr, 1);
	assert_bottleneck(0, "save", 900);
}

TEST(a_method_that_was_inlined_is_the_section)
{
	GROUP({ "a", 500, CAUSE_NETWORK, "read load get handle", "handle", "get handle" },
	      { "a", 100, CAUSE_NETWORK, "read load get handle", "get handle", "get handle" },
	      { "a", 50, CAUSE_RUNQUEUE, NULL, "handle", "get handle" });
	assert_int_equal(all.nr, 1);
	assert_bottleneck(0, "get", 650);
}

TEST(a_hand_over_stays_with_its_own_lock)
{
	GROUP({ NULL, 500, CAUSE_SLEEP, "nap+0x1", "save+0x1", "save+0x9" },
	      { NULL, 300, CAUSE_SLEEP, "nap+0x1", "load+0x1", "load+0x9" },
	      { NULL, 100, CAUSE_WAKEUP, .waiter = "load+0x9" });
	assert_bottleneck(0, "save", 500);
	assert_bottleneck(1, "load", 400);
}

TEST(every_finding_is_in_one_bottleneck)
{
	static const char *const locks[] = { "a", "a+0x40", "b", NULL };
	static const char *const stacks[] = { "f+0x1 g+0x2", "g+0x3", "h+0x1 h+0x2 f+0x4", NULL };
	struct sketch sketches[MOST_FINDINGS];

	for (int round = 0; round < 300; round++) {
		size_t nr = test_random() % MOST_FINDINGS + 1, nr_placed = 0;
		u64 seen = 0;

		for (size_t i = 0; i < nr; i++)
			sketches[i] = (struct sketch){
				locks[test_random() % 4],	test_random() % 100,
				test_random() % NR_CAUSE_KINDS, stacks[test_random() % 4],
				stacks[test_random() % 4],	stacks[test_random() % 4]
			};
		group(sketches, nr);
		vec__for_each(bottleneck, &all) {
			u64 of_findings = 0, of_causes = 0;

			vec__for_each(index, &bottleneck->findings) {
				of_findings += findings[*index].wait_ns;
				seen |= BIT(*index);
				nr_placed++;
			}
			vec__for_each(cause, &bottleneck->causes)
				of_causes += cause->wait_ns;
			assert_int_equal(of_findings, bottleneck->wait_ns);
			assert_int_equal(of_causes, bottleneck->wait_ns);
			assert_true(bottleneck == all.at ||
				    bottleneck[-1].wait_ns >= bottleneck->wait_ns);
		}
		assert_int_equal(nr_placed, nr);
		assert_int_equal(__builtin_popcountll(seen), nr);
	}
}

/* Of ten threads on four CPUs, in a second. */
static const struct bottleneck *predict(u64 running_ms, u64 idle_ms)
{
	struct diagnosis diagnosis = { .nr_waiters = 10,
				       .cpu_ns = 4 * SECOND,
				       .idle_cpu_ns = idle_ms * MS };

	diagnosis.time_in[ACTIVITY_RUNNING] = running_ms * MS;
	diagnosis.time_in[ACTIVITY_FUTEX] = 10 * SECOND - running_ms * MS;
	vec__for_each(bottleneck, &all)
		bottleneck->gain_limit = GAIN_UNKNOWN;
	bottlenecks__predict(&all, &list, &diagnosis, SECOND);
	return all.at;
}

TEST(a_gain_is_the_least_of_its_limits)
{
	GROUP({ "a", 7500, CAUSE_SLEEP, .release = "f+0x1" });
	assert_int_equal(predict(100, 3900)->gain_limit, GAIN_LIMIT_THREADS);
	assert_float_equal(all.at->gain, 4, 0.01);
	assert_int_equal(predict(2000, 2000)->gain_limit, GAIN_LIMIT_CPU);
	assert_float_equal(all.at->gain, 2, 0.01);
	assert_true(bottleneck__gains_nothing(predict(2400, 50)));
	/* Other programs have the CPUs. */
	assert_int_equal(predict(500, 0)->gain_limit, GAIN_UNKNOWN);
	GROUP({ "a", 7500, CAUSE_SLEEP, .release = "f+0x1" },
	      { "b", 500, CAUSE_SLEEP, .release = "g+0x1" });
	assert_int_equal(predict(100, 3900)->gain_limit, GAIN_LIMIT_LOCK);
	assert_float_equal(all.at->gain, 2, 0.01);
}

TEST(a_statement_names_the_table_of_its_rows)
{
	static const char *const cases[][2] = {
		{ "UPDATE orders SET n = ?", "orders" },
		{ " update only shop.\"Orders\"\nset n = ?", "Orders" },
		{ "delete from public.items where id = ?", "items" },
		{ "select * from jobs where id = ? for update", "jobs" },
		{ "select * from a join b using (id) where x = ? for update", NULL },
		{ "select * from jobs where id = ?", NULL },
		{ "insert into orders values (?)", NULL },
		{ "END;", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_ptr_equal(statement__table(intern(cases[i][0])), intern(cases[i][1]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_states_of_one_section_are_one_bottleneck),
		cmocka_unit_test(without_a_release_the_section_is_what_the_stacks_share),
		cmocka_unit_test(a_function_that_jumps_to_its_unlock_is_the_section),
		cmocka_unit_test(a_method_that_was_inlined_is_the_section),
		cmocka_unit_test(a_hand_over_stays_with_its_own_lock),
		cmocka_unit_test(every_finding_is_in_one_bottleneck),
		cmocka_unit_test(a_gain_is_the_least_of_its_limits),
		cmocka_unit_test(a_statement_names_the_table_of_its_rows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
