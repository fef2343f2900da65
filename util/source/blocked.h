/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_SOURCE_BLOCKED_H
#define PERF_LOCKS_SOURCE_BLOCKED_H

#include "model/blocked.h"
#include "source/source.h"

/* Looks at the one process of @evlist. It only reads: no thread is stopped or woken. */
int snapshot__take(struct snapshot *snapshot, const struct evlist *evlist,
		   const struct trace_opts *opts);

#endif
