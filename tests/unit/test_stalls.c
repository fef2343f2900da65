// SPDX-License-Identifier: GPL-2.0
/* What "watch" takes for a stall, in made-up events. */
#include "analysis/analysis.h"
#include "base/intern.h"
#include "base/units.h"
#include "helpers.h"

#define START_NS (1000 * NSEC_PER_SEC)
#define SLEEP_NS (20 * NSEC_PER_MSEC)
#define TRY_NS (10 * NSEC_PER_USEC)
#define LOCK 77

static const struct thread holder = { NULL, 7, 8 }, waiter = { NULL, 7, 9 };

struct log {
	int nr_entries, nr_ongoing;
	u64 duration; /* in the last */
	u32 holder;
};

static void add_entry(const struct stall_entry *entry, void *context)
{
	const struct diagnosis *diagnosis = entry->run->diagnosis;
	struct log *log = context;

	log->nr_entries++;
	log->nr_ongoing += diagnosis->stall.is_ongoing;
	log->duration = diagnosis->stall.duration;
	log->holder = diagnosis__largest(diagnosis)->chain->holder.tid;
}

static void add_fact(struct window *window, u64 time, enum fact_kind kind, struct thread other)
{
	window__add_fact(window, LOCK, &(struct fact){ { time, kind }, other, NULL, waiter.id });
}

/* The waiter sleeps @nr times, with @gap in between. With @holds, it has the lock in that time. */
static struct log watch(int nr, u64 gap, bool holds)
{
	const struct setup setup = { .purpose = FOR_STALLS,
				     .threshold = 100 * NSEC_PER_MSEC,
				     .attention = 20 * NSEC_PER_MSEC };
	struct analysis analysis;
	struct window *window = &analysis.window;
	struct log log = {};
	u64 now = START_NS;

	analysis__init(&analysis, &setup, false);
	analysis.stalls.repeats = (struct repeats){ .log = add_entry, .context = &log };
	for (int i = 0; i < nr; i++, now += SLEEP_NS + gap) {
		const struct wait wait = { now,
					   now + SLEEP_NS,
					   .lock = LOCK,
					   .waiter = waiter,
					   .traits = NAMES_OWNER | PASSES_TO_WOKEN,
					   .is_counted = true,
					   .key = { intern("mutex"), test_stack("add_item+0x4"),
						    .source = SOURCE_PTHREAD } };

		add_fact(window, now, FACT_BLOCKED, holder);
		add_fact(window, wait.end - 2, FACT_RELEASED, holder);
		add_fact(window, wait.end - 1, FACT_WOKEN, holder);
		if (holds)
			add_fact(window, wait.end + gap / 2, FACT_RELEASED, waiter);
		window__add_wait(window, &wait);
		window__add_past_wait(window, &wait);
		analysis__step(&analysis, &(struct step){ .time = wait.end + gap });
	}
	for (u64 end = now + 3 * NSEC_PER_SEC; now < end; now += SLEEP_NS)
		analysis__step(&analysis, &(struct step){ .time = now });
	analysis__step(&analysis, &(struct step){ .time = now, .is_last = true });
	analysis__release(&analysis);
	return log;
}

TEST(a_waiter_that_always_loses_is_one_stall)
{
	struct log brief = watch(10, TRY_NS, false), lasting = watch(150, TRY_NS, false);

	assert_int_equal(brief.nr_entries, 1);
	assert_int_equal(brief.duration, 10 * (SLEEP_NS + TRY_NS) - TRY_NS);
	assert_int_equal(brief.holder, holder.id);
	assert_int_equal(lasting.nr_entries, 2);
	assert_int_equal(lasting.nr_ongoing, 1);
	assert_int_equal(lasting.duration, 150 * (SLEEP_NS + TRY_NS) - TRY_NS);
}

TEST(a_waiter_that_gets_its_turns_is_none)
{
	assert_int_equal(watch(4, TRY_NS, false).nr_entries, 0);
	assert_int_equal(watch(150, TRY_NS, true).nr_entries, 0);
	assert_int_equal(watch(150, NSEC_PER_MSEC, false).nr_entries, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_waiter_that_always_loses_is_one_stall),
		cmocka_unit_test(a_waiter_that_gets_its_turns_is_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
