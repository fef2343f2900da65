/* SPDX-License-Identifier: GPL-2.0 */
/* The output formats. Each reads a view, and knows nothing of where it came from. */
#ifndef PERF_LOCKS_OUTPUT_OUTPUT_H
#define PERF_LOCKS_OUTPUT_OUTPUT_H

#include "model/view.h"

#include <stdio.h>

struct output_ops {
	const char *name;
	/* Write errors are left in @out's error flag. */
	void (*write)(const struct view *view, FILE *out);
	/* It prints view__remarks() itself; otherwise they go to standard error. */
	bool has_remarks;
	/* It shows stacks, and can show only one profile: intervals are added up. */
	bool whole_run;
	bool is_binary;
	bool draws_timeline; /* if the run has findings */
	/* For --events; NULL if the format has no place for them. */
	void (*write_event)(const struct lock_event *event, u32 dims, FILE *out);
};

extern const struct output_ops table_output, separated_output, csv_output, json_output;
extern const struct output_ops folded_output, pprof_output, html_output, trace_output;
extern const struct output_ops why_output, why_folded_output, why_pprof_output;
extern const struct output_ops report_output, info_output, klockstat_waits_output,
	klockstat_holds_output;

const struct output_ops *output__by_name(const char *name);
/* All the names that --format takes; the caller frees it. */
char *output__names(void);
/* Prints each remark on a line of its own, after @prefix. */
void output__remarks(const struct view *view, const char *prefix, FILE *out);
void why__write_verdict(const struct view *view, FILE *out);
/* After the findings: the doubtful sleeps, if they are far larger. */
void why__write_set_aside(const struct view *view, FILE *out);
/* For the bottleneck of that index, unless it is a trifle. The caller frees it. */
char *why__advice(const struct view *view, size_t index);
void why__write_bottleneck(const struct view *view, size_t index, size_t number, FILE *out);
/* The answer for an entry of "watch". */
void why__write_stall(const struct view *view, u64 id, FILE *out);
/* A row's cells under the chosen columns; for NULL, the columns' headers. */
void table__write_figures(const struct view *view, const struct row *row, FILE *out);
/* "12:00:05.000 to 12:00:06.000", in local time; for a recording, counted from its start. */
void output__period(const struct profile *profile, FILE *out);

#endif
