// SPDX-License-Identifier: GPL-2.0
/* What follows from the options, and which of them cannot go together. */
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "base/units.h"
#include "cmd/options.h"

#include <errno.h>
#include <string.h>

#define SHOWS_STACKS (CMD_CONTENTION | CMD_TOP)

const struct output_ops *options__output(const struct options *opts)
{
	return opts->view.separator ? &separated_output : opts->format ?: &table_output;
}

static bool is_live(const struct options *opts)
{
	return !opts->input && (opts->command & CMD_LIVE);
}

static const char *resolve_types(struct options *opts)
{
	static const char *const idle_types[] = { "condvar", "semaphore", "barrier", "join", NULL };
	vec__for_each(word, &opts->types) {
		const char *type = lock_type__parse(
			*word, is_live(opts) || opts->names_source ? opts->trace.sources : ~0U);

		if (!type)
			return internf("-Y %s: %s", *word,
				       choose_from(lock_type__list(opts->trace.sources)));
		if (is_live(opts) && !opts->trace.idle && function_is_listed(type, idle_types) &&
		    !lock_type__parse(type, opts->trace.sources & BIT(SOURCE_KERNEL)))
			return internf("-Y %s: such waits are idle ones, and need --idle", *word);
		vec__push(&opts->view.filter.types, type);
	}
	return NULL;
}

static void name_columns(struct column_list *list, const char *names)
{
	str_vec items = {};

	parse_list(list->nr ? "" : names, &items);
	vec__for_each(name, &items)
		column_list__add(list, column__by_name(*name));
	vec__free(&items);
}

static void choose_columns(struct options *opts)
{
	struct view_opts *view = &opts->view;

	view->fields = opts->typed.fields;
	view->sort = opts->typed.sort;
	if (view->dims & DIM_HOLD) {
		name_columns(&view->fields,
			     "contended,wait_total,wait_max,acquired,hold_total,hold_max,avg_hold");
		name_columns(&view->sort, "wait_total,hold_total");
	} else if (opts->command == CMD_REPORT) {
		name_columns(&view->fields,
			     "acquired,contended,avg_wait,wait_total,wait_max,wait_min");
		name_columns(&view->sort, "acquired");
	}
	name_columns(&view->fields, "contended,wait_total,wait_max,avg_wait");
	name_columns(&view->sort, "wait_total");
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
	if ((opts->command & (CMD_TOP | CMD_SERVE)) && !target__is_set(&opts->target) &&
	    !opts->target.command)
		opts->target.system_wide = true;
	if ((opts->command & CMD_FILES) && !opts->input &&
	    !(opts->trace.sources & ~BIT(SOURCE_KERNEL)) && !opts->use_bpf &&
	    !target__is_set(&opts->target) && !opts->target.command && !opts->duration &&
	    !opts->interval)
		opts->input = "perf.data";
}

static const char *find_input_conflict(const struct options *opts, enum command_bit command)
{
	if (opts->format && (command & (CMD_DIFF | CMD_STUCK)) && opts->format != &json_output &&
	    opts->format != &table_output)
		return internf("--format %s: this subcommand has only table and json",
			       opts->format->name);
	if (opts->target.command && !(command & (CMD_CONTENTION | CMD_SERVE)))
		return internf("'%s': this subcommand takes no argument", opts->target.command[0]);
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

/* As in perf, with -o -t and no other view, the threads are the owners. */
static bool lists_owners(u32 dims)
{
	return (dims & DIM_HOLDER) && !(dims & (DIM_CALLER | DIM_STACK | DIM_LOCK));
}

static void choose_dimensions(struct options *opts, u32 sources)
{
	enum command_bit command = opts->command;
	u32 *dims = &opts->view.dims;

	*dims = opts->typed.dims;
	if (!(*dims & ~(DIM_HOLDER | DIM_HOLD | DIM_INIT)))
		*dims |= usual_dimensions(opts, command);
	if ((opts->verbose && (command & SHOWS_STACKS)) || options__output(opts)->whole_run)
		*dims |= DIM_CALLER | DIM_STACK;
	if (lists_owners(*dims))
		*dims &= ~DIM_THREAD;
	/* In a program, the lock's name says more than its type. */
	if ((*dims & (DIM_CALLER | DIM_QUERY)) && (sources & ~BIT(SOURCE_KERNEL)))
		*dims |= DIM_LOCK;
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
		if (opts->view.fields.at[i]->of_holds && !(opts->view.dims & DIM_HOLD) &&
		    !opts->input)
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
	if (opts->command == CMD_SERVE && opts->interval && !opts->textfile)
		return "-I is how often --textfile is written; a scrape is always up to date";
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

const char *options__settle(struct options *opts, enum command_bit command)
{
	opts->command = command;
	opts->typed = opts->view;
	choose_input(opts);
	opts->names_source = opts->trace.sources != 0;
	opts->trace.sources = opts->trace.sources ?: BIT(SOURCE_KERNEL);
	choose_dimensions(opts, opts->trace.sources);
	choose_columns(opts);
	opts->trace.filter = &opts->view.filter;
	opts->trace.dims = opts->view.dims | filter__dims(&opts->view.filter);
	return resolve_types(opts)		  ?:
		       find_conflict(opts)	  ?:
		       find_source_conflict(opts) ?:
						    find_input_conflict(opts, command);
}

int options__require(const struct options *opts, const struct profile *run, u32 dims,
		     const char *path)
{
	/* By bit of enum dimension. */
	static const char *const saved_with[] = { "--caller",	   "-v",    "-l", "-t",
						  "--lock-cgroup", "-l",    "-o", "--init-stacks",
						  "--queries",	   "--hold" };
	u32 missing = dims & ~run->dims;

	/* A program's locks have names without their addresses. */
	if (!(run->sources & BIT(SOURCE_KERNEL)) && !(opts->typed.dims & DIM_ADDR))
		missing &= ~DIM_ADDR;
	vec__for_each(type, &opts->view.filter.types) {
		/* Without its caller, a lock's row has a type but no mode. */
		if (!(run->dims & (DIM_CALLER | DIM_QUERY | (strchr(*type, ':') ? 0 : DIM_LOCK))))
			missing |= DIM_CALLER;
	}
	for (size_t i = 0; i < opts->view.fields.nr; i++)
		missing |= opts->view.fields.at[i]->of_holds ? DIM_HOLD & ~run->dims : 0;
	if (opts->command == CMD_REPORT && (run->dims & DIM_HOLDER))
		return fail(EINVAL,
			    "%s was saved with -o, which cuts waits up; read it with 'contention'",
			    path);
	if (missing)
		return fail(EINVAL,
			    "%s lacks what this view or filter needs: it was not saved with %s",
			    path, saved_with[31 - __builtin_clz(missing)]);
	if (opts->names_source && (opts->trace.sources & run->sources) == 0)
		return fail(EINVAL, "%s has no locks of that source", path);
	return 0;
}

int options__adapt(struct options *opts, const struct profile *run)
{
	u32 *dims = &opts->view.dims,
	    asked = opts->typed.dims |
		    (opts->verbose && (opts->command & SHOWS_STACKS) ? DIM_STACK : 0);

	if (opts->command != CMD_CONTENTION)
		return options__require(opts, run, *dims, opts->input);
	choose_dimensions(opts, run->sources);
	if (lists_owners(asked))
		asked &= ~DIM_THREAD;
	/* Waits that were cut up by holder cannot be joined again. */
	*dims = (*dims & run->dims) | (run->dims & (DIM_HOLD | DIM_HOLDER));
	if (!(*dims & ~DIM_HOLD) ||
	    (!asked && (options__output(opts)->whole_run || !(run->dims & DIM_CALLER))))
		*dims = run->dims;
	choose_columns(opts);
	opts->view.filter.sources = opts->names_source ? opts->trace.sources : 0;
	return options__require(opts, run, asked | filter__dims(&opts->view.filter), opts->input);
}
