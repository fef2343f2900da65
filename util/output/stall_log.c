// SPDX-License-Identifier: GPL-2.0
#include "output/stall_log.h"
#include "base/text.h"
#include "base/units.h"
#include "output/bottleneck_text.h"
#include "output/json.h"
#include "output/output.h"
#include "output/wrap.h"

/* Without -E. */
#define FEW_FINDINGS 10

/* For a stall whose findings the log has shown already. */
static void write_brief(const struct stall_report *report, FILE *out)
{
	const struct verdict_view *verdict = &report->view->verdict;
	const struct stall_time *stall = &verdict->diagnosis->stall;
	char *summary = verdict->bottlenecks.nr ?
				bottleneck__summary(verdict->bottlenecks.at,
						    report->view->profile.duration) :
				NULL;
	char time[DATE_TEXT_SIZE], length[TIME_TEXT_SIZE];
	u64 repeats = report->entry->repeats;
	struct text_buffer line;

	format_time_bare(length, stall->duration);
	fprintf(text__open(&line), "%s: stall %llu ", format_date(time, stall->begin),
		report->entry->id);
	if (repeats > 1)
		fprintf(line.file, "came back for %s, the longest of %llu repeats", length,
			repeats);
	else if (repeats)
		fprintf(line.file, "came back for %s", length);
	else
		fprintf(line.file, "ended after %s", length);
	fprintf(line.file, "%s%s.", summary ? ": " : "", summary ?: "");
	wrap__write(out, "", text__close(&line));
	free(line.data);
	free(summary);
}

void stall_report__write_text(const struct stall_report *report, FILE *out)
{
	const struct stall_entry *entry = report->entry;

	if (report->nr_lost)
		fprintf(out, "Lost since the last entry: %llu stall%s.\n\n", report->nr_lost,
			report->nr_lost == 1 ? "" : "s");
	if (entry->repeats || entry->follows_up) {
		write_brief(report, out);
	} else {
		why__write_stall(report->view, entry->id, out);
		fputs(report->file || report->problem ? "\n" : "", out);
	}
	/* On one line, to be pasted. */
	if (report->file || report->problem) {
		fputs(report->file ? "   Saved as " : "   Not saved: ", out);
		text__write(out, report->file ?: report->problem, "");
		fputc('\n', out);
	}
	fputc('\n', out);
}

void stall_report__write_json(const struct stall_report *report, FILE *out)
{
	const struct verdict_view *verdict = &report->view->verdict;
	size_t nr = MIN(verdict->ranked.nr, report->view->opts->max_rows ?: FEW_FINDINGS);
	json_t *json = json__of_stall(&verdict->diagnosis->stall), *findings = json_array();

	json__set(json, "id", json__number(report->entry->id));
	if (report->entry->repeats)
		json__set(json, "repeats", json__number(report->entry->repeats));
	if (report->nr_lost)
		json__set(json, "lost_entries", json__number(report->nr_lost));
	json__set_text(json, "file", report->file);
	json__set_text(json, "file_error", report->problem);
	json__set(json, "waiting_threads", json__number(verdict->diagnosis->nr_waiters));
	json__set(json, "waited_ns", json__number(verdict->waited_ns));
	json__set(json, "explained_ns", json__number(verdict->explained_ns));
	if (map__size(&report->view->profile.notes))
		json__set(json, "notes", json__of_notes(&report->view->profile));
	for (size_t i = 0; i < nr; i++)
		json__append(findings, json__of_finding(verdict->ranked.at[i], verdict->waited_ns));
	json__set(json, "bottlenecks",
		  json__of_bottlenecks(&verdict->bottlenecks, verdict->waited_ns,
				       report->view->profile.duration, nr));
	json__set(json, "findings", findings);
	json__dump(json, JSON_REAL_PRECISION(9), out);
	fputc('\n', out);
}
