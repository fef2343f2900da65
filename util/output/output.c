// SPDX-License-Identifier: GPL-2.0
#include "output/output.h"
#include "base/text.h"

#include <string.h>
#include <time.h>

#define YEAR_SECONDS (365L * 24 * 3600)

static const struct output_ops *const outputs[] = {
	&table_output, &csv_output,  &json_output,  &folded_output,
	&pprof_output, &html_output, &trace_output,
};

const struct output_ops *output__by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
		if (!strcmp(name, outputs[i]->name))
			return outputs[i];
	}
	return NULL;
}

char *output__names(void)
{
	struct text_buffer buffer;
	FILE *out = text__open(&buffer);

	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++)
		fprintf(out, "%s%s", i ? ", " : "", outputs[i]->name);
	return text__close(&buffer);
}

void output__remarks(const struct view *view, const char *prefix, FILE *out)
{
	str_vec remarks = {};

	view__remarks(view, false, &remarks);
	vec__for_each(remark, &remarks) {
		/* In a table, a blank line sets them off from the rows. */
		fputs(!*prefix && remark == remarks.at ? "\n" : prefix, out);
		text__write(out, *remark, "");
		fputc('\n', out);
	}
	remarks__free(&remarks);
}

static void write_clock(u64 ns, FILE *out)
{
	time_t seconds = ns / NSEC_PER_SEC;
	struct tm tm = {};

	if (seconds < YEAR_SECONDS)
		gmtime_r(&seconds, &tm);
	else
		localtime_r(&seconds, &tm);
	fprintf(out, "%02d:%02d:%02d.%03llu", tm.tm_hour, tm.tm_min, tm.tm_sec,
		ns % NSEC_PER_SEC / NSEC_PER_MSEC);
}

void output__period(const struct profile *profile, FILE *out)
{
	write_clock(profile->start_time, out);
	fputs(" to ", out);
	write_clock(profile->start_time + profile->duration, out);
}
