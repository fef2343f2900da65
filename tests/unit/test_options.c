// SPDX-License-Identifier: GPL-2.0
#include "base/units.h"
#include "cmd/klockstat.h"
#include "cmd/options.h"

#include "helpers.h"

static int parse(struct options *opts, const char *args)
{
	int argc;
	char **argv = test_argv(args, &argc);

	return options__parse(opts, CMD_CONTENTION, "contention", argc, argv);
}

static u64 klockstat_map_entries(const char *args)
{
	struct klockstat k;
	u64 entries;
	int argc;
	char **argv = test_argv(args, &argc);

	assert_true(klockstat__parse(&k, argc, argv) > 0);
	entries = k.opts.trace.map_entries;
	options__release(&k.opts);
	return entries;
}

TEST(klockstats_stack_storage)
{
	assert_int_equal(klockstat_map_entries("-d 1"), 0);
	assert_int_equal(klockstat_map_entries("--stack 1000"), 0);
	assert_int_equal(klockstat_map_entries("--stack-storage-size 500000"), 500000);
	assert_true(klockstat_map_entries("--stack-storage-size=1") >= 16384);
}

TEST(perfs_spellings)
{
	struct options opts;

	assert_true(
		parse(&opts,
		      "-bq -E1 --tid=7,8 -Y mutex-spin,rwlock --lock-addr -k wait_min sleep -t") >
		0);
	assert_int_equal(opts.view.max_rows, 1);
	assert_int_equal(opts.target.tids.at[1], 8);
	assert_string_equal(opts.view.filter.types.at[0], "mutex");
	assert_int_equal(opts.view.dims, DIM_LOCK | DIM_ADDR);
	assert_string_equal(opts.view.fields.at[4]->name, "wait_min");
	assert_string_equal(opts.target.command[1], "-t");
	options__release(&opts);
}

TEST(no_takes_an_option_back)
{
	struct options opts;

	assert_true(
		parse(&opts,
		      "-t -l -vv -E 3 -Y mutex -x, -i x -p 1 --no-threads --no-verb --no-entries "
		      "--no-type-filter --no-field-separator --no-input --no-pid -q --no-quiet -v") >
		0);
	assert_int_equal(opts.typed.dims, DIM_LOCK | DIM_ADDR);
	assert_int_equal(opts.verbose, 1);
	assert_string_equal(opts.input, "perf.data");
	assert_false(opts.view.max_rows || opts.types.nr || opts.view.separator ||
		     opts.target.pids.nr || opts.view.quiet);
	options__release(&opts);
}

/* Each of these fits one of our own options too. */
TEST(abbreviations_are_perfs)
{
	struct options opts;

	assert_true(parse(&opts, "--in x --fo --du --ca read --e=2 --k wait_max --s 1 --map 8") >
		    0);
	assert_string_equal(opts.input, "x");
	assert_true(opts.dump);
	assert_string_equal(opts.view.filter.functions.at[0], "read");
	assert_int_equal(opts.view.max_rows, 2);
	assert_string_equal(opts.view.sort.at[0]->name, "wait_max");
	assert_int_equal(opts.trace.stack_skip, 1);
	assert_int_equal(opts.trace.map_entries, 8);
	options__release(&opts);
}

TEST(filters_add_to_what_is_captured)
{
	struct options opts;

	assert_true(parse(&opts, "-a -t -S read -L 0x10") > 0);
	assert_int_equal(opts.view.dims, DIM_THREAD);
	assert_int_equal(opts.trace.capture, CAPTURE_THREAD | CAPTURE_LOCK | CAPTURE_ADDR |
						     CAPTURE_CALLER | CAPTURE_STACK);
	options__release(&opts);
}

TEST(measures_add_columns_and_no_grouping)
{
	struct options opts;

	assert_true(parse(&opts, "-a --source pthread --futex-calls") > 0);
	assert_int_equal(opts.view.dims, DIM_CALLER | DIM_LOCK);
	assert_int_equal(opts.trace.capture, CAPTURE_CALLER | CAPTURE_LOCK | CAPTURE_UNSLEPT);
	assert_int_equal(trace_opts__empty_profile(&opts.trace).measures, BIT(MEASURE_UNSLEPT));
	assert_string_equal(opts.view.fields.at[4]->name, "unslept");
	assert_string_equal(opts.view.fields.at[5]->name, "unslept_total");
	options__release(&opts);
}

TEST(bad_command_lines)
{
	static const char *const lines[] = {
		"-E",
		"-E 1x",
		"-E -1",
		"-E 99999999999999999999",
		"-p 1,,2",
		"-p 0",
		"-C 1-",
		"-C 0-99999",
		"-x :",
		"-x a.",
		"--no-threads=1",
		"--no-such",
		"--l",
		"--entries",
		"--=1",
		"-I 0",
		"-I 1e3",
		"-I nan",
		"--duration 5parsecs",
		"-Y rwsem:X",
		"--hist=1",
		"-a -p 1",
		"-a --cumulative",
		"-x, --format json",
		"-x, --hist",
		"-t --lines",
		"-Z",
		"--source x",
		"-i x -b",
		"-i x true",
		"-a -D",
		"-a --source pthread -Y barrier",
		"-a -I 1 --format pprof",
		"-F failed --format json",
		"-c",
		"-a --futex-calls",
		"-i x --source pthread --futex-calls",
		"-a --source pthread -F unslept",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		struct options opts;

		if (parse(&opts, lines[i]) != PARSE_ERROR)
			fail_msg("took %s", lines[i]);
	}
}

TEST(times)
{
	u64 ns;

	assert_true(parse_time("1.5", NSEC_PER_SEC, &ns) && ns == 1500000000);
	assert_true(parse_time("200ms", NSEC_PER_SEC, &ns) && ns == 200000000);
	assert_true(parse_time("2m", 1, &ns) && ns == 120 * NSEC_PER_SEC);
	assert_false(parse_time("1.2.3", 1, &ns) || parse_time("", 1, &ns) ||
		     parse_time("0x10", 1, &ns));
}

TEST(cpu_lists)
{
	const u64 expected[] = { 0, 2, 3, 4, 9 };
	u64_vec cpus = {};

	assert_true(cpu_map__parse("0,2-4, 9", 10, &cpus));
	assert_int_equal(cpus.nr, ARRAY_SIZE(expected));
	assert_memory_equal(cpus.at, expected, sizeof(expected));
	assert_false(cpu_map__parse("10", 10, &cpus));
	vec__free(&cpus);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(perfs_spellings),
		cmocka_unit_test(no_takes_an_option_back),
		cmocka_unit_test(abbreviations_are_perfs),
		cmocka_unit_test(filters_add_to_what_is_captured),
		cmocka_unit_test(measures_add_columns_and_no_grouping),
		cmocka_unit_test(bad_command_lines),
		cmocka_unit_test(times),
		cmocka_unit_test(cpu_lists),
		cmocka_unit_test(klockstats_stack_storage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
