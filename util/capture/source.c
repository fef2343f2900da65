// SPDX-License-Identifier: GPL-2.0
#include "capture/source.h"
#include "base/intern.h"

#define MAX_ROWS_WITH_CAUSES 20000

/* The dimension or the measure that each thing is captured for. */
static const struct {
	u32 capture, dims, measures;
} needs[] = {
	{ .capture = CAPTURE_CALLER, .dims = DIM_CALLER },
	{ .capture = CAPTURE_STACK, .dims = DIM_STACK },
	{ .capture = CAPTURE_LOCK, .dims = DIM_LOCK },
	{ .capture = CAPTURE_ADDR, .dims = DIM_ADDR },
	{ .capture = CAPTURE_THREAD, .dims = DIM_THREAD },
	{ .capture = CAPTURE_CGROUP, .dims = DIM_CGROUP },
	{ .capture = CAPTURE_HOLDER, .dims = DIM_HOLDER },
	{ .capture = CAPTURE_INIT_STACK, .dims = DIM_INIT },
	{ .capture = CAPTURE_QUERY, .dims = DIM_QUERY },
	{ .capture = CAPTURE_USER_STACK, .dims = DIM_USER_STACK },
	{ .capture = CAPTURE_HOLDS, .measures = BIT(MEASURE_HOLD) },
	{ .capture = CAPTURE_UNSLEPT, .measures = BIT(MEASURE_UNSLEPT) },
};

void trace_opts__set_view(struct trace_opts *opts, u32 dims, u32 measures,
			  const struct filter *filter)
{
	dims |= filter__dims(filter);
	opts->filter = filter;
	opts->capture = 0;
	opts->purpose = FOR_TABLES;
	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		if ((needs[i].dims & dims) || (needs[i].measures & measures))
			opts->capture |= needs[i].capture;
	}
}

void trace_opts__ask_why(struct trace_opts *opts, bool names_sources)
{
	opts->keeps_holders = opts->capture & CAPTURE_HOLDER;
	opts->capture |= CAPTURE_HOLDER | CAPTURE_CAUSES;
	opts->purpose = FOR_FINDINGS;
	opts->optional_sources = names_sources ? 0 : opts->sources;
	if (opts->pgdata || opts->binary)
		opts->optional_sources &= ~DATABASE_SOURCES;
}

struct profile trace_opts__empty_profile(const struct trace_opts *opts)
{
	struct profile profile = { .sources = opts->sources };

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		if (opts->capture & needs[i].capture) {
			profile.dims |= needs[i].dims;
			profile.measures |= needs[i].measures;
		}
	}
	/* The holders are in the findings then. */
	if (opts->capture & CAPTURE_CAUSES) {
		if (!opts->keeps_holders)
			profile.dims &= ~DIM_HOLDER;
		profile.max_rows = opts->keeps_rows ? 0 : MAX_ROWS_WITH_CAUSES;
	}
	return profile;
}

u32 trace_opts__depth(const struct trace_opts *opts)
{
	if ((opts->capture & CAPTURE_CAUSES) && intern__bytes() > MAX_INTERNED_BYTES)
		return 1;
	if (opts->capture & (CAPTURE_STACK | CAPTURE_INIT_STACK | CAPTURE_USER_STACK))
		return opts->max_stack ?: DEFAULT_MAX_STACK;
	return opts->capture & CAPTURE_CALLER ? 1 : 0;
}
