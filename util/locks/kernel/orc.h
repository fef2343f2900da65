/* SPDX-License-Identifier: GPL-2.0 */
/* What the running kernel's own unwind table says of a frame's size. */
#ifndef PERF_LOCKS_LOCKS_KERNEL_ORC_H
#define PERF_LOCKS_LOCKS_KERNEL_ORC_H

#include "symbol/kallsyms.h"

struct orc_table {
	u64 ips, entries, nr; /* none where the kernel has no such table, or hides it */
	s32 (*read)(u64 addr, void *context);
	void *context;
};

void orc_table__find(struct orc_table *table, const struct kallsyms *syms);
/* The words from the return address @ip to the next one, or 0. It is a hint, and may be wrong. */
u32 orc_table__frame_words(const struct orc_table *table, u64 ip);

#endif
