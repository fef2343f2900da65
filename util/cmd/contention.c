// SPDX-License-Identifier: GPL-2.0
#include "base/msg.h"
#include "base/sink.h"
#include "base/units.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "cmd/session.h"

#include <errno.h>
#include <unistd.h>

static int report(const struct options *opts, const struct profile *profile, struct sink *sink)
{
	const struct output_ops *output = options__output(opts);
	struct view view;
	int err;

	view__build(&view, profile, &opts->view);
	output->write(&view, sink__file(sink));
	err = sink__commit(sink);
	if (!err && !opts->view.quiet && !output->has_remarks)
		output__remarks(&view, "perf locks: ", stderr);
	view__release(&view);
	return err;
}

/* Deadlines keep to the start's grid, so that a slow report does not shift the later ones. */
static u64 next_deadline(const struct options *opts, const struct session *session)
{
	if (!opts->interval)
		return 0;
	return session->start +
	       ((session->taken - session->start) / opts->interval + 1) * opts->interval;
}

static int trace_live(struct options *opts, struct sink *sink)
{
	struct profile latest = {}, sum = {};
	struct session session;
	int err = session__start(&session, &opts->trace, &opts->target, opts->duration);

	/* A command's own output would run into the status line. */
	session.show_status = !opts->target.command || target__is_set(&opts->target);
	while (!err && !session.stopped) {
		int event = session__run(&session, next_deadline(opts, &session), -1);

		err = event < 0 ? event : session__take(&session, &latest);
		if (opts->view.cumulative)
			profile__merge(&sum, &latest);
		opts->view.interval += opts->interval > 0;
		err = err ?: report(opts, opts->view.cumulative ? &sum : &latest, sink);
	}
	session__finish(&session);
	profile__clear(&latest);
	profile__clear(&sum);
	return err;
}

int cmd_contention(int argc, char **argv)
{
	struct sink *sink = NULL;
	struct options opts;
	int err = options__parse(&opts, CMD_CONTENTION, "contention [OPTIONS] [-- COMMAND]", argc,
				 argv);

	if (err >= 0 && !options__is_live(&opts)) {
		pr_err("nothing to trace: give -a, -p, or a command");
		err = PARSE_ERROR;
	}
	if (err < 0) {
		options__release(&opts);
		return parse_exit_status(err);
	}
	err = sink__open(opts.output, opts.format ? STDOUT_FILENO : STDERR_FILENO, &sink) ?:
		      trace_live(&opts, sink);
	sink__close(sink);
	options__release(&opts);
	return err && err != -EPIPE ? EXIT_FAILURE : EXIT_SUCCESS;
}
