/* SPDX-License-Identifier: GPL-2.0 */
/* The running kernel's BTF. It takes 6 MiB and over 10 ms to read, so its users share one copy. */
#ifndef PERF_LOCKS_SYMBOL_KERNEL_TYPES_H
#define PERF_LOCKS_SYMBOL_KERNEL_TYPES_H

#include "base/types.h"

struct btf;

/* NULL, with errno set, if the kernel has none. */
struct btf *kernel_types__get(void);
/* It takes NULL too. */
void kernel_types__put(const struct btf *btf);
/* The id of that name, of a BTF_KIND_*; or 0. */
u32 kernel_types__find(const char *name, u32 kind);
bool kernel_types__has_tracepoint(const char *name);

#endif
