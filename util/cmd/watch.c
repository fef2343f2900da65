// SPDX-License-Identifier: GPL-2.0
/* The flight recorder: logs each stall, for as long as it is left to run. */
#include "analysis/stalls.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "cmd/commands.h"
#include "cmd/journal.h"
#include "cmd/scope.h"

#include <unistd.h>

#define DEFAULT_OVERHEAD 0.02
#define DEFAULT_THRESHOLD (100 * NSEC_PER_MSEC)
#define REMARKS_NS (5 * NSEC_PER_SEC)
/* A wait has attention at this part of the threshold, and is noticed within so many more. */
#define ATTENTION_PART 5
#define PAUSED_POLL_PARTS 3
#define LATEST_ATTENTION_NS (200 * NSEC_PER_MSEC)
/* Sooner than this, it could not be noticed in time. Threads are then recorded all along. */
#define EARLIEST_ATTENTION_NS (10 * NSEC_PER_MSEC)

struct watcher {
	struct options opts;
	struct session session;
	struct stalls stalls;
	struct journal journal;
};

static void settle(struct session *session, u64 until)
{
	struct watcher *w = container_of(session, struct watcher, session);

	w->stalls.epoch = wall_clock_epoch();
	stalls__settle(&w->stalls, &session->window, session->stopped ? session->end : until,
		       session->stopped);
	w->journal.nr_missed = w->stalls.nr_missed;
}

/* The rows of the short waits are of no use here, but what the sources say beside them is. */
static int take_remarks(struct watcher *w)
{
	struct profile latest = {};
	int err = session__take(&w->session, &latest);

	profile__for_each_note(note, &latest)
		journal__note(&w->journal, note);
	for (int i = 0; i < NR_LIVE_LOSSES; i++) {
		if (latest.lost.count[i] && loss_info[i].effect == LOST_WAIT && i != LOSS_SKIPPED)
			journal__note(&w->journal,
				      internf("some waits are lost, and so may stalls be: %s",
					      loss_info[i].reason));
	}
	for (int i = SHED_STACKS; i < NR_SHEDDINGS; i++) {
		if (latest.overhead.shed_ns[i])
			journal__note(&w->journal, internf("to stay within --max-overhead %g, %s",
							   100 * w->opts.trace.max_overhead,
							   shedding_effects[i]));
	}
	profile__clear(&latest);
	return err;
}

static int start(struct watcher *w)
{
	struct options *opts = &w->opts;
	struct session *session = &w->session;
	u64 threshold = opts->threshold ?: DEFAULT_THRESHOLD;
	u64 attention = MIN(threshold / ATTENTION_PART, LATEST_ATTENTION_NS);
	int err;

	opts->trace.paused_poll_ns =
		attention < EARLIEST_ATTENTION_NS ? 0 : PAUSED_POLL_PARTS * attention;
	opts->trace.awaits_restart = true;
	opts->trace.max_overhead = opts->trace.max_overhead ?: DEFAULT_OVERHEAD;
	session__init(session, &opts->trace);
	session->has_savings = true;
	session->settle = settle;
	err = evlist__create_maps(&session->evlist, &opts->target);
	err = err ?: journal__open(&w->journal);
	err = err ?: scope__settle(&session->evlist, opts, &session->profile, &w->journal.target);
	err = err ?: session__prepare(session, &opts->trace);
	w->stalls = (struct stalls){
		.threshold = threshold,
		.attention = attention,
		.filter = opts->trace.filter,
		.blank = { .sources = session->profile.sources,
			   .dims = session->profile.dims,
			   .max_rows = session->profile.max_rows },
		.name_process = scope__name_task,
		.repeats = { .log = journal__add, .context = &w->journal },
	};
	return err ?: session__start(session, opts->duration);
}

static int run(struct watcher *w)
{
	char threshold[TIME_TEXT_SIZE];
	u64 next_remarks = 0;
	int err = start(w);

	if (!err && isatty(STDERR_FILENO))
		pr_info("%s: watching for waits of %s or more. Ctrl-C ends it.", w->journal.target,
			format_time_bare(threshold, w->stalls.threshold));
	while (!err && !w->session.stopped && !journal__has_ended(&w->journal)) {
		err = MIN(session__run(&w->session, now_ns() + NSEC_PER_SEC, -1), 0);
		if (err || (now_ns() < next_remarks && !w->session.stopped))
			continue;
		err = take_remarks(w);
		next_remarks = now_ns() + REMARKS_NS;
	}
	return err;
}

int cmd_watch(int argc, char **argv)
{
	struct watcher w = { .journal.opts = &w.opts };
	int err = options__parse(&w.opts, CMD_WATCH, "watch [OPTIONS] [-- COMMAND]", argc, argv);

	if (err < 0)
		return parse_exit_status(err);
	err = run(&w);
	session__finish(&w.session);
	journal__close(&w.journal);
	stalls__release(&w.stalls);
	options__release(&w.opts);
	return exit_status(err);
}
