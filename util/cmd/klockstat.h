/* SPDX-License-Identifier: GPL-2.0 */
/* bcc klockstat's flags and tables, over the same code as contention --hold. */
#ifndef PERF_LOCKS_CMD_KLOCKSTAT_H
#define PERF_LOCKS_CMD_KLOCKSTAT_H

#include "cmd/reporter.h"

struct klockstat {
	struct options opts;
	const struct column *sort[2]; /* of the waits, and of the holds */
	bool per_thread, reset, timestamp, verbose, wants_version;
};

/* Returns as options__parse() does. */
int klockstat__parse(struct klockstat *k, int argc, char **argv);
/* For a reporter whose options are those in a struct klockstat. */
reporter_print klockstat__print;

#endif
