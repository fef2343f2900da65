// SPDX-License-Identifier: GPL-2.0
/* What a reader of a view must be told beside its rows. */
#include "base/text.h"
#include "base/units.h"
#include "model/view.h"

static const char *waits(u64 count)
{
	return count == 1 ? "wait" : "waits";
}

static char *describe_search(const struct profile *profile)
{
	char length[TIME_TEXT_SIZE];
	struct text_buffer buffer;
	FILE *text = text__open(&buffer);
	const char *joint = "";

	fputs("no waits for ", text);
	for (int i = 0; i < NR_SOURCES; i++) {
		if (profile->sources & BIT(i)) {
			fprintf(text, "%s%s", joint, source_names[i]);
			joint = " or ";
		}
	}
	fprintf(text,
		" locks in %s; 'perf locks why' looks at all kinds, and says where the time went",
		format_time_bare(length, profile->duration));
	return text__close(&buffer);
}

/* So that an empty table is not taken for the absence of contention. */
static void explain_emptiness(const struct view *view, str_vec *remarks)
{
	if (view->profile.has_filtered)
		vec__push(
			remarks,
			xstrcopy(
				"the filters match none of the waits; names must be as the report spells them"));
	else if (!view->opts->is_why && !view->opts->interval)
		vec__push(remarks, describe_search(&view->profile));
}

void view__remarks(const struct view *view, bool with_verdict, str_vec *remarks)
{
	const struct timing *wait = &view->sum.wait;
	char cost[TIME_TEXT_SIZE], each[TIME_TEXT_SIZE];
	char *overhead = overhead__describe(&view->profile.overhead, view->profile.duration);
	bool has_columns = !view->opts->is_why;

	if (!map__size(&view->profile.rows) && !losses__events(&view->profile.lost))
		explain_emptiness(view, remarks);
	/* The verdict of why tells what those sleeps were. */
	if (view->profile.hidden_ns && !with_verdict)
		vec__push(remarks, xformat("%s of waiting is left out as idle; %s--idle shows it",
					   format_time_bare(cost, view->profile.hidden_ns),
					   has_columns ? "" : "perf locks pthread "));
	if (view->verdict.kind == VERDICT_LOCKS &&
	    view->verdict.profiler_ns > view->verdict.waited_ns / 100)
		vec__push(remarks,
			  xformat("the profiler itself caused %s of the waiting, which is not held "
				  "against the program",
				  format_time_bare(cost, view->verdict.profiler_ns)));
	if (wait->failed)
		vec__push(remarks, xformat("%llu %s failed: ended without the lock%s", wait->failed,
					   waits(wait->failed), has_columns ? " (-F failed)" : ""));
	if (wait->unfinished)
		vec__push(
			remarks,
			xformat("%llu %s unfinished: timed up to the end of the trace or of the program%s",
				wait->unfinished, waits(wait->unfinished),
				has_columns ? " (-F unfinished)" : ""));
	if (wait->older)
		vec__push(remarks,
			  xformat("%llu %s began up to %s before the trace: timed from its start",
				  wait->older, waits(wait->older),
				  format_time_bare(cost, wait->oldest)));
	if (view->sum.hold.unfinished)
		vec__push(
			remarks,
			xformat("%llu of the holds had not ended: timed up to the end of the trace",
				view->sum.hold.unfinished));
	if (view->blames_sharers)
		vec__push(
			remarks,
			xstrcopy(
				"where readers shared a lock, all their time is charged to the last to leave, "
				"or to the writer that was next in line"));
	if (view->profile.unmatched)
		vec__push(
			remarks,
			xformat("%llu of the releases matched no acquisition, which may have come before the trace",
				view->profile.unmatched));
	for (int i = 0; i < NR_LOSSES; i++) {
		u64 count = view->profile.lost.count[i];

		/* A finding says it. */
		if (count && !(i == LOSS_SHORT_SPIN && view->opts->is_why))
			vec__push(remarks, xformat("%llu %s%s %s: %s", count, loss_info[i].noun,
						   count == 1 ? "" : "s", loss_info[i].fate,
						   loss_info[i].reason));
	}
	if (view->profile.probe_hits)
		vec__push(
			remarks,
			xformat("timing holds cost %s of CPU time: %llu probe hits of %s, up to one of which is in each hold",
				format_time_bare(cost, view->profile.probe_ns),
				view->profile.probe_hits,
				format_time_bare(each, view->profile.probe_ns /
							       view->profile.probe_hits)));
	if (overhead)
		vec__push(remarks, overhead);
	profile__for_each_note(note, &view->profile) {
		if (!with_verdict || !profile__is_gap(&view->profile, note))
			vec__push(remarks, xstrcopy(note));
	}
}

void remarks__free(str_vec *remarks)
{
	vec__for_each(remark, remarks)
		free((void *)*remark);
	vec__free(remarks);
}
