/* SPDX-License-Identifier: GPL-2.0 */
/* A profile filtered, grouped and sorted: what an output prints. */
#ifndef PERF_LOCKS_MODEL_VIEW_H
#define PERF_LOCKS_MODEL_VIEW_H

#include "model/column.h"
#include "model/field.h"
#include "model/verdict.h"

struct moment {
	u64 duration, count, total;
};

struct view_opts {
	u32 dims;     /* what to group rows by */
	u32 measures; /* what to show beside waits */
	struct filter filter;
	struct column_list sort;
	struct column_list fields;
	u64 max_rows; /* 0 for all */
	bool hist;
	bool quiet;
	u64 interval; /* this report's place in a series, from 1; or 0 */
	bool cumulative;
	bool events; /* single waits and holds come before the report */
	bool is_why; /* findings come first, and max_rows is for them */
	bool verbose;
	bool filters_findings; /* a live trace has filtered the waits instead */
	const char *separator;
	VEC(struct moment) timeline; /* the intervals of a run that is shown whole */
	/* If set, only what makes up this row of a view by within_dims. */
	const struct row *within;
	u32 within_dims;
};

struct view {
	const struct view_opts *opts;
	struct profile profile;	 /* the rows that passed, grouped by opts->dims */
	const struct row **rows; /* those to show, in order */
	size_t nr_rows;
	struct row sum;		/* of all that passed, shown or not */
	struct profile by_type; /* the same, with a row for each type */
	struct verdict_view verdict;
	bool blames_sharers; /* it names one holder where there may have been several */
};

void view__build(struct view *view, const struct profile *profile, const struct view_opts *opts);
void view__release(struct view *view);
/* Whether the finding is of this row's waits. */
bool view__is_behind(const struct view *view, const struct row *row, const struct finding *finding);
/* Sentences on what is lost, failed or unfinished; @with_verdict, less what that says. */
void view__remarks(const struct view *view, bool with_verdict, str_vec *remarks);
void remarks__free(str_vec *remarks);

#endif
