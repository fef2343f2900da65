// SPDX-License-Identifier: GPL-2.0
/*
 * Who is hung right now, and behind whom.
 *
 * It looks again and again, until each wait of the first look has ended or is old enough to be a
 * hang. If there is any such wait, the threads are traced meanwhile, to tell what the holders do.
 */
#include "analysis/hangs.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/sink.h"
#include "base/text.h"
#include "capture/bpf/features.h"
#include "capture/containers.h"
#include "capture/snapshot/inspector.h"
#include "cmd/commands.h"
#include "cmd/scope.h"
#include "input/events.h"
#include "output/blocked.h"

#include <errno.h>
#include <unistd.h>

#define EXIT_DEADLOCK 3
#define BETWEEN_LOOKS_NS (100 * NSEC_PER_MSEC)
#define GRACE_NS (3 * BETWEEN_LOOKS_NS)

struct examination {
	struct session session;
	struct trace_opts trace; /* of the threads alone */
	struct inspector inspector;
	struct hangs hangs;
	u64 first_look, traced_from;
};

static int check_process(u32 pid)
{
	char line[LINE_MAX_BYTES];

	errno = 0;
	if (!pid || text__read_file(line, "/proc/%u/syscall", pid) ||
	    (errno != EPERM && errno != EACCES))
		return 0;
	return fail(EPERM,
		    "-p %u: we may not read this process.\nRun it as root, or with CAP_SYS_PTRACE.",
		    pid);
}

/* A wait that began after the first look would keep a busy machine's answer off for ever. */
static bool is_undecided(const struct examination *e, const struct thread_snapshot *thread)
{
	const struct snapshot *snapshot = &e->inspector.snapshot;
	/* One that wakes now and then may have been awake at that look. */
	u64 latest = e->first_look + (thread->wait.flags & WAIT_SPANS_SLEEPS ? GRACE_NS : 0);

	if (!hangs__is_suspect(thread) || thread->wait.since > latest ||
	    snapshot->time >= latest + HANG_NS)
		return false;
	return !thread->is_steady || snapshot->time - thread->wait.since < HANG_NS;
}

static bool needs_another_look(const struct examination *e)
{
	const struct snapshot *snapshot = &e->inspector.snapshot;
	u64 elapsed = snapshot->time - e->first_look;

	if (!elapsed || elapsed < inspector__watch_ns(&e->inspector) ||
	    snapshot->time < e->inspector.watch_until)
		return true;
	vec__for_each(thread, &snapshot->threads) {
		if (is_undecided(e, thread))
			return true;
	}
	return false;
}

/* Starts the trace for the first suspect that has a holder. */
static int follow_holders(struct examination *e)
{
	const struct snapshot *snapshot = &e->inspector.snapshot;
	struct session *session = &e->session;
	int err;

	vec__for_each(thread, &snapshot->threads) {
		const struct thread_snapshot *holder =
			snapshot__thread(snapshot, thread->wait.holder);

		if (holder && (thread__is_blocked(thread) || thread__is_in_call(thread)) &&
		    !holder->wait.holder)
			window__follow(&session->analysis.window, holder->party.pid);
	}
	if (e->traced_from || !session->analysis.window.to_follow.nr || !e->inspector.skel)
		return 0;
	err = session__prepare(session, &e->trace) ?: session__start(session, 0);
	e->traced_from = now_ns();
	return err;
}

static int pause_until(struct examination *e, u64 time)
{
	u64 now = now_ns();
	int event;

	if (!e->traced_from) {
		usleep((time - MIN(now, time)) / NSEC_PER_USEC);
		return 0;
	}
	event = session__run(&e->session, MAX(time, e->traced_from + BETWEEN_LOOKS_NS / 2), -1);
	return event == SESSION_ENDED ? fail(EINTR, "interrupted") : MIN(event, 0);
}

static void record_snapshot(struct window *window, const struct snapshot *snapshot, u64 traced_from)
{
	const struct blockers *blockers;

	vec__for_each(thread, &snapshot->threads)
		window__record(window, EVENT_THREAD, 0, thread);
	map__for_each(blockers, &snapshot->blockers)
		window__record(window, EVENT_BLOCKERS, *(const u32 *)map__key(blockers), blockers);
	vec__for_each(note, &snapshot->notes)
		window__record(window, EVENT_NOTE, 0,
			       &(struct note){ snapshot->time, *note, true });
	window__record(window, EVENT_SNAPSHOT, 0,
		       &(struct snapshot_time){ traced_from, snapshot->time });
}

static int examine(struct examination *e)
{
	struct snapshot *snapshot = &e->inspector.snapshot;
	struct analysis *analysis = &e->session.analysis;
	u64 begin;
	int err = 0;

	inspector__look(&e->inspector);
	e->first_look = snapshot->time;
	while (!err && needs_another_look(e)) {
		err = follow_holders(e);
		err = err ?: pause_until(e, snapshot->time + BETWEEN_LOOKS_NS);
		if (!err)
			inspector__look(&e->inspector);
	}
	if (err)
		return err;
	inspector__verify(&e->inspector);
	vec__for_each(thread, &snapshot->threads) {
		if (thread->is_wanted)
			thread->party.container = containers__find(thread->party.pid);
	}
	begin = e->traced_from ?: e->first_look;
	do
		hangs__request(snapshot, &analysis->window, begin);
	while (session__answer(&e->session));
	profile__for_each_note(note, &analysis->profile)
		snapshot__note(snapshot, note);
	record_snapshot(&analysis->window, snapshot, begin);
	hangs__find_in(&e->hangs, snapshot, analysis, begin);
	return 0;
}

static int write_answer(const struct hangs *hangs, const struct options *opts, struct sink *sink)
{
	bool is_json = opts->format == &json_output;
	struct stat report, warnings;

	/* The verdict has them too, so they would be read twice where the two streams are one. */
	if (is_json || opts->output || fstat(STDOUT_FILENO, &report) ||
	    fstat(STDERR_FILENO, &warnings) || !same_file(&report, &warnings)) {
		vec__for_each(note, &hangs->snapshot->notes)
			pr_warn("%s", *note);
	}
	if (is_json)
		hangs__write_json(hangs, sink__file(sink));
	else
		hangs__write_text(hangs, opts->verbose, sink__file(sink));
	return sink__commit(sink);
}

static int examine_live(struct examination *e, struct options *opts)
{
	struct setup *setup = &e->session.analysis.setup;
	struct evlist evlist = {};
	struct sink *sink = NULL;
	int err, recording_err;

	e->trace = opts->trace;
	e->trace.sources = 0;
	e->trace.purpose = FOR_HANGS;
	session__init(&e->session, &e->trace);
	err = evlist__create_maps(&evlist, &opts->target);
	setup->pid = evlist.pids.nr ? evlist.pids.at[0] : 0;
	err = err ?: check_process(setup->pid);
	err = err ?: scope__settle(&evlist, opts, &e->session.analysis.profile, &setup->target);
	err = err ?: sink__open("--output", opts->output, STDOUT_FILENO, &sink);
	err = err ?: session__record(&e->session, opts->record);
	if (!err)
		session__record_setup(&e->session);
	inspector__init(&e->inspector, &opts->trace, &evlist, &e->session.context);
	e->inspector.wants_all_stacks = setup->pid;
	err = err ?: examine(e);
	if (!err && setup->pid && !snapshot__thread(e->hangs.snapshot, setup->pid))
		err = fail(ESRCH, "-p %u: the process has ended", setup->pid);
	/* Its probes go before anything is written. */
	ends__release(&e->inspector.unwinder->ends);
	recording_err = session__finish(&e->session);
	err = err ?: write_answer(&e->hangs, opts, sink);
	sink__close(sink);
	inspector__release(&e->inspector);
	evlist__release(&evlist);
	return err ?: recording_err;
}

static int examine_recording(struct hangs *hangs, const struct options *opts)
{
	struct event_replay replay = {};
	struct sink *sink = NULL;
	struct input in;
	int err = input__open(&in, opts->input);

	err = err ?: event_replay__open(&replay, &in, FOR_HANGS, false);
	err = err ?: sink__open("--output", opts->output, STDOUT_FILENO, &sink);
	replay.wants_lines = opts->trace.symbols.lines;
	err = err ?: event_replay__run(&replay, NULL, NULL);
	input__close(&in);
	if (!err) {
		hangs__find_in(hangs, &replay.snapshot, &replay.analysis, replay.traced_from);
		err = write_answer(hangs, opts, sink);
	}
	sink__close(sink);
	event_replay__close(&replay);
	return err;
}

int cmd_stuck(int argc, char **argv)
{
	struct examination e = {};
	struct options opts;
	int err = options__parse(&opts, CMD_STUCK, "stuck [OPTIONS]", argc, argv);

	if (err < 0)
		return parse_exit_status(err);
	if (opts.target.pids.nr > 1) {
		pr_err("stuck looks at one process, or with no -p at all");
		options__release(&opts);
		return EXIT_USAGE;
	}
	err = opts.input ? examine_recording(&e.hangs, &opts) : examine_live(&e, &opts);
	hangs__release(&e.hangs);
	options__release(&opts);
	if (exit_status(err) != EXIT_SUCCESS)
		return exit_status(err);
	return e.hangs.nr_deadlocks ? EXIT_DEADLOCK : EXIT_SUCCESS;
}
