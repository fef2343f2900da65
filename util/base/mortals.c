// SPDX-License-Identifier: GPL-2.0
#include "base/mortals.h"
#include "base/proc.h"

#define LEAST_GROWTH 256

bool mortals__are_due(const struct mortals *all)
{
	return map__size(&all->map) >= all->kept + all->kept / 8 + LEAST_GROWTH;
}

void mortals__sweep(struct mortals *all)
{
	struct mortal *mortal, *next;

	if (!mortals__are_due(all))
		return;
	map__for_each_safe(mortal, next, &all->map) {
		bool was_gone = mortal->is_gone;

		mortal->is_gone = mortal->id && proc__is_gone(mortal->id);
		if (was_gone && mortal->is_gone)
			map__remove(&all->map, mortal);
	}
	all->kept = map__size(&all->map);
}

void mortals__limit(struct mortals *all, size_t most)
{
	for (; map__size(&all->map) > most; all->kept -= !!all->kept)
		map__remove(&all->map, map__next(&all->map, NULL));
}
