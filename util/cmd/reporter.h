/* SPDX-License-Identifier: GPL-2.0 */
/* Takes profiles from a live trace or a file, and prints them as the options say. */
#ifndef PERF_LOCKS_CMD_REPORTER_H
#define PERF_LOCKS_CMD_REPORTER_H

#include "base/sink.h"
#include "cmd/options.h"

struct reporter {
	struct options *opts;
	const struct output_ops *output;
	struct sink *sink;
	struct profile sum; /* with --cumulative */
};

/* Prints one view of a profile. */
int reporter__print(struct reporter *reporter, const struct profile *profile);
/*
 * Traces or reads, and gives each profile to @emit, with the reporter as its context; NULL prints
 * them. Releases @opts, and returns the exit status.
 */
int reporter__run(struct options *opts, const struct output_ops *output,
		  int (*emit)(const struct profile *profile, void *context));

#endif
