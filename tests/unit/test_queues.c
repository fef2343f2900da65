// SPDX-License-Identifier: GPL-2.0
/* Waits in a queue that was looked at, as PostgreSQL's are. */
#include "analysis/chains.h"
#include "base/intern.h"
#include "helpers.h"
#include "locks/postgres/objects.h"

#define IDLE 1
#define ALTER 2
#define FIRST_READER 10
#define NR_READERS 20
#define END 10000ULL

static void add_wait(struct window *window, u32 id, u64 begin, u32 blocker, const char *table)
{
	const struct wait wait = { .begin = begin,
				   .end = END,
				   .lock = 1,
				   .waiter = { intern("postgres"), id, id },
				   .outcome = OUTCOME_UNFINISHED,
				   .is_counted = true,
				   .key = { .source = SOURCE_POSTGRES,
					    .type = lock_kind__type(KIND_POSTGRES_HEAVYWEIGHT),
					    .lock = intern("relation") } };

	window__add_wait(window, &wait);
	window__add_past_wait(window, &wait);
	for (u64 time = begin + 1; blocker && time < END; time += 1 + test_random() % 1000)
		window__add_blocking(window, id,
				     &(struct blocking){ .stamp.time = time,
							 .first = time,
							 .wait_id = begin,
							 .object = intern(table),
							 .blocker = { .comm = intern("postgres"),
								      .pid = blocker,
								      .tid = blocker } });
}

static struct diagnosis diagnose(struct window *window)
{
	struct diagnosis diagnosis = {};
	struct profile profile = {};
	struct chains chains = {};

	window__add_cycle(window, IDLE,
			  &(struct cycle){ .stamp = { END, CAUSE_CLIENT }, .woken = END });
	chains__settle(&chains, window, ~0ULL, &profile);
	findings__take(&chains.findings, &diagnosis);
	chains__release(&chains);
	profile__clear(&profile);
	window__release(window);
	return diagnosis;
}

/* However little the readers weigh beside the one in front. */
TEST(a_queue_is_one_finding)
{
	for (u64 begin = 2; begin < END; begin += END - 5) {
		const struct finding *finding;
		struct diagnosis diagnosis;
		struct window window;

		window__init(&window, WINDOW_BYTES);
		add_wait(&window, ALTER, 1, IDLE, "orders");
		for (u32 i = 0; i < NR_READERS; i++)
			add_wait(&window, FIRST_READER + i, begin, ALTER, "orders");
		diagnosis = diagnose(&window);
		finding = map__next(&diagnosis.findings, NULL);
		assert_int_equal(map__size(&diagnosis.findings), 1);
		assert_int_equal(finding->wait_ns, END - 1 + NR_READERS * (END - begin));
		assert_int_equal(finding->nr_links, 2);
		assert_int_equal(finding->chain[0].holder.tid, ALTER);
		assert_int_equal(finding->chain[1].holder.tid, IDLE);
		assert_int_equal(finding->cause.kind, CAUSE_CLIENT);
		map__clear(&diagnosis.findings);
	}
}

TEST(tables_are_apart_and_nothing_is_made_up)
{
	const struct finding *finding;
	struct diagnosis diagnosis;
	struct window window;

	window__init(&window, WINDOW_BYTES);
	add_wait(&window, FIRST_READER, 1, IDLE, "orders");
	add_wait(&window, FIRST_READER + 1, 1, IDLE, "stock");
	add_wait(&window, FIRST_READER + 2, 1, 0, NULL);
	diagnosis = diagnose(&window);
	assert_int_equal(map__size(&diagnosis.findings), 3);
	map__for_each(finding, &diagnosis.findings)
		assert_int_equal(finding->cause.kind,
				 finding->chain->object ? CAUSE_CLIENT : CAUSE_UNKNOWN);
	map__clear(&diagnosis.findings);
}

TEST(names_of_transactions_run_out_but_for_long_waits)
{
	struct pg_tag tag = { .field[0] = 1 };
	struct pg_servers all = {};

	for (; !pg_objects__are_full(&all); tag.field[0]++)
		assert_string_equal(pg_object__name(&all, NULL, "transactionid", &tag, 0),
				    internf("%u", tag.field[0]));
	assert_string_equal(pg_object__name(&all, NULL, "transactionid", &tag, 0), "(several)");
	assert_string_equal(pg_object__name(&all, NULL, "transactionid", &tag, NSEC_PER_SEC),
			    internf("%u", tag.field[0]));
	tag = (struct pg_tag){ .field = { 5, 16384 } };
	assert_string_equal(pg_object__name(&all, NULL, "relation", &tag, 0),
			    "16384 in database 5");
	pg_servers__release(&all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_queue_is_one_finding),
		cmocka_unit_test(tables_are_apart_and_nothing_is_made_up),
		cmocka_unit_test(names_of_transactions_run_out_but_for_long_waits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
