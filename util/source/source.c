// SPDX-License-Identifier: GPL-2.0
#include "source/source.h"

const struct source_ops *const live_sources[NR_SOURCES] = {
	[SOURCE_KERNEL] = &kernel_source,
	[SOURCE_PTHREAD] = &pthread_source,
	[SOURCE_POSTGRES] = &postgres_source,
};

u32 trace_opts__depth(const struct trace_opts *opts)
{
	if (opts->dims & (DIM_STACK | DIM_INIT))
		return opts->max_stack ?: DEFAULT_MAX_STACK;
	return opts->dims & DIM_CALLER ? 1 : 0;
}
