// SPDX-License-Identifier: GPL-2.0
/* perf runs this program as "perf locks". */
#include "base/alloc.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/spool.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/klockstat.h"
#include "cmd/parse.h"
#include "cmd/perf_lock.h"
#include "cmd/reporter.h"
#include "cmd/scope.h"

#include <stdlib.h>
#include <string.h>

/*
 * A live trace, from the target to the report. The session takes each source through the five
 * steps of util/capture/bpf/lock_contention.c, where the maps are sized, filled and read.
 */
static int trace_live(struct reporter *reporter)
{
	struct options *opts = reporter->opts;
	struct profile latest = {};
	struct session session;
	int err;

	session__init(&session, &opts->trace);
	/* A command's own output would run into the status line. */
	session.show_status = !opts->target.command || target__is_set(&opts->target);

	/* The CPUs, tasks and cgroups to filter by. A command is forked, and waits. */
	err = evlist__create_maps(&session.evlist, &opts->target);
	if (!err && opts->command == CMD_WHY)
		err = scope__settle(&session.evlist, opts, &session.analysis.profile,
				    &session.analysis.setup.target);
	else if (options__is_sampled(opts))
		profile__note(&session.analysis.profile,
			      "these waits are sampled, so their counts and sums are estimates");
	err = err ?: session__record(&session, opts->record);
	/* lock_contention_prepare() */
	err = err ?: session__prepare(&session, &opts->trace);
	/* lock_contention_start(), and the command runs. */
	err = err ?: session__start(&session, opts->duration);

	while (!err && !session.stopped) {
		/* Until the end of an interval, or lock_contention_stop(). */
		err = reporter__await(reporter, &session);
		/* lock_contention_read() */
		err = err ?: session__take(&session, &latest);
		/* Filters, groups, sorts and prints. */
		err = err ?: reporter__add(reporter, &latest);
	}

	/* lock_contention_finish() */
	reporter->recording_err = session__finish(&session);
	profile__clear(&latest);
	return err;
}

static int run_report(struct options *opts, const struct output_ops *output, reporter_print *print)
{
	struct reporter reporter;
	int err = reporter__open(&reporter, opts, output, print);

	if (!err)
		err = opts->input ? reporter__add_input(&reporter) : trace_live(&reporter);
	return reporter__close(&reporter, err);
}

static int cmd_contention(int argc, char **argv)
{
	struct options opts;
	const char *name = source__by_name(argv[0]) > 0 ? argv[0] : "contention";
	int rest = options__parse(&opts, CMD_CONTENTION, internf("%s [OPTIONS] [-- COMMAND]", name),
				  argc, argv);

	if (rest < 0)
		return parse_exit_status(rest);
	return run_report(&opts, options__output(&opts), reporter__print);
}

static int cmd_why(int argc, char **argv)
{
	struct options opts;
	int rest = options__parse(&opts, CMD_WHY, "why [OPTIONS] [-- COMMAND]", argc, argv);

	if (rest < 0)
		return parse_exit_status(rest);
	return run_report(&opts, options__output(&opts), reporter__print);
}

static int cmd_report(int argc, char **argv)
{
	struct options opts;
	int rest = options__parse(&opts, CMD_REPORT, "report [OPTIONS]", argc, argv);

	if (rest < 0)
		return parse_exit_status(rest);
	return run_report(&opts, &report_output, reporter__print);
}

static int cmd_info(int argc, char **argv)
{
	struct options opts;
	int rest = options__parse(&opts, CMD_INFO, "info [OPTIONS]", argc, argv);

	if (rest < 0)
		return parse_exit_status(rest);
	return run_report(&opts, &info_output, reporter__print_lists);
}

static int cmd_klockstat(int argc, char **argv)
{
	struct klockstat k;
	int rest = klockstat__parse(&k, argc, argv);

	if (rest < 0)
		return parse_exit_status(rest);
	return run_report(&k.opts, k.opts.format, klockstat__print);
}

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	bool may_be_cut; /* to three letters, as in perf */
	const char *help;
} commands[] = {
	{ "why", cmd_why, false,
	  "what the locks cost, who held them, and why the holder was slow" },
	{ "contention", cmd_contention, true, "who waits for which lock, and for how long" },
	{ "pthread", cmd_contention, false, "the same for the pthread locks of running programs" },
	{ "postgres", cmd_contention, false, "the same for a running PostgreSQL server" },
	{ "top", cmd_top, false, "a live view that can be sorted and opened" },
	{ "stuck", cmd_stuck, false, "what is hung right now, and behind whom; deadlocks" },
	{ "watch", cmd_watch, false,
	  "log each stall with its time and cause, and save it for why" },
	{ "diff", cmd_diff, false, "what got better or worse between two saved runs" },
	{ "serve", cmd_serve, false, "metrics for Prometheus" },
	{ "record", cmd_record, true,
	  "record kernel lock events to a perf.data, with perf record" },
	{ "report", cmd_report, true, "a recording's waits by lock or by thread" },
	{ "info", cmd_info, false, "a recording's threads and locks" },
	{ "script", cmd_script, false, "a recording's events, one by one" },
	{ "klockstat", cmd_klockstat, false,
	  "waits and holds of kernel locks, with the flags of bcc's klockstat" },
	{ "check", cmd_check, false,
	  "what works on this machine, and the remedy for what does not" },
};

static void usage(FILE *out)
{
	fprintf(out, "\n Usage: perf locks SUBCOMMAND [OPTIONS]\n\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "    %-12s %s\n", commands[i].name, commands[i].help);
	fprintf(out,
		"\n Start with 'perf locks why -a --duration 5'. SUBCOMMAND -h lists its options.\n\n");
}

static const struct command *find_command(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(word, commands[i].name) ||
		    (commands[i].may_be_cut && strlen(word) >= 3 &&
		     starts_with(commands[i].name, word)))
			return &commands[i];
	}
	return NULL;
}

static int run_command(int argc, char **argv)
{
	const struct command *command;

	if (argc && !strcmp(basename(argv[0]), "klockstat"))
		return cmd_klockstat(argc, argv);
	if (argc > 1 && !strcmp(argv[1], "lock")) {
		perf_lock__imitate();
		argc--;
		argv++;
	}
	if (argc > 1 && (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version"))) {
		puts("perf-locks version " VERSION);
		return EXIT_SUCCESS;
	}
	if (argc > 1 &&
	    (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "help"))) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	argv = perf_lock__reorder(&argc, argv);
	command = argv ? find_command(argv[0]) : NULL;
	if (command)
		return command->run(argc, argv);
	if (argv)
		pr_err("'%s' is not a subcommand", argv[0]);
	usage(stderr);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status, err;

	alloc__return_large_blocks();
	status = run_command(argc, argv);
	err = spool__drain();
	return status ?: exit_status(err);
}
