// SPDX-License-Identifier: GPL-2.0
/* Metrics for Prometheus: over HTTP, or in a file for node_exporter. */
#include "base/msg.h"
#include "base/sink.h"
#include "base/units.h"
#include "cmd/commands.h"
#include "cmd/http.h"
#include "cmd/options.h"
#include "cmd/session.h"
#include "output/metrics.h"

#define DEFAULT_ADDRESS "127.0.0.1:9747"
#define DEFAULT_CALLERS 200
#define DEFAULT_INTERVAL (5 * NSEC_PER_SEC)

struct exporter {
	struct options opts;
	struct session session;
	struct metrics metrics;
};

static int catch_up(struct exporter *e)
{
	struct profile latest = {};
	int err = session__take(&e->session, &latest);

	/* Metrics have no place for them. */
	profile__for_each_note(note, &latest) {
		if (profile__note(&e->metrics.totals, note))
			pr_warn("%s", note);
	}
	metrics__add(&e->metrics, &latest, &e->opts.view.filter);
	profile__clear(&latest);
	return err;
}

static int write_page(FILE *out, void *context)
{
	struct exporter *e = context;
	int err = catch_up(e);

	metrics__write(&e->metrics, out);
	return err;
}

static int write_file(struct exporter *e)
{
	struct sink *sink = NULL;
	int err = sink__open("--textfile", e->opts.textfile, -1, &sink);

	if (!err)
		metrics__write(&e->metrics, sink__file(sink));
	err = err ?: sink__commit(sink);
	sink__close(sink);
	return err;
}

static int export(struct exporter *e, struct http *http)
{
	u64 next_file = 0, next_take = 0;
	int err = 0;

	while (!err) {
		u64 now = now_ns();
		int event;

		if (now >= next_take || now >= next_file || e->session.stopped) {
			err = catch_up(e);
			next_take = now + NSEC_PER_SEC;
		}
		if (now >= next_file || e->session.stopped) {
			/* A failure does not end us: a full disk may have room again. */
			if (e->opts.textfile)
				write_file(e);
			next_file = now + (e->opts.interval ?: DEFAULT_INTERVAL);
		}
		if (err || e->session.stopped)
			break;
		event = session__run(&e->session, MIN(next_take, next_file), http__fd(http));
		err = MIN(event, 0);
		if (!e->session.stopped)
			http__run(http);
	}
	return err;
}

int cmd_serve(int argc, char **argv)
{
	struct exporter e = { .session.signal_fd = -1 };
	struct options *opts = &e.opts;
	struct http *http = NULL;
	int err = options__parse(opts, CMD_SERVE, "serve [OPTIONS] [-- COMMAND]", argc, argv);

	if (err < 0)
		return parse_exit_status(err);
	e.metrics.max_callers = opts->max_callers ?: DEFAULT_CALLERS;
	/* Without the names of pthread locks, which are as many as their addresses. */
	trace_opts__set_view(&opts->trace, DIM_CALLER | (opts->with_causes ? DIM_STACK : 0), 0,
			     &opts->view.filter);
	if (opts->with_causes || options__is_sampled(opts))
		trace_opts__ask_why(&opts->trace, true);
	e.metrics.sources_with_causes = opts->with_causes ? opts->trace.sources : 0;
	opts->trace.awaits_restart = true;
	err = opts->textfile ? write_file(&e) : 0;
	if (!err && (opts->listen || !opts->textfile))
		err = http__listen(opts->listen ?: DEFAULT_ADDRESS, write_page, &e, &http);
	err = err ?: session__open(&e.session, &opts->trace, &opts->target, opts->duration);
	err = err ?: export(&e, http);
	http__close(http);
	session__finish(&e.session);
	profile__clear(&e.metrics.totals);
	options__release(opts);
	return exit_status(err);
}
