/* SPDX-License-Identifier: GPL-2.0 */
/* Takes profiles from a live trace or a file, and prints them as the options say. */
#ifndef PERF_LOCKS_CMD_REPORTER_H
#define PERF_LOCKS_CMD_REPORTER_H

#include "base/sink.h"
#include "cmd/options.h"

struct reporter;

typedef int reporter_print(struct reporter *reporter, const struct profile *profile);

struct reporter {
	struct options *opts;
	const struct output_ops *output;
	reporter_print *print;
	struct sink *sink;
	struct profile sum;
};

/* Prints one view of a profile. */
reporter_print reporter__print;
/*
 * Traces or reads, and gives each report's profile to @print, or to the above. Releases @opts, and
 * returns the exit status.
 */
int reporter__run(struct options *opts, const struct output_ops *output, reporter_print *print);

#endif
