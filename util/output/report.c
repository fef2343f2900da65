// SPDX-License-Identifier: GPL-2.0
/* The table of perf lock report: the name first, and then the figures. */
#include "base/text.h"
#include "output/output.h"

#include <string.h>

#define NAME_WIDTH 20

static char *name_of(const struct view *view, const struct row *row)
{
	if (view->profile.dims & DIM_THREAD)
		return field__label(FIELD(comm), row);
	if (row->key.lock)
		return field__label(FIELD(key.lock), row);
	if (row->key.addr)
		return field__label(FIELD(key.addr), row);
	return xstrcopy(UNKNOWN_NAME);
}

static void write_name(const struct view *view, const struct row *row, FILE *out)
{
	char *raw = name_of(view, row), *name = text__escape(raw, "");

	fprintf(out, "%*s ", NAME_WIDTH, name);
	free(name);
	free(raw);
}

static void report__write(const struct view *view, FILE *out)
{
	if (!view->opts->quiet) {
		fprintf(out, "%*s ", NAME_WIDTH, "Name");
		table__write_figures(view, NULL, out);
		fputs("\n\n", out);
	}
	for (size_t i = 0; i < view->nr_rows; i++) {
		write_name(view, view->rows[i], out);
		table__write_figures(view, view->rows[i], out);
		fputc('\n', out);
	}
	if (!view->opts->quiet)
		output__remarks(view, "", out);
}

const struct output_ops report_output = {
	.name = "report",
	.write = report__write,
	.has_remarks = true,
};
