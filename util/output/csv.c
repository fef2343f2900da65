// SPDX-License-Identifier: GPL-2.0
/* Rows for programs, in two dialects: perf's -x, and RFC 4180 for --format csv. */
#include "base/text.h"
#include "output/output.h"

#include <ctype.h>
#include <string.h>

struct writer {
	const struct view *view;
	struct field_list labels;
	const char *separator; /* of -x; NULL for RFC 4180 */
	FILE *out;
	bool in_line;
};

static void next_cell(struct writer *w)
{
	if (w->in_line && w->separator)
		fprintf(w->out, "%s ", w->separator);
	else if (w->in_line)
		fputc(',', w->out);
	w->in_line = true;
}

static void end_line(struct writer *w)
{
	fputc('\n', w->out);
	w->in_line = false;
}

static void write_number(struct writer *w, u64 value)
{
	next_cell(w);
	fprintf(w->out, "%llu", value);
}

/* A name that lacks one byte of the separator cannot hold it. Letters are escaped the least gladly.
 */
static char telling_byte(const char *separator)
{
	for (const char *c = separator; *c; c++) {
		if (!isalnum((u8)*c) && !strchr(" _\\", *c) && !((u8)*c & 0x80))
			return *c;
	}
	return *separator;
}

/* Readers of -x split at the separator and know no quoting, so there it is escaped instead. */
static void write_text(struct writer *w, const char *text)
{
	const char special[] = { '"', telling_byte(w->separator ?: ""), 0 };
	bool quoted = !w->separator && strchr(text, ',');

	next_cell(w);
	if (quoted)
		fputc('"', w->out);
	/* A spreadsheet would run it as a formula, even after blanks. */
	if (*text && strchr("=+-@ ", *text))
		fprintf(w->out, "\\x%02x", *text++);
	text__write(w->out, text, special);
	if (quoted)
		fputc('"', w->out);
}

static void write_stack(struct writer *w, const struct stack *stack)
{
	struct text_buffer buffer;
	FILE *text = text__open(&buffer);

	for (size_t i = 0; i < stack__depth(stack); i++) {
		const struct frame *frame = &stack->frames[i];

		fprintf(text, "%s%#llx %s", i ? ": " : "", frame->addr, frame->name);
		if (frame->lines)
			fprintf(text, " (%s)", frame__line(frame));
	}
	write_text(w, text__close(&buffer));
	free(buffer.data);
}

static bool has_time_column(const struct writer *w)
{
	return w->view->opts->interval && !w->separator;
}

static void write_header(struct writer *w)
{
	const struct column_list *fields = &w->view->opts->fields;

	if (has_time_column(w))
		write_text(w, "start_time_ns");
	for (size_t i = 0; i < fields->nr; i++) {
		next_cell(w);
		fputs(w->separator ? fields->at[i]->header : fields->at[i]->name, w->out);
	}
	for (size_t i = 0; i < w->labels.nr; i++) {
		next_cell(w);
		fputs(w->labels.at[i]->header, w->out);
	}
	fields__for_each(field) {
		if (field__shows_stack(field, w->view->profile.dims))
			write_text(w, field->stack_header);
	}
	end_line(w);
}

static void write_rows(struct writer *w)
{
	const struct view *view = w->view;

	for (size_t r = 0; r < view->nr_rows; r++) {
		const struct row *row = view->rows[r];

		if (has_time_column(w))
			write_number(w, view->profile.start_time);
		for (size_t i = 0; i < view->opts->fields.nr; i++)
			write_number(w, column__value(view->opts->fields.at[i], row));
		for (size_t i = 0; i < w->labels.nr; i++) {
			char *text = field__label(w->labels.at[i], row);

			write_text(w, text);
			free(text);
		}
		fields__for_each(field) {
			if (field__shows_stack(field, view->profile.dims))
				write_stack(w, field__stack(field, row));
		}
		end_line(w);
	}
}

static void separated__write(const struct view *view, FILE *out)
{
	struct writer w = { view, fields__labels(&view->profile), view->opts->separator, out,
			    false };

	if (!view->opts->quiet) {
		if (view->opts->interval) {
			fputs("# interval: ", out);
			output__period(&view->profile, out);
			fputc('\n', out);
		}
		fputs("# output: ", out);
		write_header(&w);
	}
	write_rows(&w);
	if (!view->opts->quiet)
		output__remarks(view, "# ", out);
}

static void csv__write(const struct view *view, FILE *out)
{
	struct writer w = { view, fields__labels(&view->profile), NULL, out, false };

	if (!view->opts->quiet && view->opts->interval <= 1)
		write_header(&w);
	write_rows(&w);
}

const struct output_ops separated_output = {
	.name = "-x",
	.write = separated__write,
	.has_remarks = true,
};

const struct output_ops csv_output = {
	.name = "csv",
	.write = csv__write,
};
