/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Libraries that are loaded on first use, since most runs need none of them and each costs memory.
 * A file lists the functions that it calls, and calls them through a table:
 *
 *   #define FUNCTIONS(X) X(cs_open) X(cs_malloc)
 *   DEFINE_LIBRARY(capstone, "libcapstone.so.4", FUNCTIONS)
 *
 *   if (!capstone__load())
 *           capstone.cs_open(...);
 *
 * The load returns NULL, or why it has failed. A static program has the library linked in.
 */
#ifndef PERF_LOCKS_BASE_LIBRARY_H
#define PERF_LOCKS_BASE_LIBRARY_H

#include "base/types.h"

#include <dlfcn.h>

#ifdef STATIC_BUILD
#define LIBRARY_OPEN(soname) (soname)
#define LIBRARY_FIND(name) (table->name = name, true) &&
#define LIBRARY_ERROR "it is not linked in"
#else
#define LIBRARY_OPEN(soname) dlopen(soname, RTLD_LAZY)
#define LIBRARY_FIND(name) (table->name = dlsym((void *)handle, #name)) &&
#define LIBRARY_ERROR dlerror()
#endif

#define LIBRARY_MEMBER(name) __typeof__(name) *name;

#define DEFINE_LIBRARY(library, soname, FUNCTIONS)                                    \
	static struct {                                                               \
		FUNCTIONS(LIBRARY_MEMBER)                                             \
	} library;                                                                    \
                                                                                      \
	static const char *library##__load(void)                                      \
	{                                                                             \
		const void *handle = LIBRARY_OPEN(soname);                            \
		__typeof__(library) *table = &library;                                \
                                                                                      \
		return handle && FUNCTIONS(LIBRARY_FIND) true ? NULL : LIBRARY_ERROR; \
	}

#endif
