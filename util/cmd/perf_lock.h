/* SPDX-License-Identifier: GPL-2.0 */
/* Command lines that were written for perf lock. */
#ifndef PERF_LOCKS_CMD_PERF_LOCK_H
#define PERF_LOCKS_CMD_PERF_LOCK_H

#include "cmd/parse.h"

/* We were called as "perf lock", by the shim: where its ways and ours differ, follow perf's. */
void perf_lock__imitate(void);
bool perf_lock__is_imitated(void);
/* Makes a table read abbreviations as perf does, and if we imitate it, values too. */
void perf_lock__adapt(struct option_table *table);
/*
 * Moves the subcommand before the options that precede it, and spells those out. Returns the new
 * arguments, which begin with it and last for good; NULL if there is none.
 */
char **perf_lock__reorder(int *argc, char **argv);
/* If these arguments of script are beyond ours, becomes the real perf script, or fails. */
int perf_lock__pass_script_on(int argc, char **argv);

#endif
