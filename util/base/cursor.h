/* SPDX-License-Identifier: GPL-2.0 */
/* Reads untrusted bytes. A read past the end gives zeros, and sets a flag that stays. */
#ifndef PERF_LOCKS_BASE_CURSOR_H
#define PERF_LOCKS_BASE_CURSOR_H

#include "base/types.h"

#include <string.h>

struct cursor {
	const u8 *at, *end;
	bool overrun;
};

static inline struct cursor cursor__over(const void *bytes, size_t size)
{
	return (struct cursor){ bytes, (const u8 *)bytes + size, false };
}

static inline size_t cursor__left(const struct cursor *c)
{
	return c->end - c->at;
}

/* Passes @count items and returns the first, or NULL. */
static inline const void *cursor__take(struct cursor *c, u64 count, size_t size)
{
	const u8 *start = c->at;
	u64 bytes;

	if (c->overrun || __builtin_mul_overflow(count, size, &bytes) || bytes > cursor__left(c)) {
		c->overrun = true;
		c->at = c->end;
		return NULL;
	}
	c->at += bytes;
	return start;
}

static inline struct cursor cursor__part(struct cursor *c, u64 size)
{
	const void *start = cursor__take(c, size, 1);

	return start ? cursor__over(start, size) : *c;
}

#define CURSOR_READER(type)                                           \
	static inline type cursor__##type(struct cursor *c)           \
	{                                                             \
		const void *bytes = cursor__take(c, 1, sizeof(type)); \
		type value = 0;                                       \
                                                                      \
		if (bytes)                                            \
			memcpy(&value, bytes, sizeof(value));         \
		return value;                                         \
	}

CURSOR_READER(u8)
CURSOR_READER(u16)
CURSOR_READER(u32)
CURSOR_READER(u64)

/* Passes a string and its NUL. */
static inline const char *cursor__string(struct cursor *c)
{
	return cursor__take(c, strnlen((const char *)c->at, cursor__left(c)) + 1, 1) ?: "";
}

#endif
