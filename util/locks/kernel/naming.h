/* SPDX-License-Identifier: GPL-2.0 */
/* What every source of kernel locks does with addresses, live or recorded. */
#ifndef PERF_LOCKS_LOCKS_KERNEL_NAMING_H
#define PERF_LOCKS_LOCKS_KERNEL_NAMING_H

#include "bpf_skel/kernel/kernel_data.h"
#include "capture/source.h"

/*
 * Names a raw stack from its caller on, to the depth that @opts asks for. If the caller cannot be
 * told it returns false, and *@stack is the raw stack where stacks are wanted.
 */
bool kernel__name_stack(struct kernel_symbols *kernel, const struct trace_opts *opts,
			const u64 *ips, size_t nr, const struct stack **stack);
/* Turns the items of -J into address ranges. */
int kernel__resolve_delays(struct kernel_symbols *kernel, const struct trace_opts *opts,
			   struct delay *delays);
/* Checks the items of -L. If they are few enough, sets the filter in @cfg, which may be NULL. */
int kernel__resolve_locks(struct kernel_symbols *kernel, const struct trace_opts *opts,
			  struct trace_config *cfg);

#endif
