// SPDX-License-Identifier: GPL-2.0
#include "analysis/tally.h"
#include "base/alloc.h"

#include <string.h>

void tally__add(struct tally *tally, const void *value, size_t size, u64 weight)
{
	size_t lightest = 0;

	tally->values = tally->values ?: xzalloc(TALLY_SLOTS, size);
	for (size_t i = 0; i < TALLY_SLOTS; i++) {
		if (tally->weights[i] && !memcmp(tally->values + i * size, value, size)) {
			tally->weights[i] += weight;
			return;
		}
		if (tally->weights[i] < tally->weights[lightest])
			lightest = i;
	}
	memcpy(tally->values + lightest * size, value, size);
	tally->weights[lightest] += weight;
}

void tally__winner(const struct tally *tally, void *value, size_t size)
{
	size_t heaviest = 0;

	for (size_t i = 1; i < TALLY_SLOTS; i++) {
		if (tally->weights[i] > tally->weights[heaviest])
			heaviest = i;
	}
	if (tally->weights[heaviest])
		memcpy(value, tally->values + heaviest * size, size);
}

void tally__release(struct tally *tally)
{
	free(tally->values);
	*tally = (struct tally){};
}
