/* SPDX-License-Identifier: GPL-2.0 */
/* The little that we read of x86-64 machine code: where direct calls and jumps go. */
#ifndef PERF_LOCKS_SYMBOL_X86_H
#define PERF_LOCKS_SYMBOL_X86_H

#include "base/vec.h"
#include "symbol/binary.h"

#define X86_CALL_SIZE 5

/* The function that the call before this return address went to; NULL if it was no direct call. */
const struct binary_symbol *x86__callee(struct binary *binary, u64 return_address);
/* Whether the function has what looks like a jump to @target. */
bool x86__jumps_to(struct binary *binary, const struct binary_symbol *function, u64 target);
/* Appends the addresses from @start to @end that look like calls of @target. */
void x86__find_calls(struct binary *binary, u64 start, u64 end, u64 target, u64_vec *calls);
/* @addr, or the instruction after a memory barrier there: the kernel cannot probe a locked one. */
u64 x86__past_barrier(struct binary *binary, u64 addr);
/* The signed 32 bits at @bytes. */
s32 x86__displacement(const u8 *bytes);

#endif
