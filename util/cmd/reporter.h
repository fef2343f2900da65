/* SPDX-License-Identifier: GPL-2.0 */
/* Prints the profiles of a live trace or a file, as the options say. */
#ifndef PERF_LOCKS_CMD_REPORTER_H
#define PERF_LOCKS_CMD_REPORTER_H

#include "base/sink.h"
#include "cmd/options.h"
#include "cmd/session.h"

struct reporter;

typedef int reporter_print(struct reporter *reporter, const struct profile *profile);

struct reporter {
	struct options *opts;
	const struct output_ops *output;
	reporter_print *print;
	struct sink *sink;
	struct profile sum;
	int recording_err; /* the report is printed all the same */
};

/* Prints one view of a profile. */
reporter_print reporter__print;
/* Prints the lists of the info subcommand. */
reporter_print reporter__print_lists;

/* Each report's profile goes to @print. reporter__close() follows, even on failure. */
int reporter__open(struct reporter *reporter, struct options *opts, const struct output_ops *output,
		   reporter_print *print);
/* Traces until the next report is due, and on the way prints the events that come. */
int reporter__await(struct reporter *reporter, struct session *session);
/* Takes one interval: prints it, or adds it to the report that comes at the end. */
int reporter__add(struct reporter *reporter, const struct profile *profile);
/* The same for each part of the file that -i names. */
int reporter__add_input(struct reporter *reporter);
/* Prints the last report, unless @err. Releases the options, and returns the exit status. */
int reporter__close(struct reporter *reporter, int err);

#endif
