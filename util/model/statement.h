/* SPDX-License-Identifier: GPL-2.0 */
/* What an SQL statement tells of the rows that it locks. */
#ifndef PERF_LOCKS_MODEL_STATEMENT_H
#define PERF_LOCKS_MODEL_STATEMENT_H

/* The one table whose rows it locks, without its schema; or NULL. Both are interned. */
const char *statement__table(const char *query);

#endif
