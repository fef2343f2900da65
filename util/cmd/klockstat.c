// SPDX-License-Identifier: GPL-2.0
#include "cmd/klockstat.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"

#include <string.h>
#include <time.h>

static const char *set_sort(const struct option_def *def, void *field, const char *arg)
{
	static const char *const keys[][2] = {
		{ "acq_max", "wait_max" },     { "acq_total", "wait_total" },
		{ "acq_count", "acquired" },   { "hld_max", "hold_max" },
		{ "hld_total", "hold_total" }, { "hld_count", "acquired" },
	};
	const struct column **sort = field;
	str_vec names = {};
	const char *problem = set_list(def, &names, arg);

	vec__for_each(name, &names) {
		size_t i = 0;

		while (i < ARRAY_SIZE(keys) && strcmp(*name, keys[i][0]))
			i++;
		if (i < ARRAY_SIZE(keys))
			sort[**name == 'h'] = column__by_name(keys[i][1]);
		else
			problem =
				"choose from acq_max, acq_total, acq_count, hld_max, hld_total, hld_count";
	}
	vec__free(&names);
	return problem;
}

#define MAX_STACK_STORAGE (4 * 1024 * 1024)
#define LEAST_STACK_STORAGE (128 * 1024)

#define AT(member) offsetof(struct klockstat, member)

/* clang-format off */
static const struct option_def defs[] = {
	{ 'p', "pid", "PID", set_ids, AT(opts.target.pids), 0, 0, 0, "only this process" },
	{ 't', "tid", "TID", set_ids, AT(opts.target.tids), 0, 0, 0, "only this thread" },
	{ 'c', "caller", "PREFIX", set_string, AT(opts.view.filter.caller), 0, 0, 0, "only callers whose name starts so" },
	{ 'L', "lock", "LOCK", set_list, AT(opts.view.filter.locks), 0, 0, 0, "only this lock, by name or address" },
	{ 'n', "locks", "N", set_number, AT(opts.view.max_rows), 1, 0x7fffffff, 0, "rows in each table" },
	{ 's', "stacks", "N", set_number, AT(opts.trace.max_stack), 1, 0x7fffffff, 0, "frames of each stack" },
	{ 'S', "sort", "LIST", set_sort, AT(sort), 0, 0, 0, "{acq,hld}_{max,total,count}; default max" },
	{ 'P', "per-thread", NULL, set_flag, AT(per_thread), 0, 0, 0, "a row for each thread" },
	{ 'd', "duration", "SECONDS", set_seconds, AT(opts.duration), 0, 0, 0, "stop after this long" },
	{ 'i', "interval", "SECONDS", set_seconds, AT(opts.interval), 0, 0, 0, "print this often" },
	{ 'R', "reset", NULL, set_flag, AT(reset), 0, 0, 0, "start afresh in each interval" },
	{ 'T', "timestamp", NULL, set_flag, AT(timestamp), 0, 0, 0, "print the time before the tables" },
	{ 'M', "stack-storage-size", "N", set_number, AT(opts.trace.map_entries), 1, MAX_STACK_STORAGE, 0, "distinct stacks to make room for" },
	{ 'v', "verbose", NULL, set_flag, AT(verbose), 0, 0, 0, "print debug messages" },
	{ 'V', "version", NULL, set_flag, AT(wants_version), 0, 0, 0, "print the version" },
	{ '?', "usage", NULL, NULL, 0, 0, 0, 0, "print this help" },
};
/* clang-format on */

int klockstat__print(struct reporter *reporter, const struct profile *profile)
{
	struct klockstat *k = container_of(reporter->opts, struct klockstat, opts);
	time_t now = time(NULL);
	int err = 0;

	if (k->timestamp) {
		char clock[16];

		strftime(clock, sizeof(clock), "%T", localtime(&now));
		fprintf(sink__file(reporter->sink), "\n%s\n", clock);
	}
	for (size_t i = 0; !err && i < ARRAY_SIZE(k->sort); i++) {
		reporter->output = i ? &klockstat_holds_output : &klockstat_waits_output;
		k->opts.view.sort = (struct column_list){ { k->sort[i] }, 1 };
		column_list__count_holds(&k->opts.view.sort);
		err = reporter__print(reporter, profile);
	}
	return err;
}

int klockstat__parse(struct klockstat *k, int argc, char **argv)
{
	const struct option_table table = { .defs = defs,
					    .nr = ARRAY_SIZE(defs),
					    .usage = "klockstat [OPTIONS]",
					    .favoured = { " stacks verbose " } };
	struct options *opts = &k->opts;
	int rest;

	*k = (struct klockstat){ .sort = { column__by_name("wait_max"),
					   column__by_name("hold_max") } };
	rest = parse_options(&table, argc, argv, k);
	if (rest >= 0 && k->wants_version) {
		puts("klockstat of perf-locks version " VERSION);
		rest = PARSE_HELP;
	}
	opts->trace.max_stack = MIN(opts->trace.max_stack, STACK_MAX_DEPTH);
	if (rest >= 0 && (rest < argc || (k->per_thread && opts->trace.max_stack > 1))) {
		pr_err("%s", rest < argc ? internf("klockstat takes no argument: %s", argv[rest]) :
					   "-P has no stacks, so it cannot go with -s");
		rest = PARSE_ERROR;
	}
	if (rest < 0) {
		options__release(opts);
		return rest;
	}
	msg__set_level(k->verbose ? MSG_DEBUG : MSG_NORMAL);
	opts->format = &klockstat_waits_output;
	opts->view.cumulative = !k->reset;
	opts->view.measures = BIT(MEASURE_HOLD);
	opts->view.dims = k->per_thread ? DIM_THREAD : DIM_CALLER;
	if (opts->trace.max_stack > 1)
		opts->view.dims |= DIM_STACK;
	/* PREEMPT_RT reports the waits for the first two as the others. */
	parse_list("mutex,rwsem,rt-mutex,rwlock-rt", &opts->view.filter.types);
	/* It sizes the maps of waits, holds and rows too, which a few stacks must not starve. */
	if (opts->trace.map_entries)
		opts->trace.map_entries = MAX(opts->trace.map_entries, LEAST_STACK_STORAGE);
	opts->trace.sources = BIT(SOURCE_KERNEL);
	trace_opts__set_view(&opts->trace, opts->view.dims, opts->view.measures,
			     &opts->view.filter);
	return rest;
}
