/* SPDX-License-Identifier: GPL-2.0 */
/* The subcommands. Each takes its own name as argv[0], and returns the exit status. */
#ifndef PERF_LOCKS_CMD_COMMANDS_H
#define PERF_LOCKS_CMD_COMMANDS_H

int cmd_check(int argc, char **argv);
int cmd_diff(int argc, char **argv);
int cmd_record(int argc, char **argv);
int cmd_script(int argc, char **argv);
int cmd_serve(int argc, char **argv);
int cmd_stuck(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_watch(int argc, char **argv);

#endif
