// SPDX-License-Identifier: GPL-2.0
#include "base/library.h"

#ifdef STATIC_BUILD
void *refuse_library(const char *name, int flags);

/* The linker puts it in the place of dlopen(), which libdw calls too. A host's libraries need the
 * host's libc. */
void *refuse_library(const char *name __maybe_unused, int flags __maybe_unused)
{
	return NULL;
}
#endif
