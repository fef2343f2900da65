// SPDX-License-Identifier: GPL-2.0
/* Which options cannot go together, and why. */
#include "base/intern.h"
#include "cmd/options.h"

#include <string.h>

static const char *find_output_conflict(const struct options *opts)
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
	if (opts->command == CMD_SERVE && opts->interval && !opts->textfile)
		return "-I is how often --textfile is written; a scrape is always up to date";
	if (opts->with_causes && opts->trace.idle)
		return "--causes explains waits for locks, so it cannot go with --idle";
	if (opts->record && !strcmp(opts->record, "-"))
		return "--record needs a file; for a pipe, give its name, as in >(ssh ...)";
	if (opts->record && opts->output && !strcmp(opts->record, opts->output))
		return "--record and --output name the same file";
	if (opts->dir_bytes && !opts->dir)
		return "--dir-size is the budget of a folder, so it needs --dir";
	if (opts->combine_locks && (opts->view.dims & DIM_THREAD))
		return "-c joins locks, and -t shows none";
	if (opts->interval && (output == &folded_output || output == &pprof_output))
		return internf("--format %s has no place for intervals, so it cannot go with -I",
			       output->name);
	if (opts->typed.fields.nr && (output == &json_output || output->whole_run))
		return internf("--format %s has fixed fields, so it cannot go with -F",
			       output->name);
	if (opts->view.cumulative && output->whole_run)
		return internf(
			"--format %s always covers the whole run, so it cannot go with --cumulative",
			output->name);
	if (opts->view.hist && (output == &separated_output || output == &csv_output ||
				output == &folded_output || output == &pprof_output))
		return "--hist does not fit in cells; use the table, or --format json";
	if (opts->trace.symbols.lines && !(opts->view.dims & DIM_CALLER))
		return "--lines adds to callers, and this view has none; add --caller or -v";
	return NULL;
}

static const char *find_source_conflict(const struct options *opts)
{
	u32 sources = opts->trace.sources;

	if (!opts->input && (opts->view.dims & DIM_INIT) && !(sources & BIT(SOURCE_PTHREAD)))
		return "--init-stacks is for pthread locks; use the pthread subcommand";
	if (!opts->input && !(opts->command & CMD_CAUSES) && (opts->view.dims & DIM_USER_STACK) &&
	    !(sources & BIT(SOURCE_KERNEL)))
		return "--user-stacks is for kernel locks; -v shows the stacks of a program's own";
	if ((opts->trace.pgdata || opts->trace.binary ||
	     ((opts->view.dims & DIM_QUERY) && !opts->input && !(sources & DATABASE_SOURCES))) &&
	    (opts->input || !(sources & BIT(SOURCE_POSTGRES))))
		return "--pgdata, --binary and --queries are for PostgreSQL's locks; use the postgres subcommand, or --source postgres";
	if (!!opts->trace.pgdata + !!opts->trace.binary +
		    (sources == BIT(SOURCE_POSTGRES) && opts->target.pids.nr) >
	    1)
		return "choose the server by just one of -p, --pgdata and --binary";
	if (sources == BIT(SOURCE_POSTGRES) && opts->target.tids.nr && !opts->input)
		return "--tid cannot choose a PostgreSQL cluster; -p takes any of its processes";
	if (sources == BIT(SOURCE_FILE) && (opts->view.measures & BIT(MEASURE_HOLD)) &&
	    !opts->input)
		return "--hold does not time file locks; -o shows who has them";
	if (!opts->input && !(opts->command & CMD_CAUSES) && (sources & SAMPLED_SOURCES)) {
		if (!options__is_sampled(opts))
			return "the source mysql is sampled and the others are counted, so they cannot share a table";
		if (opts->view.measures || opts->view.events || (opts->view.dims & DIM_HOLDER))
			return "the source mysql has no --hold, --events or -o; 'perf locks why' shows its holders";
	}
	if (opts->trace.max_overhead && opts->input)
		return "--max-overhead is for a live trace";
	if (opts->trace.delays.nr && (opts->input || !(sources & BIT(SOURCE_KERNEL))))
		return "-J is for a live trace of kernel locks";
	if ((opts->trace.functions.idle.nr || opts->trace.functions.busy.nr ||
	     opts->trace.functions.wrappers.nr) &&
	    (opts->input || !(sources & BIT(SOURCE_PTHREAD))))
		return "--idle-in, --busy-in and --wrappers are for a live trace of pthread locks";
	if (opts->trace.idle && opts->input)
		return "--idle is for a live trace: a file has only the sum of the idle waits";
	if (opts->trace.idle && !(sources & BIT(SOURCE_PTHREAD)))
		return "--idle is for a live trace of pthread locks; use the pthread subcommand";
	if ((opts->view.measures & BIT(MEASURE_UNSLEPT)) &&
	    (opts->input || !(sources & BIT(SOURCE_PTHREAD))))
		return "--futex-calls is for a live trace of pthread locks; use the pthread subcommand";
	if (opts->view.events && (opts->input || (sources & BIT(SOURCE_KERNEL))))
		return "--events cannot stream from inside the kernel's locking code, or from a file; use record and script";
	if (opts->view.events && !options__output(opts)->write_event)
		return "--events needs the table, or --format json";
	if (!(sources & BIT(SOURCE_KERNEL)) &&
	    (opts->trace.stack_skip || opts->trace.symbols.kallsyms || opts->trace.symbols.vmlinux))
		return "--stack-skip, --kallsyms and --vmlinux are for kernel locks";
	for (size_t i = 0; i < opts->view.fields.nr; i++) {
		const struct column *column = opts->view.fields.at[i];

		if (!opts->input && !measures__have(opts->view.measures, column->measure))
			return internf("the column %s needs %s", column->name,
				       measure_info[column->measure].option);
	}
	return NULL;
}

/* One of the options given that only a live trace can follow, or NULL. */
static const char *find_live_option(const struct options *opts)
{
	if (opts->use_bpf)
		return "-b";
	if (opts->duration)
		return "--duration";
	if (opts->target.command)
		return "a command";
	if (opts->record)
		return "--record";
	return NULL;
}

static const char *find_input_conflict(const struct options *opts)
{
	enum command_bit command = opts->command;

	if (opts->format && (command & (CMD_DIFF | CMD_STUCK | CMD_WATCH)) &&
	    opts->format != &json_output && opts->format != &table_output)
		return internf("--format %s: this subcommand has only table and json",
			       opts->format->name);
	if (command == CMD_WHY && opts->format == &csv_output)
		return "--format csv: findings do not fit in cells; use --format json";
	if (command != CMD_WHY && opts->format == &trace_output)
		return "--format trace needs to know what the holders did; use 'perf locks why'";
	if (command == CMD_WHY && opts->input && opts->view.filter.functions.nr)
		return "-S: a finding has just one of its waiters' stacks; filter while tracing";
	if ((command & (CMD_WATCH | CMD_STUCK)) && opts->input &&
	    (target__is_set(&opts->target) || opts->names_source || opts->types.nr ||
	     opts->trace.max_stack || opts->view.filter.locks.nr || opts->view.filter.functions.nr))
		return "a recording is read with the target, sources, filters and stacks that it was made with";
	if (opts->target.command && !(command & (CMD_CONTENTION | CMD_SERVE | CMD_FINDINGS)))
		return internf("'%s': this subcommand takes no argument", opts->target.command[0]);
	if (!opts->input && (opts->trace.sources & BIT(SOURCE_PTHREAD)) &&
	    !(command & CMD_CAUSES) && !target__is_set(&opts->target) && !opts->target.command)
		return "name what to trace: -p PID, -a, or -- COMMAND";
	if (!opts->input)
		return opts->dump ? "-D prints a file's records, and a live trace has none" : NULL;
	if (find_live_option(opts))
		return internf(
			"%s is for a live trace, and this reads %s; leave it out, or give -a, -p or a command in place of -i",
			find_live_option(opts), opts->input);
	return NULL;
}

const char *options__find_conflict(const struct options *opts)
{
	const char *conflict = find_output_conflict(opts) ?: find_source_conflict(opts);

	return conflict ?: find_input_conflict(opts);
}
