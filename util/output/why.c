// SPDX-License-Identifier: GPL-2.0
/* The answer of "why" for people: a verdict, and then the bottlenecks. */
#include "base/text.h"
#include "base/units.h"
#include "output/advice.h"
#include "output/bottleneck_text.h"
#include "output/output.h"
#include "output/verdict_text.h"
#include "output/wrap.h"

#include <string.h>

/* Without -E. */
#define FEW_BOTTLENECKS 3
#define MOST_LINES 34
#define LEAST_PERCENT 2
#define LEAST_PERCENT_SHOWN 5
#define LEAST_PERCENT_OF_STALL 15
#define FEW_GROUPS 5
#define FEW_DOUBTFUL_GROUPS 3
#define FEW_GROUPS_BESIDE 2
#define BUSY_PERCENT_OF_CPU 20
/* Beside findings, doubtful sleeps are shown if they are so many times the waits. */
#define DOUBT_BESIDE_WAITS 3

static void write_paragraph(FILE *out, const char *lead, struct text_buffer *buffer)
{
	wrap__write(out, lead, text__close(buffer));
	free(buffer->data);
}

/* Whether most of the waiting is that of clients, which are no threads. */
static bool is_of_clients(const struct verdict_view *verdict)
{
	u64 ns = 0;

	vec__for_each(finding, &verdict->ranked)
		ns += finding__is_of_clients(*finding) ? (*finding)->wait_ns : 0;
	return ns > verdict->waited_ns / 2;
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
	if (is_of_clients(verdict)) {
		fprintf(text, "requests waited %s to be served in %s.",
			format_time_bare(waited, verdict->waited_ns), length);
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
	fprintf(text, "%u thread%s waited %s for locks in %s", nr_threads,
		nr_threads == 1 ? "" : "s", format_time_bare(waited, verdict->waited_ns), length);
	/* A recording that is cut short lacks that. */
	if (diagnosis__thread_time(diagnosis))
		fprintf(text, ", %s of their time",
			format_percent(percent, verdict->waited_ns,
				       diagnosis__thread_time(diagnosis)));
	fputc('.', text);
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
	if (is_of_clients(&view->verdict))
		fputs(" Requests", line.file);
	else
		fprintf(line.file, " %u %s%s", nr, diagnosis->nr_waiters ? "thread" : "goroutine",
			nr == 1 ? "" : "s");
	fprintf(line.file, " waited %s.", format_time_bare(waited, view->verdict.waited_ns));
	write_paragraph(out, "", &line);
}

static void put_gaps(FILE *text, const struct view *view)
{
	str_vec gaps = {};

	profile__for_each_note(note, &view->profile) {
		if (profile__is_gap(&view->profile, note))
			vec__push(&gaps, note);
	}
	gaps__put(text, &gaps, view->opts->verbose);
	vec__free(&gaps);
}

static struct group_choice choose_groups(const struct view *view, bool is_understood, size_t most)
{
	u64 total = diagnosis__thread_time(view->verdict.diagnosis);
	u64 whole = is_understood ? total : view->verdict.doubtful_ns;

	return (struct group_choice){ .is_understood = is_understood,
				      .most = most,
				      .least_ns = whole / 100,
				      .total_ns = MAX(total, 1),
				      .verbose = view->opts->verbose };
}

/* Among a thousand idle threads, the work is what the reader looks for. */
static struct group_choice choose_work(const struct view *view, size_t most)
{
	struct group_choice choice = choose_groups(view, true, most);

	choice.only_work = true;
	choice.least_ns =
		MAX(view->verdict.working_ns / 100 * LEAST_PERCENT, view->profile.duration / 100);
	return choice;
}

static void write_lack_of_cpus(const struct verdict_view *verdict, FILE *out)
{
	char percent[PERCENT_TEXT_SIZE];
	struct text_buffer line;

	if (!verdict__lacks_cpus(verdict))
		return;
	fprintf(text__open(&line),
		"The machine is short of CPUs: in %s of that waiting, the holder or the next waiter "
		"lacked only a CPU.",
		format_percent(percent, verdict__time_for_cpus(verdict), verdict->waited_ns));
	write_paragraph(out, "", &line);
}

static void write_locks(const struct view *view, FILE *out)
{
	struct text_buffer line;

	fprintf(text__open(&line), "%s: ", view->verdict.diagnosis->target ?: "The run");
	put_waiting(line.file, view);
	write_explained(&view->verdict, text__close(&line), out);
	free(line.data);
	write_lack_of_cpus(&view->verdict, out);
	if (!profile__has_gaps(&view->profile))
		return;
	put_gaps(text__open(&line), view);
	wrap__write(out, "", text__close(&line) + strlen(" "));
	free(line.data);
}

static void write_not_locks(const struct view *view, FILE *out)
{
	const struct group_choice work = choose_work(view, FEW_GROUPS);
	struct group_choice rest = choose_groups(view, true, FEW_DOUBTFUL_GROUPS);
	const group_list *groups = &view->verdict.groups;
	struct text_buffer line;

	fprintf(text__open(&line), "%s: ", view->verdict.diagnosis->target ?: "The run");
	put_waiting(line.file, view);
	write_paragraph(out, "", &line);
	rest.only_rest = true;
	fputs("Locks are not the problem.", out);
	if (group_choice__has_any(&work, groups) || group_choice__has_any(&rest, groups))
		fputs(" The threads' time went to:\n", out);
	fputc('\n', out);
	groups__write(groups, &work, out);
	groups__write(groups, &rest, out);
}

static void put_doubt(FILE *text, const struct view *view)
{
	const struct verdict_view *verdict = &view->verdict;
	char time[TIME_TEXT_SIZE];

	if (view->profile.filters) {
		fprintf(text, " The filter %s leaves out ", view->profile.filters);
		if (verdict->filtered_ns)
			fprintf(text, "%s of waiting for locks.",
				format_time_bare(time, verdict->filtered_ns));
		else
			fputs("the other locks.", text);
	}
	if (verdict->has_lost_waits)
		fprintf(text, " %llu waits were lost.", losses__events(&view->profile.lost));
	if (verdict->has_doubt)
		fprintf(text, " %s went to %s.", format_time_bare(time, verdict->doubtful_ns),
			verdict->unrecorded_ns > verdict->doubtful_ns / 2 ?
				"sleeps of which the run has no record" :
				"waits that are not known to be idle, or to be for a lock");
}

static void write_cannot_tell(const struct view *view, FILE *out)
{
	const struct group_choice doubt = choose_groups(view, false, FEW_DOUBTFUL_GROUPS);
	struct group_choice work = choose_work(view, FEW_GROUPS_BESIDE);
	const group_list *groups = &view->verdict.groups;
	struct text_buffer line;

	fprintf(text__open(&line), "%s: cannot tell whether locks are a problem.",
		view->verdict.diagnosis->target ?: "The run");
	put_gaps(line.file, view);
	put_doubt(line.file, view);
	write_paragraph(out, "", &line);
	if (view->verdict.has_doubt && group_choice__has_any(&doubt, groups)) {
		fputc('\n', out);
		groups__write(groups, &doubt, out);
		if (!view->opts->quiet)
			groups__write_remedy(groups, out);
	}
	work.least_ns = MAX(work.least_ns, view->profile.duration / 100 * BUSY_PERCENT_OF_CPU);
	if (!group_choice__has_any(&work, groups))
		return;
	fputs("\nThe threads' work went to:\n\n", out);
	groups__write(groups, &work, out);
}

void why__write_verdict(const struct view *view, FILE *out)
{
	if (view->verdict.diagnosis->stall.begin)
		write_stall(view, 0, out);
	else if (view->verdict.kind == VERDICT_LOCKS)
		write_locks(view, out);
	else if (view->verdict.kind == VERDICT_NOT_LOCKS)
		write_not_locks(view, out);
	else
		write_cannot_tell(view, out);
}

void why__write_set_aside(const struct view *view, FILE *out)
{
	const struct group_choice doubt = choose_groups(view, false, FEW_GROUPS_BESIDE);
	const struct verdict_view *verdict = &view->verdict;

	if (verdict->kind != VERDICT_LOCKS || verdict->diagnosis->is_of_machine ||
	    verdict->doubtful_ns / DOUBT_BESIDE_WAITS < verdict->waited_ns ||
	    !group_choice__has_any(&doubt, &verdict->groups))
		return;
	fputs("\nMore time than that went to waits that are not known to be idle, or to be for a lock:\n\n",
	      out);
	groups__write(&verdict->groups, &doubt, out);
}

char *why__advice(const struct view *view, size_t index)
{
	const struct verdict_view *verdict = &view->verdict;
	const struct bottleneck *bottleneck = &verdict->bottlenecks.at[index];

	/* A view without a verdict, as in top, was asked for this very one. */
	if (view->opts->is_why && !verdict->diagnosis->stall.begin &&
	    (verdict->kind != VERDICT_LOCKS ||
	     (index && verdict__is_negligible(verdict, bottleneck))))
		return NULL;
	return bottleneck__advice(bottleneck, view->profile.duration);
}

static void put_time(FILE *text, const struct bottleneck *bottleneck)
{
	bool is_estimate = bottleneck->estimated_ns > bottleneck->wait_ns / 10;
	char time[TIME_TEXT_SIZE];

	fprintf(text, "%s%s", is_estimate ? "About " : "",
		format_time_bare(time, bottleneck->wait_ns));
	if (is_estimate && bottleneck->error_ns)
		fprintf(text, " ± %s", format_time_bare(time, bottleneck->error_ns));
	fputs(" of waiting", text);
	if (bottleneck->max_ns)
		fprintf(text, ", up to %s at a time", format_time_bare(time, bottleneck->max_ns));
	fputc('.', text);
	if (bottleneck->before_ns)
		fprintf(text, " This began %s before the trace.",
			format_time_bare(time, bottleneck->before_ns));
}

static void write_headline(const struct view *view, size_t index, size_t number, FILE *out)
{
	const struct bottleneck *bottleneck = &view->verdict.bottlenecks.at[index];
	char *summary = bottleneck__summary(bottleneck, view->profile.duration);
	char percent[PERCENT_TEXT_SIZE], *lead = xformat("%zu. ", number);
	struct text_buffer line;

	fputc('\n', out);
	fprintf(text__open(&line), "%s: %s",
		format_percent(percent, bottleneck->wait_ns, view->verdict.waited_ns), summary);
	write_paragraph(out, lead, &line);
	free(summary);
	free(lead);
}

void why__write_bottleneck(const struct view *view, size_t index, size_t number, FILE *out)
{
	const struct bottleneck *bottleneck = &view->verdict.bottlenecks.at[index];
	char *advice = view->opts->quiet ? NULL : why__advice(view, index);
	struct text_buffer line;

	write_headline(view, index, number, out);
	put_time(text__open(&line), bottleneck);
	write_paragraph(out, "   ", &line);
	fputc('\n', out);
	bottleneck__write(bottleneck, &view->verdict.ranked, view->opts->verbose, out);
	advice__write(advice, out);
	free(advice);
}

/* The answer is to fit a screen, so one for which there is no more room has only its headline. */
static void write_within(const struct view *view, size_t index, size_t number, size_t *nr_lines,
			 FILE *out)
{
	struct text_buffer text;

	why__write_bottleneck(view, index, number, text__open(&text));
	for (const char *c = text__close(&text); *c; c++)
		*nr_lines += *c == '\n';
	if (number == 1 || *nr_lines <= MOST_LINES || view->opts->max_rows || view->opts->verbose)
		fputs(text.data, out);
	else
		write_headline(view, index, number, out);
	free(text.data);
}

/* Whether it is shown, after @nr others. */
static bool is_shown(const struct view *view, const struct bottleneck *bottleneck, size_t nr)
{
	const struct verdict_view *verdict = &view->verdict;
	bool is_stall = verdict->diagnosis->stall.begin;
	u64 percent = is_stall ? LEAST_PERCENT_OF_STALL : LEAST_PERCENT_SHOWN;

	if (view->opts->max_rows)
		return nr < view->opts->max_rows;
	if (!is_stall && (verdict->kind != VERDICT_LOCKS || bottleneck->key.kind == CAUSE_PROFILER))
		return false;
	return !nr ||
	       (nr < FEW_BOTTLENECKS && bottleneck->wait_ns >= verdict->waited_ns / 100 * percent);
}

static void write_bottlenecks(const struct view *view, bool hints, FILE *out)
{
	const struct verdict_view *verdict = &view->verdict;
	char time[TIME_TEXT_SIZE], percent[PERCENT_TEXT_SIZE];
	u64 rest = verdict->waited_ns;
	size_t shown = 0, nr_lines = 0, more;

	for (size_t i = 0; i < verdict->bottlenecks.nr; i++) {
		if (!is_shown(view, &verdict->bottlenecks.at[i], shown))
			continue;
		write_within(view, i, ++shown, &nr_lines, out);
		rest -= verdict->bottlenecks.at[i].wait_ns;
	}
	more = verdict->bottlenecks.nr - shown;
	if (!more || view->opts->quiet || !hints)
		return;
	if (verdict->kind != VERDICT_LOCKS && !shown) {
		if (rest >= NSEC_PER_MSEC)
			fprintf(out,
				"\nThe waits for known locks came to only %s. -E %zu lists them.\n",
				format_time_bare(time, rest), more);
		return;
	}
	fprintf(out, "\nNot shown: %zu%s bottleneck%s, with %s (%s). -E %zu shows all.\n", more,
		shown ? " smaller" : "", more == 1 ? "" : "s", format_time_bare(time, rest),
		format_percent(percent, rest, verdict->waited_ns), verdict->bottlenecks.nr);
}

/* Only where a frame that the user would go to has no name. */
static void add_remark_on_symbols(const struct view *view, str_vec *remarks)
{
	const struct bottleneck *first = view->verdict.bottlenecks.at;
	const struct frame *frame;

	if (!view->verdict.bottlenecks.nr || !is_shown(view, first, 0))
		return;
	frame = bottleneck__nameless_frame(first);
	if (frame)
		vec__push(
			remarks,
			xformat("%s lacks symbols, so some of its functions are shown as offsets. "
				"Install its debug symbols (Debian's packages end in -dbgsym), or set "
				"DEBUGINFOD_URLS. A run that is saved with --format json can be named "
				"later: why -i FILE --symfs DIR.",
				function_of(frame->name)));
}

void why__write_stall(const struct view *view, u64 id, FILE *out)
{
	write_stall(view, id, out);
	write_bottlenecks(view, false, out);
	profile__for_each_note(note, &view->profile)
		wrap__write(out, "   Note: ", note);
}

static void why__write(const struct view *view, FILE *out)
{
	str_vec remarks = {};

	why__write_verdict(view, out);
	write_bottlenecks(view, true, out);
	why__write_set_aside(view, out);
	if (!view->opts->quiet) {
		add_remark_on_symbols(view, &remarks);
		view__remarks(view, true, &remarks);
	}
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
