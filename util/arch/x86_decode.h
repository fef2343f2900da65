/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up arch.h on x86-64. */
#ifndef PERF_LOCKS_ARCH_X86_DECODE_H
#define PERF_LOCKS_ARCH_X86_DECODE_H

#include "arch/arch.h"

#include <capstone/capstone.h>

/* The first instruction of @code, which lasts until the next call; NULL if it cannot be decoded. */
const cs_insn *x86__decode(struct code code);
bool x86__is_jump(const cs_insn *raw);

#endif
