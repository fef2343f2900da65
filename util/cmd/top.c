// SPDX-License-Identifier: GPL-2.0
/* A live view that can be sorted, filtered and opened. */
#include "base/msg.h"
#include "base/units.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "cmd/scope.h"
#include "cmd/session.h"
#include "output/screen.h"

#include <errno.h>
#include <unistd.h>

/* A resize comes as a key that no descriptor announces. */
#define KEY_POLL_NS (100 * NSEC_PER_MSEC)
#define MAX_ROWS 200000
#define MAX_FINDINGS 20000

struct top {
	struct options opts;
	struct session session;
	struct screen screen;
	struct profile latest, sum;
	const char *by;
	bool paused, only_latest, quit;
};

static int start(struct top *top)
{
	struct session *session = &top->session;
	struct options *opts = &top->opts;
	int err;

	/* So that the view can change, all is captured but holders, which split waits. */
	trace_opts__set_view(&opts->trace,
			     DIM_CALLER | DIM_STACK | DIM_LOCK | DIM_ADDR | DIM_THREAD |
				     (opts->with_causes ? DIM_USER_STACK : 0) | opts->view.dims,
			     opts->view.measures, &opts->view.filter);
	if (opts->with_causes)
		trace_opts__ask_why(&opts->trace, opts->names_source);
	profile__clear(&top->latest);
	profile__clear(&top->sum);
	session__init(session, &opts->trace);
	err = evlist__create_maps(&session->evlist, &opts->target);
	if (!err && opts->with_causes)
		err = scope__settle(&session->evlist, opts, &session->analysis.profile,
				    &session->analysis.setup.target);
	err = err ?: session__prepare(session, &opts->trace);
	err = err ?: session__start(session, opts->duration);
	top->sum.sources = top->latest.sources = session->analysis.profile.sources;
	return err ?: screen__open();
}

static int group_by(struct top *top, const char *name, u32 dims)
{
	struct view_opts *view = &top->opts.view;
	bool restart = (view->dims ^ dims) & DIM_HOLDER;

	top->by = name;
	top->screen.page = PAGE_ROWS;
	view->dims = dims | (dims & DIM_CALLER ? DIM_LOCK : 0);
	if (!restart)
		return 0;
	session__finish(&top->session);
	screen__close();
	return start(top);
}

static void sort_by_next(struct view_opts *view, size_t step)
{
	size_t i = 0;

	while (view->fields.at[i] != view->sort.at[0])
		i++;
	view->sort = (struct column_list){ { view->fields.at[(i + step) % view->fields.nr] }, 1 };
}

static int handle(struct top *top, int key)
{
	switch (key) {
	case 'c':
		return group_by(top, "caller", DIM_CALLER);
	case 'l':
		return group_by(top, "lock", DIM_LOCK | DIM_ADDR);
	case 't':
		return group_by(top, "thread", DIM_THREAD);
	case 'o':
		return group_by(top, "holder", DIM_CALLER | DIM_HOLDER);
	case 's':
	case 'S':
		sort_by_next(&top->opts.view, key == 's' ? 1 : top->opts.view.fields.nr - 1);
		break;
	case 'z':
		profile__clear(&top->sum);
		break;
	}
	top->paused ^= key == 'p' || key == ' ';
	top->only_latest ^= key == 'i';
	top->quit |= key == 'q';
	return 0;
}

static void draw(struct top *top)
{
	const struct profile *profile = top->only_latest ? &top->latest : &top->sum;
	char *title =
		xformat("%s: by %s, sorted by %s | %llu waits in %.1f s, %llu lost",
			top->paused ? "PAUSED" : "perf locks top", top->by,
			top->opts.view.sort.at[0]->header, profile->nr_waits,
			(double)profile->duration / NSEC_PER_SEC, losses__events(&profile->lost));

	screen__draw(&top->screen, profile, &top->opts.view, title);
	free(title);
}

/* While the view is paused, what is counted is dropped. */
static int update(struct top *top)
{
	struct profile dropped = {};
	int err = session__take(&top->session, top->paused ? &dropped : &top->latest);

	profile__clear(&dropped);
	/* The title's duration then starts again too. */
	if (map__size(&top->sum.rows) > MAX_ROWS ||
	    (top->sum.diagnosis && map__size(&top->sum.diagnosis->findings) > MAX_FINDINGS))
		profile__clear(&top->sum);
	if (!top->paused)
		profile__merge(&top->sum, &top->latest);
	return err;
}

static int run(struct top *top)
{
	u64 interval = top->opts.interval ?: NSEC_PER_SEC;
	bool changed = true;
	int err = start(top);

	while (!err && !top->quit) {
		u64 due = top->session.taken + interval;
		int event, key;

		if (changed)
			draw(top);
		event = session__run(&top->session, MIN(due, now_ns() + KEY_POLL_NS), STDIN_FILENO);
		if (event < 0 || event == SESSION_ENDED || !isatty(STDIN_FILENO))
			return MIN(event, 0);
		changed = now_ns() >= due;
		err = changed ? update(top) : 0;
		while (!err && !top->quit && (key = screen__key(&top->screen))) {
			err = handle(top, key);
			changed = true;
		}
	}
	return err;
}

static const char *name_of_view(u32 dims)
{
	if (dims & DIM_HOLDER)
		return "holder";
	if (dims & DIM_THREAD)
		return "thread";
	if (dims & DIM_ADDR)
		return "lock";
	return "caller";
}

int cmd_top(int argc, char **argv)
{
	struct top top = { .session.signal_fd = -1 };
	int err = options__parse(&top.opts, CMD_TOP, "top [OPTIONS]", argc, argv);
	u32 dims = top.opts.view.dims;

	if (err < 0)
		return parse_exit_status(err);
	top.by = name_of_view(dims);
	top.opts.view.dims = (dims & ~DIM_STACK) | (dims & DIM_CALLER ? DIM_LOCK : 0);
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		err = run(&top);
	else
		err = fail(ENOTTY,
			   "top needs a terminal; 'contention -a -I 1' prints the same to a pipe");
	/* The probes go first: the terminal may be stopped. */
	session__finish(&top.session);
	screen__close();
	profile__clear(&top.latest);
	profile__clear(&top.sum);
	options__release(&top.opts);
	return exit_status(err);
}
