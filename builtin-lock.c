// SPDX-License-Identifier: GPL-2.0
/* perf runs this program as "perf locks". */
#include "base/msg.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/parse.h"

#include <stdlib.h>
#include <string.h>

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	bool may_be_cut; /* to three letters, as in perf */
	const char *help;
} commands[] = {
	{ "contention", cmd_contention, true, "who waits for which lock, and for how long" },
	{ "pthread", cmd_contention, false, "the same for the pthread locks of running programs" },
	{ "postgres", cmd_contention, false, "the same for a running PostgreSQL server" },
	{ "top", cmd_top, false, "a live view that can be sorted and opened" },
	{ "stuck", cmd_stuck, false, "who is blocked right now, behind whom; deadlocks" },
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
		"\n Start with 'perf locks contention -a -- sleep 5'. SUBCOMMAND -h lists its options.\n\n");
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

/* perf lock takes its common options before the subcommand too. These have a value. */
static bool takes_value(const char *option)
{
	static const char *const names[] = { "-i", "--input", "--output", "--vmlinux",
					     "--kallsyms" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcmp(option, names[i]))
			return true;
	}
	return false;
}

int main(int argc, char **argv)
{
	const struct command *command;
	char *name;
	int at = 1;

	if (argc && !strcmp(basename(argv[0]), "klockstat"))
		return cmd_klockstat(argc, argv);
	if (argc > 1 && (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version"))) {
		puts("perf-locks version " VERSION);
		return EXIT_SUCCESS;
	}
	if (argc > 1 &&
	    (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "help"))) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	while (at < argc && argv[at][0] == '-')
		at += takes_value(argv[at]) ? 2 : 1;
	command = at < argc ? find_command(argv[at]) : NULL;
	if (!command) {
		if (at < argc)
			pr_err("'%s' is not a subcommand", argv[at]);
		usage(stderr);
		return EXIT_USAGE;
	}
	name = argv[at];
	memmove(argv + 2, argv + 1, (at - 1) * sizeof(*argv));
	argv[1] = name;
	return command->run(argc - 1, argv + 1);
}
