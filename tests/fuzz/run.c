// SPDX-License-Identifier: GPL-2.0
/* Any file that -i is given, through to every output. */
#include "input/perfdata/header.h"
#include "input/replay.h"
#include "output/output.h"

#include "target.h"

static void print_findings(struct view *view, struct view_opts *opts, FILE *out)
{
	opts->is_why = true;
	why_output.write(view, out);
	opts->verbose = true;
	opts->max_rows = view->verdict.ranked.nr;
	why_output.write(view, out);
	why_folded_output.write(view, out);
	why_pprof_output.write(view, out);
	if (view->verdict.diagnosis->timeline)
		trace_output.write(view, out);
}

static int print_all(const struct profile *profile, void *out)
{
	const struct output_ops *const outputs[] = { &table_output, &csv_output, &folded_output,
						     &pprof_output, &html_output };
	struct view_opts opts = { .dims = profile->dims,
				  .measures = profile->measures,
				  .hist = true };
	struct view view;

	for (size_t i = 0; i < NR_COLUMNS; i++)
		column_list__add(&opts.fields, &columns[i]);
	view__build(&view, profile, &opts);
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++)
		outputs[i]->write(&view, out);
	if (profile->diagnosis)
		print_findings(&view, &opts, out);
	view__release(&view);
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct filter filter;
	static const struct target target;
	struct trace_opts opts = {
		.sources = BIT(SOURCE_KERNEL),
		.capture = CAPTURE_CALLER | CAPTURE_STACK | CAPTURE_LOCK | CAPTURE_ADDR |
			   CAPTURE_THREAD,
		.filter = &filter,
	};
	static FILE *nowhere;
	struct replay replay = { .opts = &opts, .target = &target, .emit = print_all };
	struct input in;

	replay.context = nowhere = nowhere ?: fopen("/dev/null", "w");
	input__open_fd(&in, file_of(data, size), "input");
	/* A saved run would be refused with it. */
	if (header__has_magic(&in))
		opts.symbols.kallsyms = "tests/data/kallsyms";
	replay__input(&in, &replay);
	input__close(&in);
	return 0;
}
