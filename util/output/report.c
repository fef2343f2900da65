// SPDX-License-Identifier: GPL-2.0
/* The table of perf lock report: the name first, and then the figures. */
#include "base/text.h"
#include "output/label.h"
#include "output/output.h"

#include <string.h>

#define NAME_WIDTH 20

static void write_name(const struct view *view, const struct row *row, FILE *out)
{
	bool by_thread = view->profile.dims & DIM_THREAD;
	char *raw = label__text(by_thread     ? LABEL_COMM :
				row->key.lock ? LABEL_LOCK :
						LABEL_ADDR,
				row);
	char *name =
		text__escape(by_thread || row->key.lock || row->key.addr ? raw : UNKNOWN_NAME, "");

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
