/* SPDX-License-Identifier: GPL-2.0 */
/* Names that the writer and the reader of a saved run share. */
#ifndef PERF_LOCKS_MODEL_SAVED_H
#define PERF_LOCKS_MODEL_SAVED_H

#define SAVED_VERSION 1

/* By enum measure, and by enum blame. */
static const char *const measure_names[] = { "wait", "hold", "unmatched" };
static const char *const blame_names[] = { "", "thread", "unknown", "scheduling_delay" };

/* By bit of enum dimension. */
static const char *const dimension_names[] = { "caller", "stack",  "lock",	 "thread", "cgroup",
					       "addr",	 "holder", "init_stack", "query",  "hold" };

#endif
