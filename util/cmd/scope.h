/* SPDX-License-Identifier: GPL-2.0 */
/* What "why" and "stuck" look at, given no more than a target. */
#ifndef PERF_LOCKS_CMD_SCOPE_H
#define PERF_LOCKS_CMD_SCOPE_H

#include "cmd/options.h"
#include "cmd/session.h"

/*
 * After evlist__create_maps(). A PostgreSQL process stands for its whole cluster, and that source
 * is dropped if the target has none. It also puts the target in @words.
 */
int scope__settle(struct evlist *evlist, struct options *opts, struct profile *profile,
		  const char **words);
/* As in "shopd[4021]", interned. */
const char *scope__name_task(u32 id);

#endif
