// SPDX-License-Identifier: GPL-2.0
/* The answer of "why" for people: a verdict, and then the findings. */
#include "base/text.h"
#include "base/units.h"
#include "output/finding_text.h"
#include "output/output.h"
#include "output/wrap.h"

/* Without -E. */
#define FEW_FINDINGS 5
#define LEAST_PERCENT 2
#define FEW_FINDINGS_OF_STALL 3
#define LEAST_PERCENT_OF_STALL 15
/* With this much of the waiting not shown, the first findings may not have the largest cause. */
#define SCATTERED_PERCENT 25
/* Where locks are not the problem, a finding is shown only for a wait of this length. */
#define NOTABLE_NS (10 * NSEC_PER_MSEC)

#define PERCENT_TEXT_SIZE 16

/* It is never rounded to all, or to nothing. */
static const char *format_percent(char text[PERCENT_TEXT_SIZE], u64 part, u64 whole)
{
	double percent = 100.0 * (double)MIN(part, whole) / (double)(whole ?: 1);

	if (part && percent < 1)
		return "under 1%";
	snprintf(text, PERCENT_TEXT_SIZE, "%.0f%%", part < whole ? MIN(percent, 99) : percent);
	return text;
}

static void write_paragraph(FILE *out, const char *lead, struct text_buffer *buffer)
{
	wrap__write(out, lead, text__close(buffer));
	free(buffer->data);
}

static void put_waiting(FILE *text, const struct view *view)
{
	const struct verdict_view *verdict = &view->verdict;
	const struct diagnosis *diagnosis = verdict->diagnosis;
	char waited[TIME_TEXT_SIZE], length[TIME_TEXT_SIZE], percent[PERCENT_TEXT_SIZE];
	u32 nr_threads = MAX(diagnosis->nr_threads, diagnosis->nr_waiters);

	format_time_bare(length, view->profile.duration);
	if (!verdict->waited_ns) {
		fprintf(text, "no thread waited for a lock in %s.", length);
		return;
	}
	if (diagnosis->nr_goroutines) {
		fprintf(text, "%u goroutine%s", diagnosis->nr_goroutines,
			diagnosis->nr_goroutines == 1 ? "" : "s");
		if (diagnosis->nr_waiters)
			fprintf(text, " and %u thread%s", diagnosis->nr_waiters,
				diagnosis->nr_waiters == 1 ? "" : "s");
		fprintf(text, " waited %s for locks in %s.",
			format_time_bare(waited, verdict->waited_ns), length);
		return;
	}
	/* The count is of the waiters before any filter that is applied now. */
	if (diagnosis->nr_waiters && verdict->ranked.nr == map__size(&diagnosis->findings))
		fprintf(text, "%u of ", diagnosis->nr_waiters);
	fprintf(text, "%u thread%s waited %s for locks in %s, %s of their time.", nr_threads,
		nr_threads == 1 ? "" : "s", format_time_bare(waited, verdict->waited_ns), length,
		format_percent(percent, verdict->waited_ns, diagnosis__thread_time(diagnosis)));
}

static void write_activities(const struct diagnosis *diagnosis, FILE *out)
{
	char time[TIME_TEXT_SIZE], percent[PERCENT_TEXT_SIZE];
	u64 total = diagnosis__thread_time(diagnosis);
	u32 shown = 0;

	for (;;) {
		int most = -1;

		for (int i = 0; i < NR_ACTIVITIES; i++) {
			/* Among a thousand idle threads, the work is what the reader looks for. */
			u64 least = i < FIRST_IDLE_ACTIVITY ? total / 10000 : total / 100;

			if (!(shown & BIT(i)) && diagnosis->time_in[i] > least &&
			    (most < 0 || diagnosis->time_in[i] > diagnosis->time_in[most]))
				most = i;
		}
		if (most < 0)
			return;
		shown |= BIT(most);
		fprintf(out, "%11s %10s  %s\n",
			format_percent(percent, diagnosis->time_in[most], total),
			format_time(time, diagnosis->time_in[most]), activity_info[most].label);
	}
}

/* After @waiting, on its line if there is room. */
static void write_explained(const struct verdict_view *verdict, const char *waiting, FILE *out)
{
	char percent[PERCENT_TEXT_SIZE];
	const char *part = format_percent(percent, verdict->explained_ns, verdict->waited_ns);
	char *line = xformat("%s %s is explained.", waiting, part);

	if (wrap__columns(line) <= wrap__width) {
		wrap__write(out, "", line);
	} else {
		wrap__write(out, "", waiting);
		fprintf(out, "The findings explain %s of that waiting.\n", part);
	}
	free(line);
}

/* @id is its number in a log, or 0. */
static void write_stall(const struct view *view, u64 id, FILE *out)
{
	const struct diagnosis *diagnosis = view->verdict.diagnosis;
	u32 nr = diagnosis->nr_waiters + diagnosis->nr_goroutines;
	char time[DATE_TEXT_SIZE], length[TIME_TEXT_SIZE], waited[TIME_TEXT_SIZE];
	struct text_buffer line;

	fprintf(text__open(&line), "%s: ", format_date(time, diagnosis->stall.begin));
	fprintf(line.file, id ? "stall %llu" : "a stall", id);
	if (diagnosis->stall.process)
		fprintf(line.file, " in %s", diagnosis->stall.process);
	fprintf(line.file,
		diagnosis->stall.is_ongoing ? " has lasted %s, and goes on." : " lasted %s.",
		format_time_bare(length, diagnosis->stall.duration));
	fprintf(line.file, " %u %s%s waited %s.", nr,
		diagnosis->nr_waiters ? "thread" : "goroutine", nr == 1 ? "" : "s",
		format_time_bare(waited, view->verdict.waited_ns));
	write_paragraph(out, "", &line);
}

void why__write_verdict(const struct view *view, FILE *out)
{
	const struct diagnosis *diagnosis = view->verdict.diagnosis;
	bool has_doubt = view->profile.filters || map__size(&view->profile.notes) ||
			 losses__events(&view->profile.lost) > view->sum.wait.count / 100;
	struct text_buffer line;

	if (diagnosis->stall.begin) {
		write_stall(view, 0, out);
		return;
	}
	fprintf(text__open(&line), "%s: ", diagnosis->target ?: "The run");
	put_waiting(line.file, view);
	if (!verdict__is_little(&view->verdict)) {
		write_explained(&view->verdict, text__close(&line), out);
		free(line.data);
		return;
	}
	write_paragraph(out, "", &line);
	if (!diagnosis__thread_time(diagnosis))
		return;
	fprintf(out, "%s not the problem. The threads' time went to:\n\n",
		has_doubt ? "The locks that were traced are" : "Locks are");
	write_activities(diagnosis, out);
}

static bool is_spin_hand_over(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);

	return finding->cause.kind == CAUSE_WAKEUP &&
	       lock_type__only_spins(last->type, last->source);
}

void why__write_finding(const struct view *view, size_t index, u32 *advised, FILE *out)
{
	const struct finding *finding = view->verdict.ranked.at[index];
	char total[TIME_TEXT_SIZE], longest[TIME_TEXT_SIZE], percent[PERCENT_TEXT_SIZE];
	char *summary = finding__summary(finding, false), *number = xformat("%zu. ", index + 1);
	struct text_buffer line;

	fputc('\n', out);
	fprintf(text__open(&line), "%s%s (%s), longest %s: %s",
		finding->estimated_ns > finding->wait_ns / 10 ? "About " : "",
		format_time_bare(total, finding->wait_ns),
		format_percent(percent, finding->wait_ns, view->verdict.waited_ns),
		format_time_bare(longest, finding->max_ns), summary);
	write_paragraph(out, number, &line);
	fputc('\n', out);
	finding__write_chain(finding, view->opts->verbose, out);
	if (finding->before_ns)
		fprintf(out, "\n   This began %s before the trace.\n",
			format_time_bare(total, finding->before_ns));
	if (!is_spin_hand_over(finding) && !view->opts->quiet)
		finding__write_advice(finding, advised, out);
	free(summary);
	free(number);
}

static bool is_shown(const struct view *view, size_t index)
{
	const struct verdict_view *verdict = &view->verdict;
	const struct finding *finding = verdict->ranked.at[index];

	if (view->opts->max_rows)
		return index < view->opts->max_rows;
	if (verdict->diagnosis->stall.begin)
		return !index ||
		       (index < FEW_FINDINGS_OF_STALL &&
			finding->wait_ns >= verdict->waited_ns / 100 * LEAST_PERCENT_OF_STALL);
	if (verdict__is_little(verdict) && finding->max_ns < NOTABLE_NS)
		return false;
	return !index || (index < FEW_FINDINGS &&
			  finding->wait_ns >= verdict->waited_ns / 100 * LEAST_PERCENT);
}

static void write_causes(const struct verdict_view *verdict, FILE *out)
{
	char percent[PERCENT_TEXT_SIZE];
	u64 ns[NR_CAUSE_KINDS] = {};
	struct text_buffer line;

	vec__for_each(finding, &verdict->ranked) {
		u64 kind = (*finding)->cause.kind;

		ns[kind == CAUSE_WAKEUP ? CAUSE_RUNQUEUE : kind] += (*finding)->wait_ns;
	}
	fputs("All findings by cause:", text__open(&line));
	for (int nr = 0; nr < FEW_FINDINGS; nr++) {
		int most = 0;

		for (int kind = 0; kind < NR_CAUSE_KINDS; kind++)
			most = ns[kind] > ns[most] ? kind : most;
		if (nr && ns[most] <= verdict->waited_ns / 100 * LEAST_PERCENT)
			break;
		fprintf(line.file, "%s %s %s", nr ? "," : "",
			format_percent(percent, ns[most], verdict->waited_ns),
			cause_info[most].doing ?: "unknown");
		ns[most] = 0;
	}
	fputc('.', line.file);
	write_paragraph(out, "", &line);
}

static void write_findings(const struct view *view, bool hints, FILE *out)
{
	const struct verdict_view *verdict = &view->verdict;
	char time[TIME_TEXT_SIZE], percent[PERCENT_TEXT_SIZE];
	u64 rest = verdict->waited_ns;
	size_t shown = 0, more;
	u32 advised = 0;

	for (; shown < verdict->ranked.nr && is_shown(view, shown); shown++) {
		why__write_finding(view, shown, &advised, out);
		rest -= verdict->ranked.at[shown]->wait_ns;
	}
	more = verdict->ranked.nr - shown;
	if (!more || view->opts->quiet || !hints)
		return;
	fprintf(out, "\nNot shown: %zu%s finding%s, with %s (%s). -E %zu shows all.\n", more,
		shown ? " smaller" : "", more == 1 ? "" : "s", format_time_bare(time, rest),
		format_percent(percent, rest, verdict->waited_ns), verdict->ranked.nr);
	if (!verdict__is_little(verdict) && rest >= verdict->waited_ns / 100 * SCATTERED_PERCENT)
		write_causes(verdict, out);
}

void why__write_stall(const struct view *view, u64 id, FILE *out)
{
	write_stall(view, id, out);
	write_findings(view, false, out);
	profile__for_each_note(note, &view->profile)
		wrap__write(out, "   Note: ", note);
}

static void why__write(const struct view *view, FILE *out)
{
	str_vec remarks = {};

	why__write_verdict(view, out);
	write_findings(view, true, out);
	if (!view->opts->quiet)
		view__remarks(view, &remarks);
	vec__for_each(remark, &remarks) {
		fputs(remark == remarks.at ? "\n" : "", out);
		wrap__write(out, "Note: ", *remark);
	}
	remarks__free(&remarks);
}

const struct output_ops why_output = {
	.name = "table",
	.write = why__write,
	.has_remarks = true,
};
