// SPDX-License-Identifier: GPL-2.0
/* The two tables of bcc's klockstat: waits, and then holds. */
#include "base/text.h"
#include "base/units.h"
#include "output/output.h"

#define CALLER_WIDTH 37

static void write_name(int width, const char *name, FILE *out)
{
	char *plain = text__escape(name ?: "", "");

	fprintf(out, "%*s", width, plain);
	free(plain);
}

static void write_row(const struct view *view, const struct row *row, bool holds, FILE *out)
{
	const struct timing *timing = holds ? &row->hold : &row->wait;
	const struct longest *longest =
		holds || !row->wait.count ? &row->longest_hold : &row->longest_wait;
	/* For klockstat every acquisition is a wait, if mostly one of no length. */
	u64 count = holds ? timing->count : MAX(timing->count, row->hold.count + timing->failed);
	char avg[TIME_TEXT_SIZE], max[TIME_TEXT_SIZE], total[TIME_TEXT_SIZE];

	if (!count)
		return;
	if (view->profile.dims & DIM_THREAD) {
		fprintf(out, "%19u ", row->key.tid);
		write_name(CALLER_WIDTH - 20, row->comm, out);
	} else {
		write_name(CALLER_WIDTH, stack__caller(row->key.stack), out);
	}
	fprintf(out, " %9s %8llu %10s %12s\n", format_time_short(avg, timing->total / count), count,
		format_time_short(max, timing->max), format_time_short(total, timing->total));
	for (size_t i = 1; i < stack__depth(row->key.stack); i++) {
		write_name(CALLER_WIDTH, row->key.stack->frames[i].name, out);
		fputc('\n', out);
	}
	if (!(view->profile.dims & DIM_STACK))
		return;
	fprintf(out, "%30sMax PID %u, COMM ", "", longest->pid);
	write_name(0, longest->comm, out);
	fputs(", Lock ", out);
	write_name(0, longest->lock ?: "no-ksym", out);
	fprintf(out, " (%#llx)\n", longest->addr);
}

static void write_table(const struct view *view, bool holds, FILE *out)
{
	const char *noun = holds ? "Hold" : "Wait";

	if (view->profile.dims & DIM_THREAD)
		fprintf(out, "\n%19s %17s", "Tid", "Comm");
	else
		fprintf(out, "\n%*s", CALLER_WIDTH, "Caller");
	fprintf(out, "  Avg %s    Count   Max %s   Total %s\n", noun, noun, noun);
	for (size_t i = 0; i < view->nr_rows; i++)
		write_row(view, view->rows[i], holds, out);
}

static void write_waits(const struct view *view, FILE *out)
{
	write_table(view, false, out);
}

static void write_holds(const struct view *view, FILE *out)
{
	write_table(view, true, out);
}

/* The command prints the remarks once, after the second. */
const struct output_ops klockstat_waits_output = { .name = "klockstat",
						   .write = write_waits,
						   .has_remarks = true };
const struct output_ops klockstat_holds_output = { .name = "klockstat", .write = write_holds };
