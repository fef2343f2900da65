// SPDX-License-Identifier: GPL-2.0
/* The lists of perf lock info: the threads that waited, and the locks that they waited for. */
#include "base/text.h"
#include "output/output.h"

static void info__write(const struct view *view, FILE *out)
{
	bool threads = view->profile.dims & DIM_THREAD;

	fputs(threads ? " Thread ID: comm\n" : "Address of instance: name of class\n", out);
	for (size_t i = 0; i < view->nr_rows; i++) {
		const struct row *row = view->rows[i];
		char *name = field__label(threads ? FIELD(comm) : FIELD(key.lock), row);

		if (threads)
			fprintf(out, "%10d: ", (int)row->key.tid);
		else
			fprintf(out, " %#llx: ", row->key.addr);
		text__write(out, name, "");
		fputc('\n', out);
		free(name);
	}
}

const struct output_ops info_output = {
	.name = "info",
	.write = info__write,
};
