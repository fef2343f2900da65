// SPDX-License-Identifier: GPL-2.0
/* The table for people, in the layout of perf lock contention. */
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "output/histogram.h"
#include "output/output.h"
#include "output/wrap.h"

#include <string.h>

#define COUNT_WIDTH 10
#define TIME_WIDTH 12
#define NARROW_WIDTH (sizeof(" 100.00 ms") - 1)
/* One long name must not push every other row's last cell off the screen. */
#define WIDEST_PADDED 48
#define NEXT_LINE_INDENT COUNT_WIDTH

struct layout {
	struct field_list labels;
	int width[MAX_ROW_FIELDS]; /* negative for a cell set to the left */
	bool type_after_lock;	   /* perf's -l: "symbol (type)" */
	bool wraps;		   /* a cell that does not fit goes on the next line */
	size_t figures_width;
};

/* Tables that perf has keep its layout. The others are to fit a terminal. */
static bool is_narrow(const struct view *view)
{
	return !view->opts->quiet && !(view->profile.sources & BIT(SOURCE_KERNEL)) &&
	       !(view->profile.dims & (DIM_HOLDER | DIM_THREAD | DIM_ADDR));
}

static int width_of(const struct view *view, const struct column *column)
{
	if (is_narrow(view))
		return MAX(strlen(column->header), NARROW_WIDTH);
	return column__is_time(column) ? TIME_WIDTH : COUNT_WIDTH;
}

void table__write_figures(const struct view *view, const struct row *row, FILE *out)
{
	char time[TIME_TEXT_SIZE];

	for (size_t i = 0; i < view->opts->fields.nr; i++) {
		const struct column *column = view->opts->fields.at[i];
		int width = width_of(view, column);

		if (!row)
			fprintf(out, "%*s ", width, column->header);
		else if (column__is_time(column))
			fprintf(out, "%*s ", width, format_time(time, column__value(column, row)));
		else
			fprintf(out, "%*llu ", width, column__value(column, row));
	}
}

static char *cell(const struct layout *layout, const struct field *label, const struct row *row)
{
	char *raw = field__label(label, row), *text;

	/* A heavyweight lock has its object, and no address. */
	if (label == FIELD(key.addr) && !row->key.addr && row->key.object)
		*raw = '\0';
	if (label == FIELD(key.lock) && layout->type_after_lock) {
		text = xformat("%s (%s)", raw, row->key.type ?: "");
		free(raw);
		raw = text;
	}
	text = text__escape(raw, "");
	free(raw);
	return text;
}

static int widest_cell(const struct layout *layout, const struct field *label,
		       const struct view *view)
{
	size_t width = strlen(label->header);

	for (size_t i = 0; i < view->nr_rows && width < WIDEST_PADDED; i++) {
		char *text = cell(layout, label, view->rows[i]);

		width = MAX(width, strlen(text));
		free(text);
	}
	return MIN(width, WIDEST_PADDED);
}

static struct layout lay_out(const struct view *view)
{
	struct field_list all = fields__labels(&view->profile);
	struct layout layout = { .type_after_lock =
					 !(view->profile.dims & (DIM_CALLER | DIM_QUERY)) };

	layout.wraps = is_narrow(view);
	for (size_t i = 0; i < view->opts->fields.nr; i++)
		layout.figures_width += width_of(view, view->opts->fields.at[i]) + 1;
	for (size_t i = 0; i < all.nr; i++) {
		if (all.at[i] != FIELD(key.type) || !layout.type_after_lock)
			layout.labels.at[layout.labels.nr++] = all.at[i];
	}
	for (size_t i = 0; i < layout.labels.nr; i++) {
		const struct field *label = layout.labels.at[i];

		if (label->kind == FIELD_ADDRESS)
			layout.width[i] = 16;
		else if (label->align_right)
			layout.width[i] = MAX(layout.wraps ? 0 : COUNT_WIDTH,
					      widest_cell(&layout, label, view));
		else if (i + 1 < layout.labels.nr)
			layout.width[i] = -widest_cell(&layout, label, view);
	}
	return layout;
}

/* @column is where the line has got to. */
static void write_cell(const struct layout *layout, int gap, int width, const char *text,
		       size_t *column, FILE *out)
{
	size_t length = wrap__columns(text);

	if (layout->wraps && *column + gap + MAX(length, (size_t)MAX(width, 0)) > wrap__width) {
		fputc('\n', out);
		*column = 0;
		gap = NEXT_LINE_INDENT;
		width = 0;
	}
	/* Padding alone must not pass the end. */
	if (layout->wraps && width < 0 && *column + gap - width > wrap__width)
		width = 0;
	fprintf(out, "%*s%*s", gap, "", width, text);
	*column += gap + MAX(length, (size_t)abs(width));
}

static void write_label(const struct layout *layout, size_t i, const char *text, size_t *column,
			FILE *out)
{
	write_cell(layout, (i ? 3 : 2) - layout->wraps, layout->width[i], text, column, out);
}

static void write_header(const struct view *view, const struct layout *layout, FILE *out)
{
	size_t column = layout->figures_width;

	if (view->opts->interval) {
		fputc('\n', out);
		output__period(&view->profile, out);
		fputc('\n', out);
	}
	table__write_figures(view, NULL, out);
	for (size_t i = 0; i < layout->labels.nr; i++)
		write_label(layout, i, layout->labels.at[i]->header, &column, out);
	fputs("\n\n", out);
}

static void write_stack(const char *title, const struct stack *stack, FILE *out)
{
	if (title && stack)
		fprintf(out, "\t\t%s:\n", title);
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];
		char *lines = frame->lines ? xstrcopy(frame->lines) : NULL, *rest = lines, *line;

		fprintf(out, "\t\t\t%#llx  ", frame->addr);
		text__write(out, frame->name, "");
		while ((line = strsep(&rest, "\n"))) {
			fputs(rest ? "\n\t\t\t\tinlined " : "\n\t\t\t\t", out);
			text__write(out, line, "");
		}
		fputc('\n', out);
		free(lines);
	}
}

static void write_stacks(const struct row *row, u32 dims, FILE *out)
{
	fields__for_each(field) {
		if (field__shows_stack(field, dims))
			write_stack(field->stack_title, field__stack(field, row), out);
	}
}

static void write_row(const struct view *view, const struct layout *layout, const struct row *row,
		      FILE *out)
{
	size_t column = layout->figures_width;

	table__write_figures(view, row, out);
	for (size_t i = 0; i < layout->labels.nr; i++) {
		char *text = cell(layout, layout->labels.at[i], row);

		write_label(layout, i, text, &column, out);
		free(text);
	}
	if (row->key.object) {
		char *text = text__escape(row->key.object, "");

		write_cell(layout, 3, 0, text, &column, out);
		free(text);
	}
	fputc('\n', out);
	write_stacks(row, view->profile.dims, out);
	if (view->opts->hist) {
		measures__for_each(measure, view->profile.measures)
			histogram__write(row__timing(row, measure), measure_info[measure].plural,
					 out);
		fputc('\n', out);
	}
}

static void write_kinds_histograms(const struct view *view, enum lock_kind kind, FILE *out)
{
	const struct lock_kind_info *info = &lock_kinds[kind];
	const struct row_key key = { .source = info->source, .type = lock_kind__type(kind) };
	const struct row *row =
		map__find(&view->by_type.rows, &key, sizeof(key)) ?: &(struct row){};

	if (!histogram_titles[kind] || !(view->profile.sources & BIT(info->source)))
		return;
	histogram__write(&row->hold, internf("%s holds", histogram_titles[kind]), out);
	histogram__write(&row->wait, internf("%s waits", histogram_titles[kind]), out);
}

static void write_rows(const struct view *view, FILE *out)
{
	struct layout layout = lay_out(view);

	if (!view->opts->quiet)
		write_header(view, &layout, out);
	for (size_t i = 0; i < view->nr_rows; i++)
		write_row(view, &layout, view->rows[i], out);
}

static void table__write(const struct view *view, FILE *out)
{
	write_rows(view, out);
	if (view->opts->hist && (view->profile.measures & BIT(MEASURE_HOLD))) {
		for (enum lock_kind kind = NR_LOCK_KINDS; kind--;)
			write_kinds_histograms(view, kind, out);
	}
	if (!view->opts->quiet)
		output__remarks(view, "", out);
}

static void table__write_event(const struct lock_event *event, u32 dims, FILE *out)
{
	const struct field *const cells[] = { FIELD(comm), FIELD(key.type), FIELD(key.lock),
					      FIELD(key.stack), FIELD(key.query) };
	char time[TIME_TEXT_SIZE] = "";

	if (event->measure != MEASURE_UNMATCHED)
		format_time(time, event->duration);
	fprintf(out, "%llu.%06llu %-9s %10s %8u", event->time / NSEC_PER_SEC,
		event->time % NSEC_PER_SEC / NSEC_PER_USEC,
		event->failed ? "failed" : measure_info[event->measure].name, time,
		event->row.key.tid);
	for (size_t i = 0; i < ARRAY_SIZE(cells); i++) {
		char *text = field__label(cells[i], &event->row);

		if (*text &&
		    (cells[i] != FIELD(key.stack) || event->measure != MEASURE_UNMATCHED)) {
			fputs("  ", out);
			text__write(out, text, "");
		}
		free(text);
	}
	fputc('\n', out);
	write_stacks(&event->row, dims & ~DIM_HOLDER, out);
}

const struct output_ops table_output = {
	.write_event = table__write_event,
	.name = "table",
	.write = table__write,
	.has_remarks = true,
};
