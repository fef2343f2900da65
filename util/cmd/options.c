// SPDX-License-Identifier: GPL-2.0
#include "cmd/options.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "bpf_skel/kernel_data.h"

#include <ctype.h>
#include <string.h>

#define MAX_DELAY_NS (10 * NSEC_PER_MSEC)
#define MAX_MAP_ENTRIES (4 * 1024 * 1024)

static const char *choose_from(char *names)
{
	const char *problem = internf("choose from %s", names);

	free(names);
	return problem;
}

static const char *set_columns(const struct option_def *def, void *field, const char *arg)
{
	str_vec names = {};
	const char *problem = set_list(def, &names, arg);

	vec__for_each(name, &names) {
		if (column__by_name(*name))
			column_list__add(field, column__by_name(*name));
		else
			problem = choose_from(column__names());
	}
	vec__free(&names);
	return problem;
}

static const char *set_sources(const struct option_def *def, void *field, const char *arg)
{
	str_vec names = {};
	const char *problem = set_list(def, &names, arg);

	vec__for_each(name, &names) {
		if (!strcmp(*name, "all"))
			*(u32 *)field |= BIT(NR_SOURCES) - 1;
		else if (source__by_name(*name) >= 0)
			*(u32 *)field |= BIT(source__by_name(*name));
		else
			problem = "choose from kernel, pthread, postgres, all";
	}
	vec__free(&names);
	return problem;
}

static const char *set_format(const struct option_def *def __maybe_unused, void *field,
			      const char *arg)
{
	*(const struct output_ops **)field = output__by_name(arg);
	return output__by_name(arg) ? NULL : choose_from(output__names());
}

static const char *set_cpus(const struct option_def *def __maybe_unused, void *field,
			    const char *arg)
{
	u64_vec cpus = {};
	bool valid = cpu_map__parse(arg, MAX_CPUS, &cpus);

	vec__free(&cpus);
	*(const char **)field = arg;
	return valid ? NULL : "not a list of CPUs, such as 0,2-3";
}

static const char *set_separator(const struct option_def *def, void *field, const char *arg)
{
	if (!strcmp(arg, "\\t"))
		arg = "\t";
	for (const char *c = arg; *c; c++) {
		if (!(ispunct((u8)*c) || *c == '\t') || strchr(":+._\\", *c))
			return "the cells themselves use that; try a comma, a semicolon, | or a tab";
	}
	return set_string(def, field, arg);
}

static const char *set_delay(const struct option_def *def __maybe_unused, void *field,
			     const char *arg)
{
	struct trace_opts *trace = field;
	const char *at = strchr(arg, '@');
	u64 ns;

	if (!at || !at[1] || !parse_time(intern_n(arg, at - arg), 1, &ns) || ns > MAX_DELAY_NS)
		return "not TIME@LOCK with a time of at most 10 ms, as in 100us@tasklist_lock";
	if (trace->delays.nr == MAX_DELAYS)
		return internf("at most %d locks can be delayed", MAX_DELAYS);
	vec__push(&trace->delays, (struct lock_delay){ at + 1, ns });
	return NULL;
}

static const char *add_one(const struct option_def *def __maybe_unused, void *field,
			   const char *arg __maybe_unused)
{
	++*(int *)field;
	return NULL;
}

#define AT(member) offsetof(struct options, member)
#define OPT(letter, name, arg, set, member, commands, help)              \
	{                                                                \
		letter, name, arg, set, AT(member), 0, 0, commands, help \
	}
#define OPT_NUMBER(letter, name, member, least, most, commands, help)                  \
	{                                                                              \
		letter, name, "N", set_number, AT(member), least, most, commands, help \
	}
#define OPT_DIM(letter, name, bits, commands, help)                                  \
	{                                                                            \
		letter, name, NULL, set_bits, AT(view.dims), bits, 0, commands, help \
	}

#define LIVE CMD_CONTENTION
#define VIEW CMD_CONTENTION
#define TABLE (VIEW | CMD_REPORT)
#define FILES (CMD_CONTENTION | CMD_REPORT | CMD_INFO | CMD_SCRIPT)

/* clang-format off */
static const struct option_def defs[] = {
	OPT('a', "all-cpus", NULL, set_flag, target.system_wide, LIVE, "trace the whole machine"),
	OPT('C', "cpu", "LIST", set_cpus, target.cpu_list, LIVE, "waits that begin on these CPUs"),
	OPT('p', "pid", "LIST", set_ids, target.pids, LIVE, "these processes, and what they start"),
	OPT(0, "tid", "LIST", set_ids, target.tids, LIVE, "these threads, and what they start"),
	OPT('G', "cgroup-filter", "LIST", set_list, target.cgroups, LIVE, "these cgroups, and those below"),
	OPT('b', "use-bpf", NULL, set_flag, use_bpf, LIVE, "trace live; any target implies it"),
	OPT(0, "source", "LIST", set_sources, trace.sources, LIVE, "kernel (default), pthread, postgres or all"),
	OPT(0, "pgdata", "DIR", set_string, trace.pgdata, LIVE, "postgres: the cluster with this data directory"),
	OPT(0, "binary", "PATH", set_string, trace.binary, LIVE, "postgres: every server that runs from this file"),
OPT(0, "duration", "SECONDS", set_seconds, duration, LIVE, "stop after this long"),
	OPT('I', "interval", "SECONDS", set_seconds, interval, LIVE, "report each interval by itself"),
	OPT(0, "cumulative", NULL, set_flag, view.cumulative, VIEW, "with -I, keep adding"),

	OPT('i', "input", "FILE", set_string, input, FILES, "read this file (default perf.data); - for a pipe"),
	OPT('D', "dump-raw-trace", NULL, set_flag, dump, FILES, "print each record of the file"),

	OPT_DIM('t', "threads", DIM_THREAD, TABLE | CMD_INFO, "a row for each thread"),
	OPT_DIM('l', "lock-addr", DIM_LOCK | DIM_ADDR, VIEW, "a row for each lock"),
	OPT_DIM('m', "map", DIM_LOCK | DIM_ADDR, CMD_INFO, "a row for each lock"),
	OPT('c', "combine-locks", NULL, set_flag, combine_locks, CMD_REPORT, "one row for the locks of one name"),
	OPT_DIM('g', "lock-cgroup", DIM_CGROUP, VIEW, "a row for each cgroup"),
	OPT_DIM(0, "caller", DIM_CALLER, VIEW, "a row for each caller, also with -t, -l or -g"),
	OPT_DIM('o', "lock-owner", DIM_HOLDER, VIEW, "charge each wait to the lock's holders"),
	OPT_DIM(0, "hold", DIM_HOLD, VIEW, "also time every acquisition and hold; costly"),
	OPT_DIM(0, "init-stacks", DIM_INIT, VIEW, "pthread: where each lock was initialised"),
	OPT_DIM(0, "queries", DIM_QUERY, VIEW, "postgres: a row for each statement, without its literals"),
OPT(0, "idle", NULL, set_flag, trace.idle, LIVE, "pthread: also condition, semaphore, barrier and join waits"),
	OPT(0, "events", NULL, set_flag, view.events, CMD_CONTENTION, "print each wait and hold as it happens"),
OPT('v', "verbose", NULL, add_one, verbose, 0, "show call stacks; twice, debug messages too"),
	OPT(0, "lines", NULL, set_flag, trace.symbols.lines, VIEW, "show source lines and inlined calls"),
	OPT(0, "hist", NULL, set_flag, view.hist, VIEW, "show a histogram for each row"),

	OPT('Y', "type-filter", "LIST", set_list, types, VIEW, "only these types of lock"),
	OPT('L', "lock-filter", "LIST", set_list, view.filter.locks, VIEW, "only these locks, by name or address"),
	OPT('S', "callstack-filter", "LIST", set_list, view.filter.functions, VIEW, "only stacks with one of these functions"),

	OPT('k', "key", "LIST", set_columns, view.sort, TABLE, "sort by these columns"),
	OPT('F', "field", "LIST", set_columns, view.fields, TABLE, "show these columns"),
	OPT_NUMBER('E', "entries", view.max_rows, 1, 0x7fffffff, TABLE, "show only the first rows"),
	OPT('x', "field-separator", "TEXT", set_separator, view.separator, VIEW, "print cells with this between them"),
	OPT(0, "format", "NAME", set_format, format, VIEW, "table, csv or json, to standard output"),
	OPT(0, "output", "FILE", set_string, output, FILES, "write the report to this file"),
	OPT('q', "quiet", NULL, set_flag, view.quiet, 0, "print only the rows"),

	OPT('J', "inject-delay", "TIME@LOCK", set_delay, trace, CMD_CONTENTION, "hold this kernel lock longer after each wait for it"),
OPT_NUMBER('M', "map-nr-entries", trace.map_entries, 1, MAX_MAP_ENTRIES, LIVE, "size of the BPF maps"),
	OPT_NUMBER(0, "max-stack", trace.max_stack, 1, STACK_MAX_DEPTH, VIEW, "frames to keep, from the caller on (default 32)"),
	OPT_NUMBER(0, "stack-skip", trace.stack_skip, 0, STACK_MAX_DEPTH, VIEW, "raw frames to drop before looking for the caller"),
	OPT(0, "kallsyms", "FILE", set_string, trace.symbols.kallsyms, 0, "read the kernel's symbols from here"),
	OPT(0, "vmlinux", "FILE", set_string, trace.symbols.vmlinux, 0, "the kernel's ELF file, for variables and lines"),
	OPT('f', "force", NULL, set_flag, force, 0, "do not complain, do it"),
};
/* clang-format on */

bool options__is_live(const struct options *opts)
{
	return !opts->input;
}

const struct output_ops *options__output(const struct options *opts)
{
	return opts->view.separator ? &separated_output : opts->format ?: &table_output;
}

static const char *resolve_types(struct options *opts)
{
	vec__for_each(word, &opts->types) {
		const char *type = lock_type__parse(*word, opts->trace.sources);

		if (!type)
			return internf("-Y %s: %s", *word,
				       choose_from(lock_type__list(opts->trace.sources)));
		vec__push(&opts->view.filter.types, type);
	}
	return NULL;
}

static void choose_columns(struct view_opts *view, enum command_bit command)
{
	bool report = command == CMD_REPORT;

	if (!view->fields.nr && (view->dims & DIM_HOLD))
		set_columns(NULL, &view->fields,
			    "contended,wait_total,wait_max,acquired,hold_total,hold_max,avg_hold");
	if (!view->sort.nr && (view->dims & DIM_HOLD))
		set_columns(NULL, &view->sort, "wait_total,hold_total");
	if (!view->fields.nr)
		set_columns(NULL, &view->fields,
			    report ? "acquired,contended,avg_wait,wait_total,wait_max,wait_min" :
				     "contended,wait_total,wait_max,avg_wait");
	if (!view->sort.nr)
		set_columns(NULL, &view->sort, report ? "acquired" : "wait_total");
	/* As in perf, what the rows are sorted by is always shown. */
	for (size_t i = 0; i < view->sort.nr; i++)
		column_list__add(&view->fields, view->sort.at[i]);
	if (view->dims & DIM_HOLD) {
		column_list__count_holds(&view->fields);
		column_list__count_holds(&view->sort);
	}
}

static u32 usual_dimensions(const struct options *opts, enum command_bit command)
{
	switch (command) {
	case CMD_REPORT:
		return opts->combine_locks ? DIM_LOCK : DIM_LOCK | DIM_ADDR;
	case CMD_INFO:
		return DIM_THREAD | DIM_LOCK | DIM_ADDR;
	default:
		return DIM_CALLER;
	}
}

static void choose_input(struct options *opts)
{
	if (!opts->input && !(opts->trace.sources & ~BIT(SOURCE_KERNEL)) && !opts->use_bpf &&
	    !target__is_set(&opts->target) && !opts->target.command && !opts->duration &&
	    !opts->interval)
		opts->input = "perf.data";
}

static const char *find_input_conflict(const struct options *opts, enum command_bit command)
{
	if (opts->target.command && !(command & LIVE))
		return internf("'%s': this subcommand takes no argument; name a file with -i",
			       opts->target.command[0]);
	if (!opts->input && (opts->trace.sources & BIT(SOURCE_PTHREAD)) &&
	    !target__is_set(&opts->target) && !opts->target.command)
		return "name what to trace: -p PID, -a, or -- COMMAND";
	if (!opts->input)
		return opts->dump ? "-D prints a file's records, and a live trace has none" : NULL;
	if (opts->use_bpf || opts->target.command || opts->duration || opts->trace.map_entries)
		return internf(
			"%s is for a live trace, and this reads %s; leave it out, or give -a, -p or a command in place of -i",
			opts->use_bpf	     ? "-b" :
			opts->duration	     ? "--duration" :
			opts->target.command ? "a command" :
					       "-M",
			opts->input);
	return NULL;
}

static void choose_dimensions(struct options *opts, enum command_bit command)
{
	u32 *dims = &opts->view.dims;

	if (!(*dims & ~(DIM_HOLDER | DIM_HOLD | DIM_INIT)))
		*dims |= usual_dimensions(opts, command);
	if (opts->verbose && (command & VIEW))
		*dims |= DIM_CALLER | DIM_STACK;
	/* As in perf, the threads are then the owners. */
	if (*dims & DIM_HOLDER)
		*dims &= ~DIM_THREAD;
	/* In a program, the lock's name says more than its type. */
	if ((*dims & (DIM_CALLER | DIM_QUERY)) && (opts->trace.sources & ~BIT(SOURCE_KERNEL)))
		*dims |= DIM_LOCK;
	opts->trace.filter = &opts->view.filter;
	opts->trace.dims = opts->view.dims | filter__dims(&opts->view.filter);
}

static const char *find_source_conflict(const struct options *opts)
{
	u32 sources = opts->trace.sources;

	if (!opts->input && (opts->view.dims & DIM_INIT) && !(sources & BIT(SOURCE_PTHREAD)))
		return "--init-stacks is for pthread locks; use the pthread subcommand";
	if ((opts->trace.pgdata || opts->trace.binary ||
	     ((opts->view.dims & DIM_QUERY) && !opts->input)) &&
	    (opts->input || !(sources & BIT(SOURCE_POSTGRES))))
		return "--pgdata, --binary and --queries are for PostgreSQL's locks; use the postgres subcommand";
	if (!!opts->trace.pgdata + !!opts->trace.binary +
		    (sources == BIT(SOURCE_POSTGRES) && opts->target.pids.nr) >
	    1)
		return "choose the server by just one of -p, --pgdata and --binary";
	if (sources == BIT(SOURCE_POSTGRES) && opts->target.tids.nr && !opts->input)
		return "--tid cannot choose a PostgreSQL cluster; -p takes any of its processes";
	if (opts->trace.delays.nr && (opts->input || !(sources & BIT(SOURCE_KERNEL))))
		return "-J is for a live trace of kernel locks";
	if (opts->trace.idle && (opts->input || !(sources & BIT(SOURCE_PTHREAD))))
		return "--idle is for a live trace of pthread locks; use the pthread subcommand";
	if (opts->view.events && (opts->input || (sources & BIT(SOURCE_KERNEL))))
		return "--events cannot stream from inside the kernel's locking code, or from a file; use record and script";
	if (opts->view.events && !options__output(opts)->write_event)
		return "--events needs the table, or --format json";
	if (!(sources & BIT(SOURCE_KERNEL)) &&
	    (opts->trace.stack_skip || opts->trace.symbols.kallsyms || opts->trace.symbols.vmlinux))
		return "--stack-skip, --kallsyms and --vmlinux are for kernel locks";
	for (size_t i = 0; i < opts->view.fields.nr; i++) {
		if (opts->view.fields.at[i]->of_holds && !(opts->view.dims & DIM_HOLD))
			return internf("the column %s needs --hold", opts->view.fields.at[i]->name);
	}
	return NULL;
}

static const char *find_conflict(const struct options *opts)
{
	const struct output_ops *output = options__output(opts);
	const struct target *target = &opts->target;

	if (target->system_wide && (target->pids.nr || target->tids.nr))
		return "-a traces every task, so it cannot go with -p or --tid";
	if (opts->view.cumulative && !opts->interval)
		return "--cumulative adds up intervals, so it needs -I";
	if (opts->view.separator && opts->format && opts->format != &csv_output)
		return internf("-x is a format of its own, so it cannot go with --format %s",
			       opts->format->name);
	if (opts->view.hist && (output == &separated_output || output == &csv_output))
		return "--hist does not fit in cells; use the table, or --format json";
	if (opts->trace.symbols.lines && !(opts->view.dims & DIM_CALLER))
		return "--lines adds to callers, and this view has none; add --caller or -v";
	return NULL;
}

int options__parse(struct options *opts, enum command_bit command, const char *usage, int argc,
		   char **argv)
{
	const struct option_table table = { defs, ARRAY_SIZE(defs), command, usage };
	const char *problem;
	int rest;

	*opts = (struct options){};
	rest = parse_options(&table, argc, argv, opts);
	if (rest < 0) {
		options__release(opts);
		return rest;
	}
	msg__set_level(opts->verbose > 1 ? MSG_DEBUG : opts->view.quiet ? MSG_QUIET : MSG_NORMAL);
	if (rest < argc)
		opts->target.command = argv + rest;
	/* A source's name is short for "contention --source NAME". */
	if (source__by_name(argv[0]) > 0)
		opts->trace.sources |= BIT(source__by_name(argv[0]));
	opts->names_source = opts->trace.sources != 0;
	opts->trace.sources = opts->trace.sources ?: BIT(SOURCE_KERNEL);
	choose_input(opts);
	choose_dimensions(opts, command);
	choose_columns(&opts->view, command);
	problem = resolve_types(opts)		     ?:
			  find_conflict(opts)	     ?:
			  find_source_conflict(opts) ?:
						       find_input_conflict(opts, command);
	if (!problem)
		return rest;
	pr_err("%s", problem);
	options__release(opts);
	return PARSE_ERROR;
}

void options__release(struct options *opts)
{
	target__release(&opts->target);
	filter__release(&opts->view.filter);
	vec__free(&opts->types);
	vec__free(&opts->trace.delays);
}
