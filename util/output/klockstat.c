// SPDX-License-Identifier: GPL-2.0
/* The two tables of bcc's klockstat: waits, and then holds. */
#include "base/text.h"
#include "output/output.h"

#define CALLER_WIDTH 37

static const char *short_time(char text[32], u64 ns)
{
	static const struct {
		const char *name;
		u64 ns;
	} units[] = { { "h", 3600 * NSEC_PER_SEC },
		      { "m", 60 * NSEC_PER_SEC },
		      { "s", NSEC_PER_SEC },
		      { "ms", NSEC_PER_MSEC },
		      { "us", NSEC_PER_USEC } };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (ns >= units[i].ns) {
			snprintf(text, 32, "%.1f %s", (double)ns / units[i].ns, units[i].name);
			return text;
		}
	}
	snprintf(text, 32, "%llu ns", ns);
	return text;
}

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
	char avg[32], max[32], total[32];

	if (!count)
		return;
	if (view->profile.dims & DIM_THREAD) {
		fprintf(out, "%19u ", row->key.tid);
		write_name(CALLER_WIDTH - 20, row->comm, out);
	} else {
		write_name(CALLER_WIDTH, stack__caller(row->key.stack), out);
	}
	fprintf(out, " %9s %8llu %10s %12s\n", short_time(avg, timing->total / count), count,
		short_time(max, timing->max), short_time(total, timing->total));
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
