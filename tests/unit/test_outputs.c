// SPDX-License-Identifier: GPL-2.0
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include "helpers.h"

#include <jansson.h>

static struct profile profile;

static int set_up(void **state __maybe_unused)
{
	profile__clear(&profile);
	test_wait(&profile, "mutex", "pipe_read+0x4a vfs_read+0x287", 0xffff8880048c1e00, 42,
		  100 * NSEC_PER_MSEC);
	test_wait(&profile, "mutex", "pipe_read+0x4a vfs_read+0x287", 0xffff8880048c1e00, 42,
		  2 * NSEC_PER_SEC);
	test_wait(&profile, "rwsem:W", "chmod+0x1", 0xffff888000000010, 7, 999);
	return 0;
}

#define FIGURES " contended   total wait     max wait     avg wait "
#define PIPE "         2      2.10 s       2.00 s       1.05 s  "
#define CHMOD "         1       999 ns       999 ns       999 ns "

TEST(tables_have_perfs_layout)
{
	assert_string_equal(test_report(&profile, ""), FIGURES
			    "        type   caller\n\n" PIPE "       mutex   pipe_read+0x4a\n" CHMOD
			    "     rwsem:W   chmod+0x1\n");
	assert_string_equal(test_report(&profile, "-t -E 1"),
			    FIGURES "         pid   comm\n\n" PIPE "          42   thread42\n");
	assert_string_equal(test_report(&profile, "-l -Y rwsem"),
			    FIGURES "           address   symbol\n\n" CHMOD
				    "  ffff888000000010    (rwsem)\n");
	assert_string_equal(test_report(&profile, "-qv -E 1"),
			    PIPE "       mutex   pipe_read+0x4a\n"
				 "\t\t\t0xe000  pipe_read+0x4a\n"
				 "\t\t\t0xe000  vfs_read+0x287\n");
}

TEST(separated_and_csv)
{
	assert_string_equal(test_report(&profile, "-x, -E 1"),
			    "# output: contended, total wait, max wait, avg wait, type, caller\n"
			    "2, 2100000000, 2000000000, 1050000000, mutex, pipe_read+0x4a\n");
	assert_string_equal(test_report(&profile, "-q -x_@_ -E 1 -F wait_total"),
			    "2100000000_@_ mutex_@_ pipe_read+0x4a\n");
	assert_string_equal(test_report(&profile, "-q -x_ -E 1 -F wait_total"),
			    "2100000000_ mutex_ pipe\\x5fread+0x4a\n");
	test_wait(&profile, "mutex", "-f<a,\"b\">", 1, 1, 9 * NSEC_PER_SEC);
	assert_string_equal(test_report(&profile, "--format csv -E 1 -F failed"),
			    "failed,wait_total,type,caller\n"
			    "0,9000000000,mutex,\"\\x2df<a,\\x22b\\x22>\"\n");
}

TEST(losses_are_said)
{
	profile.lost.count[LOSS_MAP_FULL] = 3;
	profile.lost.count[LOSS_NO_STACK] = 1;
	assert_non_null(strstr(test_report(&profile, ""), "\n\n3 waits lost: "));
	assert_non_null(strstr(test_report(&profile, "-x,"), "\n# 1 wait with no caller: "));
	assert_non_null(
		strstr(test_report(&profile, "--format json"), "\"events\": 3, \"stacks\": 1"));
}

TEST(histogram)
{
	assert_string_equal(
		test_report(&profile, "-q --hist -Y rwsem"), CHMOD
		"     rwsem:W   chmod+0x1\n"
		"\twaits: 1 in all\n"
		"\t    512 ns -    1.02 us          1 |########################################|\n\n");
}

TEST(json_has_only_what_was_grouped_by)
{
	json_t *run = json_loads(test_report(&profile, "--format json -t"), 0, NULL);
	json_t *row = json_array_get(json_object_get(run, "rows"), 0);
	json_int_t tid = 0, total = 0;

	assert_int_equal(json_unpack(row, "{sI s{sI}}", "tid", &tid, "wait", "total_ns", &total),
			 0);
	assert_int_equal(tid, 42);
	assert_int_equal(total, 2100000000);
	assert_false(json_object_get(row, "caller") || json_object_get(row, "addr") ||
		     json_object_get(row, "hold"));
	json_decref(run);
}

TEST(any_bytes_become_plain_text)
{
	for (int round = 0; round < 5000; round++) {
		char name[16] = "", *escaped;
		json_t *valid;

		for (size_t i = 0; i + 1 < sizeof(name); i++)
			name[i] = test_random() | (round % 2 ? 0x80 : 0);
		escaped = text__escape(name, ",");
		valid = json_string(escaped);
		assert_non_null(valid);
		for (const char *c = escaped; *c; c++)
			assert_true((u8)*c >= ' ' && *c != ',' && *c != 0x7f);
		json_decref(valid);
		free(escaped);
	}
}

TEST(units_of_time)
{
	char text[TIME_TEXT_SIZE];

	assert_string_equal(format_time(text, 0), "0 ns");
	assert_string_equal(format_time(text, 1000), "1.00 us");
	assert_string_equal(format_time(text, 90 * NSEC_PER_SEC), "90.00 s ");
	assert_string_equal(format_time_bare(text, 90 * NSEC_PER_SEC), "1.50 min");
	assert_string_equal(format_time_bare(text, 7200 * NSEC_PER_SEC), "2.00 h");
}

TEST(names_are_cut_between_words)
{
	static const char *const cases[][2] = {
		{ "short_name", "short_name" },
		{ "org.example.inventory.Warehouse.reserve", "org.example.….Warehouse.reserve" },
		{ "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab", "aaaaaaaaaaaaaaa…aaaaaaaaaaaaaab" },
		{ "ééééééééééééééééééééé", "ééééééé…éééééééé" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *name = text__shorten(cases[i][0], 30);

		assert_string_equal(name, cases[i][1]);
		free(name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(tables_have_perfs_layout, set_up),
		cmocka_unit_test_setup(separated_and_csv, set_up),
		cmocka_unit_test_setup(losses_are_said, set_up),
		cmocka_unit_test_setup(histogram, set_up),
		cmocka_unit_test_setup(json_has_only_what_was_grouped_by, set_up),
		cmocka_unit_test(any_bytes_become_plain_text),
		cmocka_unit_test(units_of_time),
		cmocka_unit_test(names_are_cut_between_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
