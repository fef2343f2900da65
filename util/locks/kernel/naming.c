// SPDX-License-Identifier: GPL-2.0
#include "locks/kernel/naming.h"
#include "base/intern.h"
#include "base/msg.h"

#include <errno.h>

bool kernel__name_stack(struct kernel_symbols *kernel, const struct trace_opts *opts,
			const u64 *ips, size_t nr, const struct stack **stack)
{
	size_t caller = lock_code__find_caller(&kernel->lock_code, ips, nr);
	struct frame frames[STACK_MAX_DEPTH] = { { .name = intern(UNKNOWN_NAME) } };
	const struct stack *raw;

	if (caller < nr) {
		*stack = kernel_symbols__stack(kernel, ips + caller,
					       MIN(nr - caller, trace_opts__depth(opts) ?: 1));
		/* A walk stops at that depth, and does not look whether more would follow. */
		if ((opts->capture & CAPTURE_STACK) && nr - caller >= trace_opts__depth(opts))
			*stack = stack__mark_cut(*stack);
		return true;
	}
	raw = opts->capture & CAPTURE_STACK ?
		      kernel_symbols__stack(kernel, ips, MIN(nr, STACK_MAX_DEPTH - 1)) :
		      NULL;
	for (size_t i = 0; raw && i < raw->depth; i++)
		frames[i + 1] = raw->frames[i];
	*stack = raw ? stack__intern(frames, raw->depth + 1) : NULL;
	return false;
}

struct range {
	u64 start, size;
};

typedef VEC(struct range) range_vec;

static bool add_ranges(struct kernel_symbols *kernel, const char *item, range_vec *ranges)
{
	const char *symbol = function_of(item);
	size_t cursor = 0, before = ranges->nr;
	struct ksym sym;
	u64 addr;

	if (filter__lock_address(item, &addr)) {
		vec__push(ranges, (struct range){ addr, 1 });
		return true;
	}
	while (kallsyms__next_named(kernel->names, symbol, &cursor, &sym)) {
		if (!sym.is_text)
			vec__push(ranges, (struct range){ sym.start, sym.end - sym.start });
	}
	return ranges->nr > before;
}

static int refuse_lock(struct kernel_symbols *kernel, const char *option, const char *item)
{
	return fail(
		ENOENT, "%s %s: not an address, nor the name of a static kernel lock.\n%s", option,
		item,
		kallsyms__has_data(kernel->names) ?
			"-l shows the names and addresses." :
			"These kernel symbols name no variables; use --vmlinux, or what -l shows.");
}

int kernel__resolve_delays(struct kernel_symbols *kernel, const struct trace_opts *opts,
			   struct delay *delays)
{
	range_vec ranges = {};
	int err = 0;

	vec__for_each(wanted, &opts->delays) {
		ranges.nr = 0;
		if (!add_ranges(kernel, wanted->lock, &ranges) || ranges.nr != 1)
			err = err ?: refuse_lock(kernel, "-J", wanted->lock);
		else
			*delays++ = (struct delay){ ranges.at->start, ranges.at->size, wanted->ns };
	}
	vec__free(&ranges);
	return err;
}

int kernel__resolve_locks(struct kernel_symbols *kernel, const struct trace_opts *opts,
			  struct trace_config *cfg)
{
	bool by_member = false;
	range_vec ranges = {};
	int err = 0;

	vec__for_each(item, &opts->filter->locks) {
		if (filter__is_member(*item)) {
			if (!cfg && !err)
				err = fail(
					EINVAL,
					"-L %s: a recording tells only addresses and static locks",
					*item);
			by_member = true;
			continue;
		}
		/* With a second source, the name may be one of its locks. */
		if (!err && !add_ranges(kernel, *item, &ranges) &&
		    opts->sources == BIT(SOURCE_KERNEL))
			err = refuse_lock(kernel, "-L", *item);
	}
	for (size_t i = 0; cfg && !by_member && i < ranges.nr && ranges.nr <= MAX_LOCK_RANGES;
	     i++) {
		cfg->lock_filter[i][0] = ranges.at[i].start;
		cfg->lock_filter[i][1] = ranges.at[i].size;
		cfg->nr_lock_ranges++;
	}
	vec__free(&ranges);
	return err;
}
