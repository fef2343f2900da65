// SPDX-License-Identifier: GPL-2.0
/* What got better or worse between two runs. */
#include "base/msg.h"
#include "base/sink.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "input/replay.h"
#include "output/diff.h"

#include <errno.h>
#include <unistd.h>

static int collect(const struct profile *profile, void *run)
{
	profile__merge(run, profile);
	return 0;
}

static int read_run(const struct options *opts, const char *path, struct profile *run)
{
	const struct replay replay = {
		.opts = &opts->trace, .target = &opts->target, .emit = collect, .context = run
	};
	int err = sink__spare("--output", opts->output, path);

	err = err ?: replay__file(path, &replay);
	err = err ?: options__require(opts, run, filter__dims(&opts->view.filter), path);
	if (!err && !run->duration)
		return fail(EINVAL, "%s has no duration to scale by", path);
	if (!err && losses__events(&run->lost))
		pr_warn("%s lacks %llu lost waits", path, losses__events(&run->lost));
	profile__for_each_note(note, run)
		pr_warn("%s: %s", path, note);
	return err;
}

static bool has_unmatched_offsets(const struct diff *diff)
{
	vec__for_each(change, &diff->rows.ranked) {
		const char *file = function_of(stack__caller((*change)->row.key.stack));

		if (!diff->has_findings && (*change)->trend != TREND_UNCHANGED &&
		    ((*change)->old.waits == 0 || (*change)->new.waits == 0) &&
		    map__find(&diff->stripped, &file, sizeof(file)))
			return true;
	}
	return false;
}

static void warn_if_unlike(const struct profile runs[2], const struct diff *diff)
{
	if ((runs[0].dims ^ runs[1].dims) & DIM_HOLDER)
		pr_warn("only one of the runs has -o, which counts a wait once for each holder; compare the times");
	if (runs[0].filters != runs[1].filters)
		pr_warn("the old run records %s, and the new one %s",
			runs[0].filters ?: "no filter", runs[1].filters ?: "no filter");
	if (runs[0].sources != runs[1].sources)
		pr_warn("the runs traced different sources");
	if (has_unmatched_offsets(diff))
		pr_warn("callers in stripped code go by their offsets, which match only within one build");
	if (!diff->dims)
		pr_warn("the runs were saved in different views, so only their totals can be compared");
}

/* Each new build of a stripped program would fail by its offsets, so here those are one row. */
static int check_growth(const struct options *opts, const struct profile runs[2])
{
	const struct change *worse;
	struct diff diff;
	char *name;

	diff__build(&diff, runs, &opts->view.filter, false);
	worse = diff__worse_than(&diff, opts->fail_above);
	name = worse ? change__name(&diff, worse) : NULL;
	if (worse)
		pr_err("the wait time of '%s' grew by more than %g%%", name, opts->fail_above);
	free(name);
	diff__release(&diff);
	return worse ? -ERANGE : 0;
}

static int compare(const struct options *opts, const struct profile runs[2])
{
	struct sink *sink = NULL;
	struct diff diff;
	int err = sink__open("--output", opts->output, STDOUT_FILENO, &sink);

	if (err)
		return err;
	diff__build(&diff, runs, &opts->view.filter, true);
	warn_if_unlike(runs, &diff);
	if (opts->format == &json_output)
		diff__write_json(&diff, opts->view.max_rows, sink__file(sink));
	else
		diff__write_table(&diff, opts->view.max_rows, sink__file(sink));
	err = sink__commit(sink);
	if (opts->has_fail_above)
		err = check_growth(opts, runs) ?: err;
	diff__release(&diff);
	sink__close(sink);
	return err;
}

int cmd_diff(int argc, char **argv)
{
	struct profile runs[2] = {};
	struct options opts;
	int rest = options__parse(&opts, CMD_DIFF, "diff [OPTIONS] OLD NEW", argc, argv), err;

	if (rest < 0)
		return parse_exit_status(rest);
	if (argc - rest != 2) {
		pr_err("diff takes two files: OLD NEW");
		options__release(&opts);
		return EXIT_USAGE;
	}
	err = read_run(&opts, argv[rest], &runs[0]);
	err = err ?: read_run(&opts, argv[rest + 1], &runs[1]);
	err = err ?: compare(&opts, runs);
	profile__clear(&runs[0]);
	profile__clear(&runs[1]);
	options__release(&opts);
	return exit_status(err);
}
