// SPDX-License-Identifier: GPL-2.0
/* The subcommands that print views of one profile. */
#include "cmd/commands.h"
#include "cmd/reporter.h"

int cmd_contention(int argc, char **argv)
{
	struct options opts;
	int rest = options__parse(&opts, CMD_CONTENTION, "contention [OPTIONS] [-- COMMAND]", argc,
				  argv);

	return rest < 0 ? parse_exit_status(rest) :
			  reporter__run(&opts, options__output(&opts), NULL);
}

int cmd_report(int argc, char **argv)
{
	struct options opts;
	int rest = options__parse(&opts, CMD_REPORT, "report [OPTIONS]", argc, argv);

	return rest < 0 ? parse_exit_status(rest) : reporter__run(&opts, &report_output, NULL);
}

static int print_lists(struct reporter *reporter, const struct profile *profile)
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

int cmd_info(int argc, char **argv)
{
	struct options opts;
	int rest = options__parse(&opts, CMD_INFO, "info [OPTIONS]", argc, argv);

	return rest < 0 ? parse_exit_status(rest) : reporter__run(&opts, &info_output, print_lists);
}
