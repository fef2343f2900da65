/* SPDX-License-Identifier: GPL-2.0 */
/* The decoder of this machine's instructions, for the files that make up arch.h. For one thread. */
#ifndef PERF_LOCKS_ARCH_CAPSTONE_H
#define PERF_LOCKS_ARCH_CAPSTONE_H

#include "arch/arch.h"

#include <capstone/capstone.h>

/* If not, the first call has said why. */
bool capstone__works(void);
/* The first instruction of @code, which lasts until the next call; NULL if it cannot be decoded. */
const cs_insn *capstone__decode(struct code code);
bool capstone__is_jump(const cs_insn *raw);

#endif
