/* SPDX-License-Identifier: GPL-2.0 */
/* Command lines, from a table that also gives the help. */
#ifndef PERF_LOCKS_CMD_PARSE_H
#define PERF_LOCKS_CMD_PARSE_H

#include "base/types.h"

#include <stdio.h>

#define EXIT_USAGE 129

struct option_def;

/* Returns NULL, or why @arg will not do. */
typedef const char *option_setter(const struct option_def *def, void *field, const char *arg);

struct option_def {
	char letter; /* or 0 */
	const char *name;
	const char *arg;    /* its name in the help; NULL for a flag */
	option_setter *set; /* NULL for one that prints the help */
	size_t offset;	    /* of the field that set() is given */
	u64 least, most;    /* for set_number; set_bits takes least */
	u32 commands;	    /* bits for the subcommands that take it; 0 for all */
	const char *help;   /* NULL if it is taken for the sake of old scripts, and does nothing */
};

struct option_table {
	const struct option_def *defs;
	size_t nr;
	u32 command;		/* this subcommand's bit */
	const char *usage;	/* after "perf locks " */
	bool mixed;		/* options may follow the arguments */
	u32 unlisted;		/* the help leaves out what has one of these bits in its commands */
	const char *postscript; /* to the help, or NULL */
	/* Lists of names, each with a blank on both sides, that win an abbreviation, best first. */
	const char *favoured[2];
	const char *last_wins; /* such a list, of options that replace their earlier values */
	/* If set: the value to take in place of @arg; NULL to take the option back. */
	const char *(*respell)(const struct option_def *def, const char *arg);
};

option_setter set_flag;	   /* bool */
option_setter set_bits;	   /* u32 */
option_setter set_string;  /* const char * */
option_setter set_number;  /* u64 */
option_setter set_seconds; /* u64, in nanoseconds */
option_setter set_list;	   /* str_vec */
option_setter set_ids;	   /* u64_vec of task ids */
option_setter set_nothing;

enum {
	PARSE_HELP = -1,    /* the help was printed */
	PARSE_ERROR = -2,   /* the reason was */
	PARSE_FAILURE = -3, /* the same, but the usage was right */
};

/*
 * Returns the index of the first argument that is no option, or one of the above. A long option may
 * be abbreviated, and --no-NAME takes back what --NAME has said before.
 */
int parse_options(const struct option_table *table, int argc, char **argv, void *values);
/* The exit status for a negative result of the above. */
int parse_exit_status(int result);
/* The exit status for 0 or a negative errno. A reader that has gone is no failure. */
int exit_status(int err);

#endif
