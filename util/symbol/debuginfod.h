/* SPDX-License-Identifier: GPL-2.0 */
/* Bounds the time that libdw spends on the servers of DEBUGINFOD_URLS. */
#ifndef PERF_LOCKS_SYMBOL_DEBUGINFOD_H
#define PERF_LOCKS_SYMBOL_DEBUGINFOD_H

#include <elfutils/libdwfl.h>
#include <stdbool.h>

/* These go around a search for the debug file of @name. */
void debuginfod__begin_search(Dwfl *dwfl, const char *name);
void debuginfod__end_search(bool has_found);

#endif
