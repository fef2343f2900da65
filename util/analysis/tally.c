// SPDX-License-Identifier: GPL-2.0
#include "analysis/tally.h"
#include "base/alloc.h"

#include <string.h>

void majority__add(struct majority *majority, u64 value, u64 weight)
{
	if (value == majority->leader)
		majority->lead += weight;
	else if (weight <= majority->lead)
		majority->lead -= weight;
	else
		*majority = (struct majority){ value, weight - majority->lead };
}

void tally__add(struct tally *tally, const void *value, size_t size, u64 example, u64 weight)
{
	size_t lightest = 0;

	tally->values = tally->values ?: xzalloc(TALLY_SLOTS, size);
	for (size_t i = 0; i < TALLY_SLOTS; i++) {
		if (tally->weights[i] && !memcmp(tally->values + i * size, value, size)) {
			tally->weights[i] += weight;
			majority__add(&tally->examples[i], example, weight);
			return;
		}
		if (tally->weights[i] < tally->weights[lightest])
			lightest = i;
	}
	memcpy(tally->values + lightest * size, value, size);
	tally->weights[lightest] += weight;
	tally->examples[lightest] = (struct majority){ example, weight };
}

u64 tally__winner(const struct tally *tally, void *value, size_t size)
{
	size_t heaviest = 0;

	for (size_t i = 1; i < TALLY_SLOTS; i++) {
		if (tally->weights[i] > tally->weights[heaviest])
			heaviest = i;
	}
	if (tally->weights[heaviest])
		memcpy(value, tally->values + heaviest * size, size);
	return tally->examples[heaviest].leader;
}

void tally__release(struct tally *tally)
{
	free(tally->values);
	*tally = (struct tally){};
}
