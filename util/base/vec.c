// SPDX-License-Identifier: GPL-2.0
#include "base/vec.h"

void *vec__grow(void *items, size_t nr, size_t *cap, size_t size)
{
	if (items && nr < *cap)
		return items;
	*cap = MAX(*cap * 2, 4);
	return xreallocarray(items, *cap, size);
}

bool u64_vec__has(const u64_vec *vec, u64 value)
{
	vec__for_each(item, vec) {
		if (*item == value)
			return true;
	}
	return false;
}
