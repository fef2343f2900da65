// SPDX-License-Identifier: GPL-2.0
#include "cmd/options.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/sink.h"
#include "base/units.h"
#include "bpf_skel/kernel/kernel_data.h"
#include "cmd/perf_lock.h"

#include <ctype.h>
#include <string.h>

#define MAX_DELAY_NS (10 * NSEC_PER_MSEC)
#define MAX_MAP_ENTRIES (4 * 1024 * 1024)

const char *choose_from(char *names)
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
			problem = "choose from kernel, pthread, postgres, mysql, file, all";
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
	if (strpbrk(arg, ":+."))
		return "the cells themselves use that; try a comma, a semicolon, | or a tab";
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

static bool parse_percent(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	return isdigit((u8)*text) && (!*end || !strcmp(end, "%"));
}

static const char *set_overhead(const struct option_def *def __maybe_unused, void *field,
				const char *arg)
{
	double percent;

	if (!parse_percent(arg, &percent) || percent < 0.01 || percent > 100)
		return "not a percentage from 0.01 to 100, such as 2";
	*(double *)field = percent / 100;
	return NULL;
}

static const char *set_fail_above(const struct option_def *def __maybe_unused, void *field,
				  const char *arg)
{
	container_of(field, struct options, fail_above)->has_fail_above = true;
	return parse_percent(arg, field) ? NULL : "not a percentage, such as 10";
}

/* A bare 100 could mean milliseconds as well as the seconds of the other options. */
static const char *set_threshold(const struct option_def *def __maybe_unused, void *field,
				 const char *arg)
{
	if (!*arg || isdigit((u8)arg[strlen(arg) - 1]) || !parse_time(arg, 1, field) ||
	    *(u64 *)field < NSEC_PER_MSEC)
		return "not a time of at least 1ms with its unit, such as 100ms or 2s";
	return NULL;
}

static const char *set_bytes(const struct option_def *def __maybe_unused, void *field,
			     const char *arg)
{
	size_t digits = strspn(arg, "0123456789");
	const char *units = "KMG",
		   *unit = arg[digits] ? strchr(units, toupper((u8)arg[digits])) : NULL;

	if (arg[digits + !!unit] || !parse_number(intern_n(arg, digits), 1, 1ULL << 33, field))
		return "not a size, such as 500000, 64K, 100M or 2G";
	*(u64 *)field <<= unit ? 10 * (unit - units + 1) : 0;
	return NULL;
}

static const char *add_one(const struct option_def *def __maybe_unused, void *field,
			   const char *arg __maybe_unused)
{
	++*(int *)field;
	return NULL;
}

/* perf looks at the limit only once it has printed a row. */
static const char *set_entries(const struct option_def *def, void *field, const char *arg)
{
	const char *problem = set_number(def, field, arg);

	*(u64 *)field = MAX(*(u64 *)field, 1);
	return problem;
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
#define OPT_ENTRIES(commands, help)                                                                \
	{                                                                                          \
		'E', "entries", "N", set_entries, AT(view.max_rows), 0, 0x7fffffff, commands, help \
	}
#define OPT_DIM(letter, name, bits, commands, help)                                  \
	{                                                                            \
		letter, name, NULL, set_bits, AT(view.dims), bits, 0, commands, help \
	}
#define OPT_MEASURE(name, measure, commands, help)                                          \
	{                                                                                   \
		0, name, NULL, set_bits, AT(view.measures), BIT(measure), 0, commands, help \
	}

#define LIVE CMD_LIVE
#define VIEW CMD_CONTENTION
#define ROWS (CMD_CONTENTION | CMD_TOP)
#define TABLE (ROWS | CMD_REPORT)
#define FILTERS (CMD_LIVE | CMD_DIFF)
#define FILES CMD_FILES
/* Beside the subcommands' bits: what is of no use to the pthread subcommand, or to postgres. */
#define NOT_PTHREAD (1U << 30)
#define NOT_POSTGRES (1U << 31)
#define KERNELS (NOT_PTHREAD | NOT_POSTGRES)

/* clang-format off */
static const struct option_def defs[] = {
	OPT('a', "all-cpus", NULL, set_flag, target.system_wide, LIVE, "trace the whole machine"),
	OPT('a', "all-cpus", NULL, set_flag, target.system_wide, CMD_STUCK, "look at the whole machine (the default)"),
	OPT('C', "cpu", "LIST", set_cpus, target.cpu_list, LIVE, "waits that begin on these CPUs"),
	OPT('p', "pid", "LIST", set_ids, target.pids, LIVE, "these processes, and what they start"),
	OPT('p', "pid", "LIST", set_ids, target.pids, CMD_STUCK, "only this one process, and whoever holds it up"),
	OPT(0, "tid", "LIST", set_ids, target.tids, LIVE | NOT_POSTGRES, "these threads, and what they start"),
	OPT('G', "cgroup-filter", "LIST", set_list, target.cgroups, LIVE | CMD_STUCK, "these cgroups, and those below"),
	OPT('b', "use-bpf", NULL, set_flag, use_bpf, VIEW, "trace live; any target implies it"),
	OPT('b', "use-bpf", NULL, set_flag, use_bpf, LIVE & ~VIEW, NULL),
	OPT(0, "source", "LIST", set_sources, trace.sources, VIEW | CMD_SERVE, "kernel (default), pthread, postgres, mysql, file or all"),
	OPT(0, "source", "LIST", set_sources, trace.sources, CMD_FINDINGS | CMD_TOP, "kernel, pthread, postgres, mysql or file (default: all that apply)"),
	OPT(0, "pgdata", "DIR", set_string, trace.pgdata, LIVE | CMD_STUCK | NOT_PTHREAD, "postgres: the cluster with this data directory"),
	OPT(0, "binary", "PATH", set_string, trace.binary, LIVE | NOT_PTHREAD, "postgres: every server that runs from this file"),
	OPT(0, "duration", "SECONDS", set_seconds, duration, LIVE, "stop after this long"),
	OPT('I', "interval", "SECONDS", set_seconds, interval, VIEW, "report each interval by itself"),
	OPT('I', "interval", "SECONDS", set_seconds, interval, CMD_TOP, "refresh this often (default 1)"),
	OPT('I', "interval", "SECONDS", set_seconds, interval, CMD_SERVE, "write --textfile this often (default 5)"),
	OPT(0, "cumulative", NULL, set_flag, view.cumulative, VIEW, "with -I, keep adding"),

	OPT('i', "input", "FILE", set_string, input, FILES, "read this file (default perf.data); - for a pipe"),
	OPT('i', "input", "FILE", set_string, input, CMD_WHY, "read what --record or --format json saved; - for a pipe"),
	OPT('i', "input", "FILE", set_string, input, CMD_WATCH | CMD_STUCK, "read what --record saved; - for a pipe"),
	OPT(0, "record", "FILE", set_string, record, CMD_CAUSES, "also save the events, from which -i gives the same answer"),
	OPT('D', "dump-raw-trace", NULL, set_flag, dump, FILES | KERNELS, "print each record of the file"),

	OPT_DIM('t', "threads", DIM_THREAD, TABLE | CMD_INFO, "a row for each thread"),
	OPT_DIM('l', "lock-addr", DIM_LOCK | DIM_ADDR, ROWS, "a row for each lock"),
	OPT_DIM('m', "map", DIM_LOCK | DIM_ADDR, CMD_INFO, "a row for each lock"),
	OPT('c', "combine-locks", NULL, set_flag, combine_locks, CMD_REPORT, "one row for the locks of one name"),
	OPT_DIM('g', "lock-cgroup", DIM_CGROUP, VIEW, "a row for each cgroup"),
	OPT_DIM(0, "caller", DIM_CALLER, VIEW, "a row for each caller, also with -t, -l or -g"),
	OPT_DIM('o', "lock-owner", DIM_HOLDER, ROWS, "charge each wait to the lock's holders"),
	OPT_MEASURE("hold", MEASURE_HOLD, ROWS, "also time every acquisition and hold; costly"),
	OPT_MEASURE("futex-calls", MEASURE_UNSLEPT, ROWS | NOT_POSTGRES, "pthread: also count futex calls that did not sleep"),
	OPT_DIM(0, "init-stacks", DIM_INIT, VIEW | NOT_POSTGRES, "pthread: where each lock was initialised"),
	OPT_DIM(0, "user-stacks", DIM_USER_STACK, VIEW | KERNELS, "kernel: also the stack of the program that waited"),
	OPT_DIM(0, "queries", DIM_QUERY, ROWS | NOT_PTHREAD, "databases: a row for each statement, without its literals"),
	OPT(0, "idle", NULL, set_flag, trace.idle, (LIVE & ~CMD_FINDINGS) | NOT_POSTGRES, "pthread: also condition, semaphore, barrier and join waits"),
	OPT(0, "idle-in", "LIST", set_list, trace.functions.idle, LIVE | CMD_STUCK | NOT_POSTGRES, "pthread: waits in these functions are idle ones"),
	OPT(0, "busy-in", "LIST", set_list, trace.functions.busy, LIVE | CMD_STUCK | NOT_POSTGRES, "pthread: waits in these functions are for a lock"),
	OPT(0, "wrappers", "LIST", set_list, trace.functions.wrappers, LIVE | CMD_STUCK | NOT_POSTGRES, "pthread: skip these functions to find the caller"),
	OPT(0, "events", NULL, set_flag, view.events, CMD_CONTENTION, "print each wait and hold as it happens"),
	OPT('v', "verbose", NULL, add_one, verbose, ROWS | CMD_CAUSES, "show call stacks; twice, debug messages too"),
	OPT('v', "verbose", NULL, add_one, verbose, CMD_SERVE, "twice, print debug messages"),
	OPT('v', "verbose", NULL, add_one, verbose, (FILES & ~VIEW) | CMD_DIFF, NULL),
	OPT(0, "lines", NULL, set_flag, trace.symbols.lines, ROWS | CMD_CAUSES, "show source lines and inlined calls"),
	OPT(0, "symfs", "DIR", set_string, trace.symbols.symfs, LIVE | CMD_STUCK | CMD_DIFF, "look there for programs and their debug files, also for a saved run"),
	OPT(0, "hist", NULL, set_flag, view.hist, VIEW, "show a histogram for each row"),

	OPT('Y', "type-filter", "LIST", set_list, types, FILTERS, "only these types of lock"),
	OPT('L', "lock-filter", "LIST", set_list, view.filter.locks, FILTERS, "only these locks, by name or address"),
	OPT('S', "callstack-filter", "LIST", set_list, view.filter.functions, FILTERS, "only stacks with one of these functions"),

	OPT('k', "key", "LIST", set_columns, view.sort, TABLE, "sort by these columns"),
	OPT('F', "field", "LIST", set_columns, view.fields, TABLE, "show these columns"),
	OPT_ENTRIES(TABLE | CMD_DIFF, "show only the first rows"),
	OPT_ENTRIES(CMD_FINDINGS, "show this many findings"),
	OPT('x', "field-separator", "TEXT", set_separator, view.separator, VIEW, "print cells with this between them"),
	OPT(0, "format", "NAME", set_format, format, VIEW, "table, csv, json, folded, pprof or html, to standard output"),
	OPT(0, "format", "NAME", set_format, format, CMD_DIFF | CMD_STUCK | CMD_WATCH, "table or json"),
	OPT(0, "format", "NAME", set_format, format, CMD_WHY, "table, json, html, trace, folded or pprof, to standard output"),
	OPT(0, "output", "FILE", set_string, output, FILES | CMD_DIFF | CMD_STUCK | CMD_WHY, "write the report to this file"),
	OPT('q', "quiet", NULL, set_flag, view.quiet, VIEW | CMD_REPORT, "print only the rows"),
	OPT('q', "quiet", NULL, set_flag, view.quiet, CMD_INFO | CMD_SCRIPT | CMD_SERVE, "print no warnings"),
	OPT('q', "quiet", NULL, set_flag, view.quiet, CMD_FINDINGS, "print no advice and no notes"),

	OPT(0, "fail-above", "PERCENT", set_fail_above, fail_above, CMD_DIFF, "exit 1 if wait time grew by more"),
	OPT(0, "max-overhead", "PERCENT", set_overhead, trace.max_overhead, CMD_WHY | CMD_SERVE, "shed detail to take at most this much of any CPU"),
	OPT(0, "max-overhead", "PERCENT", set_overhead, trace.max_overhead, CMD_WATCH, "shed detail to take at most this much of any CPU (default 2)"),
	OPT(0, "threshold", "TIME", set_threshold, threshold, CMD_WATCH, "a wait of this length is a stall (default 100ms)"),
	OPT(0, "dir", "DIR", set_string, dir, CMD_WATCH, "save each stall here, for why -i"),
	OPT(0, "dir-size", "BYTES", set_bytes, dir_bytes, CMD_WATCH, "past this, the oldest files go (default 100M)"),
	OPT(0, "causes", NULL, set_flag, with_causes, CMD_SERVE, "also the waiting by kind of cause; it costs what why does"),
	OPT(0, "listen", "[ADDRESS:]PORT", set_string, listen, CMD_SERVE, "default 127.0.0.1:9747"),
	OPT(0, "textfile", "PATH", set_string, textfile, CMD_SERVE, "write the metrics here, every -I seconds (default 5)"),
	OPT_NUMBER(0, "max-callers", max_callers, 1, 100000, CMD_SERVE, "most label sets with series of their own (default 200)"),
	OPT('J', "inject-delay", "TIME@LOCK", set_delay, trace, CMD_CONTENTION | KERNELS, "hold this kernel lock longer after each wait for it"),
	OPT_NUMBER('M', "map-nr-entries", trace.map_entries, 1, MAX_MAP_ENTRIES, LIVE, "size of the BPF maps"),
	OPT_NUMBER(0, "max-stack", trace.max_stack, 1, STACK_MAX_DEPTH, (LIVE & ~CMD_SERVE) | CMD_STUCK, "frames to keep, from the caller on (default 32)"),
	OPT_NUMBER(0, "max-stack", trace.max_stack, 1, STACK_MAX_DEPTH, CMD_SERVE, "frames that -S searches (default 32)"),
	OPT_NUMBER(0, "stack-skip", trace.stack_skip, 0, STACK_MAX_DEPTH, VIEW | KERNELS, "raw frames to drop before looking for the caller"),
	OPT(0, "kallsyms", "FILE", set_string, trace.symbols.kallsyms, LIVE | FILES | CMD_DIFF | KERNELS, "read the kernel's symbols from here"),
	OPT(0, "vmlinux", "FILE", set_string, trace.symbols.vmlinux, LIVE | FILES | CMD_DIFF | KERNELS, "the kernel's ELF file, for variables and lines"),
	OPT('f', "force", NULL, set_nothing, input, FILES, NULL),
};
/* clang-format on */

/* @source is the one that the subcommand is named after, if any. */
static struct option_table table_for(enum command_bit command, const char *usage, int source)
{
	struct option_table table = { .defs = defs,
				      .nr = ARRAY_SIZE(defs),
				      .command = command,
				      .usage = usage,
				      .mixed = command == CMD_DIFF };

	if (source == SOURCE_PTHREAD || source == SOURCE_POSTGRES) {
		table.unlisted = source == SOURCE_PTHREAD ? NOT_PTHREAD : NOT_POSTGRES;
		table.postscript =
			"A source that --source adds brings its options: see 'contention -h'.";
	}
	perf_lock__adapt(&table);
	return table;
}

/* What we refuse as contradictory, perf settles by passing over one of the two. */
static void drop_what_perf_ignores(struct options *opts)
{
	if (opts->use_bpf) {
		opts->input = NULL;
		opts->dump = false;
	}
	if (opts->view.dims & DIM_THREAD)
		opts->combine_locks = false;
}

/* Recordings and saved runs are spared where they are opened. */
static int spare_named_files(const struct options *opts)
{
	const struct trace_opts *trace = &opts->trace;
	const char *command = opts->target.command ? opts->target.command[0] : "";
	const char *read[] = { trace->symbols.kallsyms, trace->symbols.vmlinux, trace->binary,
			       strchr(command, '/') ? command : NULL };
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(read); i++) {
		err = sink__spare("--output", opts->output, read[i]);
		err = err ?: sink__spare("--record", opts->record, read[i]);
		err = err ?: sink__spare("--textfile", opts->textfile, read[i]);
	}
	return err;
}

/* libdw takes a relative directory as one beside each file. */
static int set_symfs(const char *dir)
{
	char *whole = dir ? realpath(dir, NULL) : NULL;

	if (dir && !whole)
		return fail_errno("--symfs %s", dir);
	binary_symfs = intern(whole);
	free(whole);
	return 0;
}

int options__parse(struct options *opts, enum command_bit command, const char *usage, int argc,
		   char **argv)
{
	const struct option_table table = table_for(command, usage, source__by_name(argv[0]));
	const char *problem;
	int rest;

	*opts = (struct options){};
	rest = parse_options(&table, argc, argv, opts);
	if (rest < 0) {
		options__release(opts);
		return rest;
	}
	if (opts->verbose > 1)
		msg__set_level(MSG_DEBUG);
	else
		msg__set_level(opts->view.quiet ? MSG_QUIET : MSG_NORMAL);
	if (rest < argc && command != CMD_DIFF)
		opts->target.command = argv + rest;
	/* A source's name is short for "contention --source NAME". */
	if (source__by_name(argv[0]) > 0)
		opts->trace.sources |= BIT(source__by_name(argv[0]));
	if (perf_lock__is_imitated())
		drop_what_perf_ignores(opts);
	home_made__choose(&opts->trace.functions);
	problem = options__settle(opts, command);
	if (problem)
		pr_err("%s", problem);
	else if (!spare_named_files(opts) && !set_symfs(opts->trace.symbols.symfs))
		return rest;
	options__release(opts);
	return problem ? PARSE_ERROR : PARSE_FAILURE;
}

void options__release(struct options *opts)
{
	target__release(&opts->target);
	filter__release(&opts->view.filter);
	vec__free(&opts->types);
	vec__free(&opts->view.timeline);
	vec__free(&opts->trace.delays);
	home_made__choose(NULL);
	vec__free(&opts->trace.functions.idle);
	vec__free(&opts->trace.functions.busy);
	vec__free(&opts->trace.functions.wrappers);
}
