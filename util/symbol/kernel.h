/* SPDX-License-Identifier: GPL-2.0 */
/* Names for one boot of one kernel: its frames, its static locks, and which code only locks. */
#ifndef PERF_LOCKS_SYMBOL_KERNEL_H
#define PERF_LOCKS_SYMBOL_KERNEL_H

#include "model/stack.h"
#include "symbol/kallsyms.h"

struct symbol_opts {
	const char *kallsyms; /* --kallsyms */
	const char *vmlinux;  /* --vmlinux */
	bool lines;
};

struct kernel_symbols;

/* For the running kernel. Only files named in @opts are read at once; the rest when needed. */
int kernel_symbols__open_live(const struct symbol_opts *opts, struct kernel_symbols **out);
/* Takes over @syms. */
struct kernel_symbols *kernel_symbols__from_table(struct kallsyms *syms);
void kernel_symbols__close(struct kernel_symbols *kernel);

/* The symbols that say what code an address is in. They may be more than give names. */
const struct kallsyms *kernel_symbols__layout(struct kernel_symbols *kernel);
const struct kallsyms *kernel_symbols__names(struct kernel_symbols *kernel);

/* Whether a return address is in the tracing or the locking code. */
bool kernel_symbols__is_internal(struct kernel_symbols *kernel, u64 ip);
/* How many of a raw stack's frames lie above the caller; @nr if the caller cannot be told. */
size_t kernel_symbols__find_caller(struct kernel_symbols *kernel, const u64 *ips, size_t nr);
/* Names every one of these return addresses. */
const struct stack *kernel_symbols__stack(struct kernel_symbols *kernel, const u64 *ips, size_t nr);
/* The interned name of the static object at @addr, or NULL. */
const char *kernel_symbols__lock_name(struct kernel_symbols *kernel, u64 addr);

#endif
