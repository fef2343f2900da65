// SPDX-License-Identifier: GPL-2.0
#include "model/overhead.h"
#include "base/text.h"

/* The meters are no more exact than this. */
#define TOLERANCE 1.1

const char *const shedding_names[NR_SHEDDINGS] = {
	[SHED_STACKS] = "stacks",
	[SHED_INTERVALS] = "intervals",
};

const char *const shedding_effects[NR_SHEDDINGS] = {
	[SHED_STACKS] = "stacks were cut short",
	[SHED_INTERVALS] = "the short waits of busy locks were only counted",
};

void overhead__add(struct overhead *into, const struct overhead *from)
{
	into->allowed_ns += from->allowed_ns;
	into->spent_ns += from->spent_ns;
	for (int i = 0; i < NR_SHEDDINGS; i++)
		into->shed_ns[i] += from->shed_ns[i];
}

static double percent(u64 ns, u64 duration)
{
	return 100.0 * ns / MAX(duration, MAX(ns, 1));
}

char *overhead__describe(const struct overhead *overhead, u64 duration)
{
	bool is_over = overhead->spent_ns > overhead->allowed_ns * TOLERANCE;
	struct text_buffer buffer;
	FILE *text;

	if (!overhead->allowed_ns || (!is_over && !overhead->shed_ns[SHED_STACKS]))
		return NULL;
	text = text__open(&buffer);
	fprintf(text, "tracing cost %.2g%% of a CPU's time, %s --max-overhead %.2g",
		MIN(percent(overhead->spent_ns, duration), 99), is_over ? "in spite of" : "within",
		MIN(percent(overhead->allowed_ns, duration), 99));
	for (int i = SHED_STACKS; i < NR_SHEDDINGS && overhead->shed_ns[i]; i++)
		fprintf(text, "%s %s for %.0f%% of the time", i == SHED_STACKS ? ":" : ", and",
			shedding_effects[i], MAX(percent(overhead->shed_ns[i], duration), 1));
	fputs("; no count is affected", text);
	return text__close(&buffer);
}
