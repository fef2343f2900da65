/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a reader that has stopped reading from holding up the end of a trace. */
#ifndef PERF_LOCKS_BASE_SPOOL_H
#define PERF_LOCKS_BASE_SPOOL_H

#include "base/types.h"

/* For whoever takes the ending signals over. Watches standard output and error from here on. */
int spool__start(void);
/* Another output. It must be forgotten before it is closed. */
void spool__watch(int fd);
void spool__forget(int fd);
/* While @must_end, which another thread calls, is true, no write blocks for long. NULL for never.
 */
void spool__set_condition(bool (*must_end)(const void *context), const void *context);
/* Tells of a signal that asks the program to end, and is no longer pending. Safe in a handler. */
void spool__hurry(void);
/* Last of all: writes out what was put aside. After a signal, gives up on a silent reader. */
int spool__drain(void);

#endif
