/* SPDX-License-Identifier: GPL-2.0 */
/* Where a kernel notes the mutex that a task waits for. */
#ifndef PERF_LOCKS_LOCKS_KERNEL_BLOCKER_H
#define PERF_LOCKS_LOCKS_KERNEL_BLOCKER_H

#include "base/types.h"

struct btf;

/* The offset in struct task_struct of a word with the mutex's address; 0 if there is none. */
u32 blocker__offset(const struct btf *btf);

#endif
