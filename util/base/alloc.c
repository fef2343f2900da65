// SPDX-License-Identifier: GPL-2.0
#include "base/alloc.h"
#include "base/msg.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LARGE_BYTES (256 << 10)

/* By itself glibc raises these limits to the largest block that was ever freed. */
void alloc__return_large_blocks(void)
{
	mallopt(M_MMAP_THRESHOLD, LARGE_BYTES);
	mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BYTES);
}

void out_of_memory(void)
{
	pr_err("out of memory");
	exit(EXIT_FAILURE);
}

static void *checked(void *ptr)
{
	if (!ptr)
		out_of_memory();
	return ptr;
}

void *xzalloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size ?: 1));
}

void *xreallocarray(void *ptr, size_t count, size_t size)
{
	return checked(reallocarray(ptr, count ?: 1, size ?: 1));
}

char *xstrcopy(const char *s)
{
	return checked(strdup(s));
}

char *xformat(const char *fmt, ...)
{
	va_list args;
	char *s;
	int len;

	va_start(args, fmt);
	len = vasprintf(&s, fmt, args);
	va_end(args);
	return checked(len < 0 ? NULL : s);
}
