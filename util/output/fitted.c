// SPDX-License-Identifier: GPL-2.0
/* What gives way on a narrow screen is first the lesser figures and labels, then the ends of names.
 */
#include "output/fitted.h"
#include "base/text.h"
#include "base/units.h"
#include "output/wrap.h"

#include <string.h>

#define WIDE_SCREEN 130
#define GAP 2
#define NARROWEST 6
#define FEW_FIGURES 2

/* One of the three is set. */
struct cells {
	const struct column *figure;
	const struct field *label;
	const char *(*of_finding)(const struct finding *finding);
	const char *header;
	size_t width;
};

typedef VEC(struct cells) cells_vec;

static const char *holder_of(const struct finding *finding)
{
	return finding->chain->has_holder ? finding->chain->holder.comm : NULL;
}

static const char *cause_of(const struct finding *finding)
{
	return cause_info[finding->cause.kind].name;
}

/* The caller frees it. */
static char *text_of(const struct view *view, const struct cells *cells, const struct row *row,
		     bool is_wide)
{
	char time[TIME_TEXT_SIZE], *raw, *text;

	if (cells->figure && column__is_time(cells->figure))
		return xstrcopy(format_time(time, column__value(cells->figure, row)));
	if (cells->figure)
		return xformat("%llu", column__value(cells->figure, row));
	if (cells->of_finding) {
		vec__for_each(finding, &view->verdict.ranked) {
			if (view__is_behind(view, row, *finding))
				return text__escape(cells->of_finding(*finding) ?: "-", "");
		}
		return xstrcopy("");
	}
	raw = field__label(cells->label, row);
	if (!is_wide && cells->label->kind == FIELD_STACK) {
		const struct stack *stack = field__stack(cells->label, row);

		if (stack && !frame__is_offset(stack->frames))
			raw[name_without_offset(raw)] = '\0';
	}
	text = text__escape(raw, "");
	free(raw);
	return text;
}

static bool is_lesser(const struct field *label)
{
	return label == FIELD(key.source) || label == FIELD(key.holder_tid) ||
	       label == FIELD(key.mode) || label == FIELD(backend);
}

static cells_vec choose_cells(const struct view *view, bool is_wide)
{
	const struct view_opts *opts = view->opts;
	struct field_list labels = fields__labels(&view->profile);
	cells_vec all = {};

	for (size_t i = 0; i < opts->fields.nr; i++) {
		const struct column *figure = opts->fields.at[i];

		if (is_wide || i < FEW_FIGURES || figure == opts->sort.at[0])
			vec__push(&all, (struct cells){ figure, .header = figure->header });
	}
	for (size_t i = 0; i < labels.nr; i++) {
		if (is_wide || !is_lesser(labels.at[i]))
			vec__push(&all, (struct cells){ .label = labels.at[i],
							.header = labels.at[i]->header });
	}
	if (view->verdict.diagnosis && !(opts->dims & (DIM_HOLDER | DIM_THREAD))) {
		vec__push(&all, (struct cells){ .of_finding = holder_of, .header = "holder" });
		vec__push(&all, (struct cells){ .of_finding = cause_of, .header = "cause" });
	}
	return all;
}

/* A label that no row has gets no room. */
static void measure(const struct view *view, struct cells *cells, bool is_wide)
{
	for (size_t i = 0; i < view->nr_rows; i++) {
		char *text = text_of(view, cells, view->rows[i], is_wide);

		cells->width = MAX(cells->width, wrap__columns(text));
		free(text);
	}
	if (cells->width || !cells->label || !view->nr_rows)
		cells->width = MAX(cells->width, strlen(cells->header));
}

static void shrink(cells_vec *all, size_t room)
{
	for (;;) {
		struct cells *widest = NULL;
		size_t total = 0;

		vec__for_each(cells, all) {
			total += cells->width ? cells->width + GAP : 0;
			if (!cells->figure && (!widest || cells->width > widest->width))
				widest = cells;
		}
		if (total <= room + GAP || !widest || widest->width <= NARROWEST)
			return;
		widest->width--;
	}
}

static void write_cell(const struct cells *cells, const char *text, bool is_first, FILE *out)
{
	bool is_cut = wrap__columns(text) > cells->width;
	char *part = xstrcopy(text);
	int padding;

	if (!cells->width) {
		free(part);
		return;
	}
	if (is_cut)
		part[text__whole_words(text, wrap__bytes_in(text, cells->width - 1))] = '\0';
	padding = cells->width - is_cut - wrap__columns(part);
	fprintf(out, "%*s%s%s%*s", (is_first ? 0 : GAP) + (cells->figure ? padding : 0), "", part,
		is_cut ? "…" : "", cells->figure ? 0 : padding, "");
	free(part);
}

void fitted__write(const struct view *view, size_t width, FILE *out)
{
	bool is_wide = width >= WIDE_SCREEN;
	cells_vec all = choose_cells(view, is_wide);

	vec__for_each(cells, &all)
		measure(view, cells, is_wide);
	shrink(&all, width);
	vec__for_each(cells, &all)
		write_cell(cells, cells->header, cells == all.at, out);
	fputc('\n', out);
	for (size_t i = 0; i < view->nr_rows; i++) {
		vec__for_each(cells, &all) {
			char *text = text_of(view, cells, view->rows[i], is_wide);

			write_cell(cells, text, cells == all.at, out);
			free(text);
		}
		fputc('\n', out);
	}
	vec__free(&all);
}
