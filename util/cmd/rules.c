// SPDX-License-Identifier: GPL-2.0
/* What follows from the options, and from what a run that is read has. */
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "cmd/options.h"

#include <errno.h>
#include <string.h>

#define SHOWS_STACKS (CMD_CONTENTION | CMD_TOP)

const struct output_ops *options__output(const struct options *opts)
{
	if (opts->view.separator)
		return &separated_output;
	if (opts->command != CMD_WHY)
		return opts->format ?: &table_output;
	if (opts->format == &folded_output)
		return &why_folded_output;
	if (opts->format == &pprof_output)
		return &why_pprof_output;
	return !opts->format || opts->format == &table_output ? &why_output : opts->format;
}

static bool is_live(const struct options *opts)
{
	return !opts->input && (opts->command & CMD_LIVE);
}

bool options__is_sampled(const struct options *opts)
{
	return !opts->input && !(opts->trace.sources & ~SAMPLED_SOURCES);
}

static const char *resolve_types(struct options *opts)
{
	vec__for_each(word, &opts->types) {
		const char *type = lock_type__parse(
			*word, is_live(opts) || opts->names_source ? opts->trace.sources : ~0U);

		if (!type)
			return internf("-Y %s: %s", *word,
				       choose_from(lock_type__list(opts->trace.sources)));
		if (is_live(opts) && !opts->trace.idle &&
		    lock_type__is_idle(type, opts->trace.sources))
			return internf("-Y %s: such waits are idle ones, and need --idle", *word);
		vec__push(&opts->view.filter.types, type);
	}
	return NULL;
}

/* Does nothing to a list that has been chosen already. */
static void default_columns(struct column_list *list, const char *names)
{
	str_vec items = {};

	if (list->nr)
		return;
	parse_list(names, &items);
	vec__for_each(name, &items)
		column_list__add(list, column__by_name(*name));
	vec__free(&items);
}

static void choose_columns(struct options *opts)
{
	struct view_opts *view = &opts->view;

	view->fields = opts->typed.fields;
	view->sort = opts->typed.sort;
	if (view->measures & BIT(MEASURE_HOLD)) {
		default_columns(
			&view->fields,
			"contended,wait_total,wait_max,acquired,hold_total,hold_max,avg_hold");
		default_columns(&view->sort, "wait_total,hold_total");
	} else if (opts->command == CMD_REPORT) {
		default_columns(&view->fields,
				"acquired,contended,avg_wait,wait_total,wait_max,wait_min");
		default_columns(&view->sort, "acquired");
	}
	default_columns(&view->fields, "contended,wait_total,wait_max,avg_wait");
	default_columns(&view->sort, "wait_total");
	if ((view->measures & BIT(MEASURE_UNSLEPT)) && !opts->typed.fields.nr) {
		column_list__add(&view->fields, column__by_name("unslept"));
		column_list__add(&view->fields, column__by_name("unslept_total"));
	}
	/* As in perf, what the rows are sorted by is always shown. */
	for (size_t i = 0; i < view->sort.nr; i++)
		column_list__add(&view->fields, view->sort.at[i]);
	if (view->measures & BIT(MEASURE_HOLD)) {
		column_list__count_holds(&view->fields);
		column_list__count_holds(&view->sort);
	}
}

static u32 default_dimensions(const struct options *opts, enum command_bit command)
{
	switch (command) {
	case CMD_REPORT:
		return opts->combine_locks ? DIM_LOCK : DIM_LOCK | DIM_ADDR;
	case CMD_INFO:
		return DIM_THREAD | DIM_LOCK | DIM_ADDR;
	case CMD_WHY:
	case CMD_WATCH:
	case CMD_STUCK:
		return DIM_CALLER | DIM_STACK | DIM_LOCK | DIM_ADDR | DIM_USER_STACK;
	default:
		/* The callers in such a server are the same for each wait, and have no symbols. */
		return options__is_sampled(opts) && command != CMD_SERVE ?
			       DIM_QUERY | DIM_LOCK | DIM_ADDR :
			       DIM_CALLER;
	}
}

static void choose_input(struct options *opts)
{
	if ((opts->command & (CMD_TOP | CMD_SERVE)) && !target__is_set(&opts->target) &&
	    !opts->target.command)
		opts->target.system_wide = true;
	if ((opts->command & CMD_CAUSES) && !opts->input && !target__is_set(&opts->target) &&
	    !opts->target.command && !opts->trace.pgdata && !opts->trace.binary)
		opts->target.system_wide = true;
	if ((opts->command & CMD_FILES) && !opts->input &&
	    !(opts->trace.sources & ~BIT(SOURCE_KERNEL)) && !opts->use_bpf &&
	    !target__is_set(&opts->target) && !opts->target.command && !opts->duration &&
	    !opts->interval)
		opts->input = "perf.data";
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
	if (!(*dims & ~(DIM_HOLDER | DIM_INIT | DIM_USER_STACK)))
		*dims |= default_dimensions(opts, command);
	if ((opts->verbose && (command & SHOWS_STACKS)) || options__output(opts)->whole_run)
		*dims |= DIM_CALLER | DIM_STACK;
	if (lists_owners(*dims))
		*dims &= ~DIM_THREAD;
	/* In a program, the lock's name says more than its type. */
	if ((*dims & (DIM_CALLER | DIM_QUERY)) && (sources & ~BIT(SOURCE_KERNEL)))
		*dims |= DIM_LOCK;
}

static bool traces_all_sources(const struct options *opts)
{
	return (opts->command & CMD_CAUSES) || (opts->command == CMD_TOP && opts->with_causes);
}

const char *options__settle(struct options *opts, enum command_bit command)
{
	opts->command = command;
	opts->typed = opts->view;
	choose_input(opts);
	if (command == CMD_TOP)
		opts->with_causes = !opts->view.measures && !opts->trace.idle;
	opts->trace.keeps_rows = opts->with_causes;
	opts->names_source = opts->trace.sources != 0;
	/* To name a server is to ask for its locks. */
	if (!opts->names_source && !traces_all_sources(opts) && !opts->input &&
	    (opts->trace.pgdata || opts->trace.binary))
		opts->trace.sources =
			BIT(SOURCE_POSTGRES) | (opts->target.system_wide ? BIT(SOURCE_KERNEL) : 0);
	else if (!opts->names_source)
		opts->trace.sources = traces_all_sources(opts) ? ALL_SOURCES : BIT(SOURCE_KERNEL);
	/* A command is a client of such a server, and only sets how long. */
	if (options__is_sampled(opts) && !target__is_set(&opts->target))
		opts->target.system_wide = true;
	if (!(command & CMD_CAUSES) && !opts->input) {
		if (options__is_sampled(opts))
			opts->trace.keeps_rows = false;
		else if (opts->trace.sources == ALL_SOURCES)
			opts->trace.sources &= ~SAMPLED_SOURCES;
	}
	choose_dimensions(opts, opts->trace.sources);
	choose_columns(opts);
	trace_opts__set_view(&opts->trace, opts->view.dims, opts->view.measures,
			     &opts->view.filter);
	opts->trace.symbols.lines_may_lack =
		!opts->input &&
		(opts->trace.sources != BIT(SOURCE_KERNEL) || (opts->view.dims & DIM_USER_STACK));
	opts->trace.has_intervals = opts->interval || (command & (CMD_TOP | CMD_SERVE | CMD_WATCH));
	opts->trace.draws_timeline =
		opts->dir || (command == CMD_WHY && options__output(opts)->draws_timeline);
	opts->trace.gives_verdict = command == CMD_WHY;
	opts->target.with_children = command & (CMD_CAUSES | CMD_TOP);
	opts->view.is_why = command & CMD_FINDINGS;
	opts->view.verbose = opts->verbose;
	opts->view.filters_findings = opts->input && command != CMD_WATCH;
	if ((command & CMD_CAUSES) || options__is_sampled(opts))
		trace_opts__ask_why(&opts->trace, opts->names_source);
	return resolve_types(opts) ?: options__find_conflict(opts);
}

/* The option that @run would have needed in order to have @dims and the view's figures, or NULL. */
static const char *find_missing_option(const struct options *opts, const struct profile *run,
				       u32 dims)
{
	u32 missing = dims & ~run->dims, measures = opts->typed.measures;
	const char *option = NULL;

	/* A program's locks have names without their addresses. */
	if (!(run->sources & BIT(SOURCE_KERNEL)) && !(opts->typed.dims & DIM_ADDR))
		missing &= ~DIM_ADDR;
	vec__for_each(type, &opts->view.filter.types) {
		/* Without its caller, a lock's row has a type but no mode. */
		if (!(run->dims & (DIM_CALLER | DIM_QUERY | (strchr(*type, ':') ? 0 : DIM_LOCK))))
			missing |= DIM_CALLER;
	}
	for (size_t i = 0; i < opts->view.fields.nr; i++)
		measures |= BIT(opts->view.fields.at[i]->measure);
	for (int i = 0; i < NR_DIMENSIONS; i++) {
		if (missing & BIT(i))
			option = dimensions[i].option;
	}
	for (int i = 0; i < NR_MEASURES; i++) {
		if ((measures & BIT(i)) && !measures__have(run->measures, i))
			option = measure_info[i].option;
	}
	return option;
}

int options__require(const struct options *opts, const struct profile *run, u32 dims,
		     const char *path)
{
	const char *option = find_missing_option(opts, run, dims);

	if (opts->command == CMD_REPORT && (run->dims & DIM_HOLDER))
		return fail(EINVAL,
			    "%s was saved with -o, which cuts waits up; read it with 'contention'",
			    path);
	if (option)
		return fail(EINVAL,
			    "%s lacks what this view or filter needs: it was not saved with %s",
			    path, option);
	if (opts->names_source && (opts->trace.sources & run->sources) == 0)
		return fail(EINVAL, "%s has no locks of that source", path);
	return 0;
}

/* If the format shows all that there is, or if the run lacks the default view, which is by caller.
 */
static bool defaults_to_saved_view(const struct options *opts, const struct profile *run)
{
	return options__output(opts)->whole_run || !(run->dims & DIM_CALLER);
}

static int adapt_why(struct options *opts, const struct profile *run)
{
	if (!run->diagnosis)
		return fail(EINVAL,
			    "%s has no findings: only 'why --format json' saves them.\n"
			    "'perf locks contention -i' shows its waits.",
			    opts->input);
	if (opts->format == &trace_output && !run->diagnosis->timeline)
		return fail(EINVAL, "%s was saved without a timeline", opts->input);
	opts->view.dims = run->dims;
	opts->view.filter.sources = opts->names_source ? opts->trace.sources : 0;
	return options__require(opts, run, 0, opts->input);
}

int options__adapt(struct options *opts, const struct profile *run)
{
	u32 *dims = &opts->view.dims, asked = opts->typed.dims;

	if (opts->command == CMD_WHY)
		return adapt_why(opts, run);
	if (opts->command == CMD_REPORT && (run->measures & BIT(MEASURE_HOLD))) {
		column_list__count_holds(&opts->view.fields);
		column_list__count_holds(&opts->view.sort);
	}
	if (opts->command != CMD_CONTENTION)
		return options__require(opts, run, *dims, opts->input);
	if (opts->verbose)
		asked |= DIM_STACK;
	if (lists_owners(asked))
		asked &= ~DIM_THREAD;
	choose_dimensions(opts, run->sources);
	/* Waits that were split by holder cannot be merged again. */
	*dims = (*dims & run->dims) | (run->dims & DIM_HOLDER);
	if (!*dims || (!asked && !opts->typed.measures && defaults_to_saved_view(opts, run)))
		*dims = run->dims;
	opts->view.measures = run->measures;
	choose_columns(opts);
	opts->view.filter.sources = opts->names_source ? opts->trace.sources : 0;
	return options__require(opts, run, asked | filter__dims(&opts->view.filter), opts->input);
}
