/* SPDX-License-Identifier: GPL-2.0 */
/* The one set of options that the profiling subcommands share. */
#ifndef PERF_LOCKS_CMD_OPTIONS_H
#define PERF_LOCKS_CMD_OPTIONS_H

#include "cmd/parse.h"
#include "model/view.h"
#include "output/output.h"
#include "source/source.h"

enum command_bit {
	CMD_CONTENTION = 1 << 0,
	CMD_REPORT = 1 << 1,
	CMD_INFO = 1 << 2,
	CMD_SCRIPT = 1 << 3,
};

struct options {
	struct target target;
	struct trace_opts trace;
	struct view_opts view;
	const struct output_ops *format; /* NULL without --format */
	const char *input;		 /* NULL for a live trace */
	const char *output;
	u64 duration, interval;
	str_vec types; /* -Y as typed: its meaning depends on the sources */
	int verbose;
	bool names_source;
	bool use_bpf, force, dump, combine_locks;
};

/*
 * Parses and checks the options of @command, and works out what follows from them. Returns as
 * parse_options() does. options__release() follows on success. */
int options__parse(struct options *opts, enum command_bit command, const char *usage, int argc,
		   char **argv);
void options__release(struct options *opts);
bool options__is_live(const struct options *opts);
const struct output_ops *options__output(const struct options *opts);

#endif
