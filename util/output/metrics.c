// SPDX-License-Identifier: GPL-2.0
#include "output/metrics.h"
#include "base/intern.h"
#include "base/text.h"

/* Powers of four, from about a microsecond to about a minute. Our own buckets end there too. */
#define FIRST_BOUND (1ULL << 10)
#define LAST_BOUND (1ULL << 36)

static const struct stack *named(const char *name)
{
	return stack__intern(&(struct frame){ .name = intern(name) }, 1);
}

static void add_causes(struct metrics *metrics, const struct diagnosis *diagnosis)
{
	const struct finding *finding;

	map__for_each(finding, &diagnosis->findings)
		metrics->ns_by_cause[finding->chain->source][finding->cause.kind] +=
			finding->wait_ns;
}

void metrics__add(struct metrics *metrics, const struct profile *profile,
		  const struct filter *filter)
{
	struct profile *totals = &metrics->totals;
	const struct row *row;

	if (profile->diagnosis)
		add_causes(metrics, profile->diagnosis);
	losses__add(&totals->lost, &profile->lost);
	overhead__add(&totals->overhead, &profile->overhead);
	totals->duration += profile->duration;
	profile__for_each_row(row, profile) {
		const char *caller = stack__caller(row->key.stack);
		struct row_key key = {
			.source = row->key.source,
			.type = row->key.type,
			.stack = named(starts_with(caller, "0x") ? UNKNOWN_NAME :
								   function_of(caller)),
			.lock = source__is_database(row->key.source) ? row->key.lock : NULL,
		};

		if (!filter__passes(filter, &row->key))
			continue;
		if (map__size(&totals->rows) >= metrics->max_callers &&
		    !map__find(&totals->rows, &key, sizeof(key)))
			key = (struct row_key){ .source = key.source,
						.type = key.type,
						.stack = named("other") };
		timing__merge(&profile__row(totals, &key)->wait, &row->wait);
	}
}

static void write_label(const char *before, const char *name, const char *value, FILE *out)
{
	char *plain = text__escape(value, "");

	fprintf(out, "%s%s=\"", before, name);
	for (const char *c = plain; *c; c++)
		fprintf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
	fputc('"', out);
	free(plain);
}

/* Up to the closing brace. */
static void write_series(const char *name, const char *suffix, const struct row *row, FILE *out)
{
	fprintf(out, "perf_locks_%s%s", name, suffix);
	write_label("{", "source", source_names[row->key.source], out);
	write_label(",", "type", row->key.type, out);
	write_label(",", "caller", stack__caller(row->key.stack), out);
	if (row->key.lock)
		write_label(",", "lock", row->key.lock, out);
}

static void write_head(const char *name, const char *type, const char *help, FILE *out)
{
	fprintf(out, "# HELP perf_locks_%s %s\n# TYPE perf_locks_%s %s\n", name, help, name, type);
}

static void write_value(const char *name, const char *suffix, const struct row *row, u64 value,
			bool is_time, FILE *out)
{
	write_series(name, suffix, row, out);
	if (is_time)
		fprintf(out, "} %llu.%09llu\n", value / NSEC_PER_SEC, value % NSEC_PER_SEC);
	else
		fprintf(out, "} %llu\n", value);
}

static void write_histogram(const char *name, const struct row *row, FILE *out)
{
	u64 below = 0;
	u32 bucket = 0;

	for (u64 bound = FIRST_BOUND; bound <= LAST_BOUND; bound *= 4) {
		while (bucket_low(bucket) < bound)
			below += timing__bucket(&row->wait, bucket++);
		write_series(name, "_bucket", row, out);
		fprintf(out, ",le=\"%.11g\"} %llu\n", (double)bound / NSEC_PER_SEC, below);
	}
	write_series(name, "_bucket", row, out);
	fprintf(out, ",le=\"+Inf\"} %llu\n", row->wait.count);
	write_value(name, "_sum", row, row->wait.total, true, out);
	write_value(name, "_count", row, row->wait.count, false, out);
}

/* All series are there from the start, so that a first stall shows in a rate. */
static void write_causes(const struct metrics *metrics, FILE *out)
{
	write_head("cause_seconds_total", "counter",
		   "Time spent waiting, by what the last holder did.", out);
	for (int source = 0; source < NR_SOURCES; source++) {
		for (int kind = 0;
		     (metrics->sources_with_causes & BIT(source)) && kind < NR_CAUSE_KINDS;
		     kind++) {
			u64 ns = metrics->ns_by_cause[source][kind];

			fprintf(out,
				"perf_locks_cause_seconds_total{source=\"%s\",cause=\"%s\"} %llu.%09llu\n",
				source_names[source], cause_info[kind].name, ns / NSEC_PER_SEC,
				ns % NSEC_PER_SEC);
		}
	}
}

static void write_overhead(const struct overhead *overhead, FILE *out)
{
	write_head("overhead_seconds_total", "counter",
		   "What tracing has cost the CPU that paid most.", out);
	fprintf(out, "perf_locks_overhead_seconds_total %.6f\n",
		(double)overhead->spent_ns / NSEC_PER_SEC);
	write_head("shed_seconds_total", "counter",
		   "Time for which detail was given up to stay within the budget.", out);
	for (int i = SHED_STACKS; i < NR_SHEDDINGS; i++)
		fprintf(out, "perf_locks_shed_seconds_total{what=\"%s\"} %.3f\n", shedding_names[i],
			(double)overhead->shed_ns[i] / NSEC_PER_SEC);
}

void metrics__write(const struct metrics *metrics, FILE *out)
{
	static const char *const effects[] = { "wait", "caller" };
	const struct profile *totals = &metrics->totals;
	const struct row *row;

	write_head("waits_total", "counter", "Waits for a lock that have ended.", out);
	profile__for_each_row(row, totals)
		write_value("waits_total", "", row, row->wait.count, false, out);
	write_head("wait_seconds_total", "counter", "Time spent waiting, summed over threads.",
		   out);
	profile__for_each_row(row, totals)
		write_value("wait_seconds_total", "", row, row->wait.total, true, out);
	write_head("failed_waits_total", "counter", "Waits that ended without the lock.", out);
	profile__for_each_row(row, totals)
		write_value("failed_waits_total", "", row, row->wait.failed, false, out);
	write_head("wait_duration_seconds", "histogram", "Lengths of the waits.", out);
	profile__for_each_row(row, totals)
		write_histogram("wait_duration_seconds", row, out);
	if (metrics->sources_with_causes)
		write_causes(metrics, out);
	write_head("lost_total", "counter",
		   "Waits that are in no series, or whose caller is unknown.", out);
	for (int i = 0; i < NR_LOSSES; i++) {
		if (i < NR_LIVE_LOSSES ||
		    (totals->lost.count[i] && loss_info[i].effect != LOST_OTHER))
			fprintf(out, "perf_locks_lost_total{what=\"%s\",cause=\"%s\"} %llu\n",
				effects[loss_info[i].effect == LOST_CALLER], loss_info[i].name,
				totals->lost.count[i]);
	}
	if (totals->overhead.allowed_ns)
		write_overhead(&totals->overhead, out);
	write_head("traced_seconds_total", "counter", "How long the exporter has been tracing.",
		   out);
	fprintf(out, "perf_locks_traced_seconds_total %.3f\n",
		(double)totals->duration / NSEC_PER_SEC);
}
