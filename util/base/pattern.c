// SPDX-License-Identifier: GPL-2.0
/* An extended pattern takes microseconds, and every process brings the same names. */
#include "base/pattern.h"
#include "base/map.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_ANSWERS 16384
/* A longer name is like nothing. The time of a match grows much faster than the name. */
#define LONGEST_NAME 256

bool name_is_like(const char *name, const char *pattern)
{
	static struct map answers;
	struct {
		const char *pattern;
		char name[LONGEST_NAME];
	} key;
	size_t length = strlen(name), size = sizeof(key.pattern) + length;
	bool *answer;

	if (length > sizeof(key.name))
		return false;
	key.pattern = pattern;
	memcpy(key.name, name, length);
	answer = map__find(&answers, &key, size);
	if (answer)
		return *answer;
	if (map__size(&answers) == MAX_ANSWERS)
		map__clear(&answers);
	answer = map__add(&answers, &key, size, sizeof(*answer));
	*answer = !fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD);
	return *answer;
}
