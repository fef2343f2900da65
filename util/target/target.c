// SPDX-License-Identifier: GPL-2.0
#include "target/target.h"
#include "base/units.h"

#include <string.h>

bool target__is_set(const struct target *target)
{
	return target->system_wide || target->cpu_list || target->pids.nr || target->tids.nr ||
	       target->cgroups.nr;
}

void target__release(struct target *target)
{
	vec__free(&target->pids);
	vec__free(&target->tids);
	vec__free(&target->cgroups);
}

static bool parse_range(const char *item, u64 limit, u64_vec *cpus)
{
	char *copy = xstrcopy(item), *high = copy, *low = strsep(&high, "-");
	u64 first, last;
	bool valid = parse_number(low, 0, limit - 1, &first) &&
		     parse_number(high ?: low, first, limit - 1, &last);

	for (; valid && first <= last; first++)
		vec__push(cpus, first);
	free(copy);
	return valid;
}

bool cpu_map__parse(const char *list, u64 limit, u64_vec *cpus)
{
	str_vec items = {};
	bool valid = parse_list(list, &items);

	vec__for_each(item, &items)
		valid = valid && parse_range(*item, limit, cpus) && cpus->nr <= 2 * limit;
	vec__free(&items);
	return valid;
}
