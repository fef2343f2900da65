/* SPDX-License-Identifier: GPL-2.0 */
/* Names that the writer and the reader of a saved run share. */
#ifndef PERF_LOCKS_MODEL_SAVED_H
#define PERF_LOCKS_MODEL_SAVED_H

#define SAVED_VERSION 1

/* By bit of enum dimension. */
static const char *const dimension_names[] = {
	"caller", "stack", "lock", "thread", "cgroup", "addr"
};

#endif
