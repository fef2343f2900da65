/* SPDX-License-Identifier: GPL-2.0 */
/* The decoder, for the files of x86-64 that need all of an instruction. */
#ifndef PERF_LOCKS_ARCH_X86_CAPSTONE_H
#define PERF_LOCKS_ARCH_X86_CAPSTONE_H

#include "arch/arch.h"

#include <capstone/capstone.h>

/* The instruction that @code starts with, until the next call; NULL if it cannot be decoded. */
const cs_insn *x86__decode(struct code code);
bool x86__is_jump(const cs_insn *raw);

#endif
