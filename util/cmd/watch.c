// SPDX-License-Identifier: GPL-2.0
/* The flight recorder: logs each stall, for as long as it is left to run. */
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "cmd/commands.h"
#include "cmd/journal.h"
#include "cmd/scope.h"
#include "input/events.h"

#include <errno.h>
#include <unistd.h>

#define DEFAULT_OVERHEAD 0.02
#define DEFAULT_THRESHOLD (100 * NSEC_PER_MSEC)
#define REMARKS_NS (5 * NSEC_PER_SEC)
/* A wait has attention at this part of the threshold, and is noticed within so many more. */
#define ATTENTION_PART 5
#define RESTING_PARTS 3
#define LATEST_ATTENTION_NS (200 * NSEC_PER_MSEC)
/* Sooner than this, it could not be noticed in time. The capture is then that of "why". */
#define EARLIEST_ATTENTION_NS (10 * NSEC_PER_MSEC)

struct watcher {
	struct options opts;
	struct analysis *analysis;
	struct journal journal;
};

static void log_stalls_of(struct watcher *w, struct analysis *analysis)
{
	w->analysis = analysis;
	w->journal.nr_missed = &analysis->stalls.nr_missed;
	analysis->stalls.repeats = (struct repeats){ .log = journal__add, .context = &w->journal };
}

/* The rows of the short waits are of no use here, but what the sources say beside them is. */
static int take_remarks(const struct profile *latest, void *watcher)
{
	struct watcher *w = watcher;

	profile__for_each_note(note, latest)
		journal__note(&w->journal, note);
	for (int i = 0; i < NR_LIVE_LOSSES; i++) {
		if (latest->lost.count[i] && loss_info[i].effect == LOST_WAIT && i != LOSS_SKIPPED)
			journal__note(&w->journal,
				      internf("some waits are lost, and so may stalls be: %s",
					      loss_info[i].reason));
	}
	for (int i = SHED_STACKS; i < NR_SHEDDINGS; i++) {
		if (latest->overhead.shed_ns[i])
			journal__note(&w->journal, internf("to stay within --max-overhead %g, %s",
							   w->analysis->setup.max_overhead / 1e4,
							   shedding_effects[i]));
	}
	return journal__has_ended(&w->journal) ? -EPIPE : 0;
}

static int start(struct watcher *w, struct session *session)
{
	struct options *opts = &w->opts;
	struct trace_opts *trace = &opts->trace;
	int err;

	trace->purpose = FOR_STALLS;
	trace->threshold = opts->threshold ?: DEFAULT_THRESHOLD;
	trace->attention = MIN(trace->threshold / ATTENTION_PART, LATEST_ATTENTION_NS);
	trace->resting_period =
		trace->attention < EARLIEST_ATTENTION_NS ? 0 : RESTING_PARTS * trace->attention;
	trace->awaits_restart = true;
	trace->max_overhead = trace->max_overhead ?: DEFAULT_OVERHEAD;
	session__init(session, trace);
	session->has_savings = true;
	log_stalls_of(w, &session->analysis);
	err = evlist__create_maps(&session->evlist, &opts->target);
	err = err ?: journal__open(&w->journal);
	err = err   ?:
		      scope__settle(&session->evlist, opts, &session->analysis.profile,
				    &w->journal.target);
	session->analysis.setup.target = w->journal.target;
	err = err ?: session__record(session, opts->record);
	err = err ?: session__prepare(session, trace);
	return err ?: session__start(session, opts->duration);
}

static int watch_live(struct watcher *w)
{
	char threshold[TIME_TEXT_SIZE];
	struct profile latest = {};
	struct session session;
	u64 next_remarks = 0;
	int err = start(w, &session), recording_err;

	if (!err && isatty(STDERR_FILENO))
		pr_info("%s: watching for waits of %s or more. Ctrl-C ends it.", w->journal.target,
			format_time_bare(threshold, w->opts.trace.threshold));
	while (!err && !session.stopped && !journal__has_ended(&w->journal)) {
		err = MIN(session__run(&session, now_ns() + NSEC_PER_SEC, -1), 0);
		if (err || (now_ns() < next_remarks && !session.stopped))
			continue;
		err = session__take(&session, &latest) ?: take_remarks(&latest, w);
		profile__clear(&latest);
		next_remarks = now_ns() + REMARKS_NS;
	}
	recording_err = session__finish(&session);
	journal__close(&w->journal);
	return err ?: recording_err;
}

static int watch_recording(struct watcher *w)
{
	struct event_replay replay = {};
	struct input in;
	int err = input__open(&in, w->opts.input);

	err = err ?: event_replay__open(&replay, &in, FOR_STALLS, w->opts.trace.draws_timeline);
	replay.wants_lines = w->opts.trace.symbols.lines;
	log_stalls_of(w, &replay.analysis);
	replay.analysis.stalls.threshold = w->opts.threshold ?: replay.analysis.setup.threshold;
	w->journal.target = replay.analysis.setup.target;
	filter__add(&w->opts.view.filter, &replay.analysis.setup.filter);
	err = err ?: journal__open(&w->journal);
	err = err ?: event_replay__run(&replay, take_remarks, w);
	input__close(&in);
	journal__close(&w->journal);
	event_replay__close(&replay);
	return err;
}

int cmd_watch(int argc, char **argv)
{
	struct watcher w = { .journal.opts = &w.opts };
	int err = options__parse(&w.opts, CMD_WATCH, "watch [OPTIONS] [-- COMMAND]", argc, argv);

	if (err < 0)
		return parse_exit_status(err);
	err = w.opts.input ? watch_recording(&w) : watch_live(&w);
	options__release(&w.opts);
	return exit_status(err);
}
