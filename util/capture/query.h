/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A statement with "?" for each literal and without its comments, since those may be private. The
 * text may be cut short anywhere. Interned.
 */
#ifndef PERF_LOCKS_CAPTURE_QUERY_H
#define PERF_LOCKS_CAPTURE_QUERY_H

const char *query__without_literals(const char *text);
/* The same in the dialect of MySQL and MariaDB. */
const char *query__without_mysql_literals(const char *text);

#endif
