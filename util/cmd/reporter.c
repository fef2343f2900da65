// SPDX-License-Identifier: GPL-2.0
#include "cmd/reporter.h"
#include "base/msg.h"
#include "base/units.h"
#include "input/replay.h"

#include <errno.h>
#include <unistd.h>

#define EVENT_FLUSH_NS (100 * NSEC_PER_MSEC)

int reporter__print(struct reporter *reporter, const struct profile *profile)
{
	const struct view_opts *opts = &reporter->opts->view;
	struct view view;
	int err;

	view__build(&view, profile, opts);
	reporter->output->write(&view, sink__file(reporter->sink));
	err = sink__commit(reporter->sink);
	if (!err && !opts->quiet && !reporter->output->has_remarks)
		output__remarks(&view, "perf locks: ", stderr);
	view__release(&view);
	return err;
}

int reporter__print_lists(struct reporter *reporter, const struct profile *profile)
{
	struct view_opts *view = &reporter->opts->view;
	u32 wanted = view->dims;
	bool quiet = view->quiet;
	int err = 0;

	view->sort.nr = 0;
	if (wanted & DIM_THREAD) {
		view->dims = DIM_THREAD;
		/* What there is to say of the run comes once, at the end. */
		view->quiet |= wanted != DIM_THREAD;
		err = reporter__print(reporter, profile);
	}
	if (err || wanted == DIM_THREAD)
		return err;
	if (wanted & DIM_THREAD)
		fputc('\n', sink__file(reporter->sink));
	view->dims = DIM_LOCK | DIM_ADDR;
	view->quiet = quiet;
	return reporter__print(reporter, profile);
}

static void add_to_timeline(struct reporter *reporter, const struct profile *part)
{
	struct moment moment = { .duration = part->duration };
	const struct row *row;

	profile__for_each_row(row, part) {
		if (filter__passes(&reporter->opts->view.filter, &row->key)) {
			moment.count += row->wait.count;
			moment.total += row->wait.total;
		}
	}
	vec__push(&reporter->opts->view.timeline, moment);
}

static bool prints_at_end(const struct reporter *reporter)
{
	return !reporter->opts->interval || reporter->output->whole_run;
}

int reporter__add(struct reporter *reporter, const struct profile *profile)
{
	struct view_opts *view = &reporter->opts->view;
	int err = reporter->opts->input ? options__adapt(reporter->opts, profile) : 0;

	if (err)
		return err;
	if (view->cumulative || prints_at_end(reporter))
		profile__merge(&reporter->sum, profile);
	if (prints_at_end(reporter)) {
		if (reporter->output->whole_run)
			add_to_timeline(reporter, profile);
		return 0;
	}
	view->interval++;
	return reporter->print(reporter, view->cumulative ? &reporter->sum : profile);
}

static void print_event(const struct lock_event *event, void *context)
{
	struct reporter *reporter = context;

	if (filter__passes(&reporter->opts->view.filter, &event->row.key))
		reporter->output->write_event(event, reporter->opts->view.dims,
					      sink__file(reporter->sink));
}

/* Deadlines keep to the start's grid, so that a slow report does not shift the later ones. */
static u64 next_deadline(const struct session *session, u64 interval)
{
	return interval ? session->start +
				  ((session->taken - session->start) / interval + 1) * interval :
			  0;
}

int reporter__await(struct reporter *reporter, struct session *session)
{
	u64 deadline = next_deadline(session, reporter->opts->interval);
	bool events = reporter->opts->view.events;
	int event;

	do {
		event = session__run(
			session,
			events ? MIN(deadline ?: ~0ULL, now_ns() + EVENT_FLUSH_NS) : deadline, -1);
		if (events && event >= 0)
			event = sink__commit(reporter->sink) ?: event;
	} while (event == SESSION_DEADLINE && (!deadline || now_ns() < deadline));
	return MIN(event, 0);
}

static int add_part(const struct profile *profile, void *reporter)
{
	return reporter__add(reporter, profile);
}

int reporter__add_input(struct reporter *reporter)
{
	const struct options *opts = reporter->opts;
	const struct replay replay = {
		.opts = &opts->trace,
		.target = &opts->target,
		.interval = opts->interval,
		.dump = opts->dump,
		.emit = add_part,
		.context = reporter,
	};

	return replay__file(opts->input, &replay);
}

int reporter__open(struct reporter *reporter, struct options *opts, const struct output_ops *output,
		   reporter_print *print)
{
	int fd = opts->format ? STDOUT_FILENO : STDERR_FILENO;
	/* A saved run may take its own place, since it can be read again. */
	int err = output == &json_output ? 0 : sink__spare("--output", opts->output, opts->input);

	*reporter = (struct reporter){ .opts = opts, .output = output, .print = print };
	opts->trace.on_event = opts->view.events ? print_event : NULL;
	opts->trace.event_context = reporter;
	err = err ?: sink__open("--output", opts->output, fd, &reporter->sink);
	/* A filter, -E or a coarser view leaves out what may exist nowhere else. */
	if (!err)
		sink__keep_if_read(reporter->sink, opts->input);
	if (!err && output->is_binary && isatty(fileno(sink__file(reporter->sink))))
		return fail(EINVAL, "--format %s is not text; give --output FILE, or a pipe",
			    output->name);
	return err;
}

int reporter__close(struct reporter *reporter, int err)
{
	if (!err && prints_at_end(reporter))
		err = reporter->print(reporter, &reporter->sum);
	sink__close(reporter->sink);
	profile__clear(&reporter->sum);
	options__release(reporter->opts);
	return exit_status(err) ?: exit_status(reporter->recording_err);
}
