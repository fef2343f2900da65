/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells the kernel's tracing and locking code from its callers. This goes by address: the number
 * of such frames changes with the kernel, and with a second tracer attached.
 */
#ifndef PERF_LOCKS_SYMBOL_LOCK_CODE_H
#define PERF_LOCKS_SYMBOL_LOCK_CODE_H

#include "symbol/kallsyms.h"

enum code_class {
	CODE_UNKNOWN,
	CODE_CALLER,
	CODE_TRACING,
	CODE_LOCKING,
};

struct lock_code {
	const struct kallsyms *syms;
	struct {
		u64 start, end;
	} sections[2];
	bool starts_in_lock; /* stacks have no tracing frames on top, as in a recording */
};

void lock_code__init(struct lock_code *code, const struct kallsyms *syms);
/* The first marker of the locking sections that @syms lacks, or NULL. */
const char *lock_code__missing_marker(const struct kallsyms *syms);
enum code_class lock_code__classify(const struct lock_code *code, u64 ip);
/* The index of the caller in a raw stack; @nr if it cannot be told. */
size_t lock_code__find_caller(const struct lock_code *code, const u64 *ips, size_t nr);

#endif
