// SPDX-License-Identifier: GPL-2.0
#include "base/intern.h"
#include "base/alloc.h"
#include "base/map.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ENTRY_BYTES 96 /* of the table, and of malloc() */

static struct map pool;
static size_t pool_bytes;

const void *intern_bytes(const void *bytes, size_t size)
{
	const void *entry = map__find(&pool, bytes, size);

	if (entry)
		return map__key(entry);
	pool_bytes += size + ENTRY_BYTES;
	return map__key(map__add(&pool, bytes, size, 0));
}

size_t intern__bytes(void)
{
	return pool_bytes;
}

const char *intern(const char *s)
{
	return s ? intern_bytes(s, strlen(s)) : NULL;
}

const char *intern_n(const char *s, size_t max)
{
	return intern_bytes(s, strnlen(s, max));
}

const char *internf(const char *fmt, ...)
{
	const char *lasting;
	va_list args;
	char *s;

	va_start(args, fmt);
	if (vasprintf(&s, fmt, args) < 0)
		out_of_memory();
	va_end(args);
	lasting = intern(s);
	free(s);
	return lasting;
}
