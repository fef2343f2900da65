/* SPDX-License-Identifier: GPL-2.0 */
/* The one set of options that the profiling subcommands share. */
#ifndef PERF_LOCKS_CMD_OPTIONS_H
#define PERF_LOCKS_CMD_OPTIONS_H

#include "capture/source.h"
#include "cmd/parse.h"
#include "model/view.h"
#include "output/output.h"

enum command_bit {
	CMD_CONTENTION = 1 << 0,
	CMD_REPORT = 1 << 1,
	CMD_INFO = 1 << 2,
	CMD_SCRIPT = 1 << 3,
	CMD_TOP = 1 << 4,
	CMD_SERVE = 1 << 5,
	CMD_DIFF = 1 << 6,
	CMD_STUCK = 1 << 7,
	CMD_WHY = 1 << 8,
	CMD_WATCH = 1 << 9,
	CMD_FINDINGS = CMD_WHY | CMD_WATCH,
	CMD_CAUSES = CMD_FINDINGS | CMD_STUCK,
	CMD_LIVE = CMD_CONTENTION | CMD_TOP | CMD_SERVE | CMD_FINDINGS,
	CMD_FILES = CMD_CONTENTION | CMD_REPORT | CMD_INFO | CMD_SCRIPT,
};

struct options {
	struct target target;
	struct trace_opts trace;
	enum command_bit command;
	struct view_opts view, typed; /* the latter before anything was worked out */
	const char *listen, *textfile;
	u64 max_callers;
	const char *dir;
	u64 dir_bytes, threshold;
	bool with_causes;
	double fail_above;
	bool has_fail_above;
	const struct output_ops *format; /* NULL without --format */
	const char *input;		 /* NULL for a live trace */
	const char *output, *record;
	u64 duration, interval;
	str_vec types; /* -Y as typed: its meaning depends on the sources */
	int verbose;
	bool names_source;
	bool use_bpf, dump, combine_locks;
};

/*
 * Parses and checks the options of @command, and works out what follows from them. Returns as
 * parse_options() does. options__release() follows on success.
 */
int options__parse(struct options *opts, enum command_bit command, const char *usage, int argc,
		   char **argv);
/* Works out what follows from the options as typed. Returns NULL, or why they will not do. */
const char *options__settle(struct options *opts, enum command_bit command);
/* NULL, or why the settled options cannot go together. */
const char *options__find_conflict(const struct options *opts);
/* Fits the view to what a run that was read has, or says what it lacks. */
int options__adapt(struct options *opts, const struct profile *run);
/* Fails, saying so, if the run at @path lacks one of @dims or what the options need. */
int options__require(const struct options *opts, const struct profile *run, u32 dims,
		     const char *path);
/* "choose from @names", which it frees. */
const char *choose_from(char *names);
void options__release(struct options *opts);
/* Whether its waits are known only by looks, so that a table too needs the capture of causes. */
bool options__is_sampled(const struct options *opts);
const struct output_ops *options__output(const struct options *opts);

#endif
