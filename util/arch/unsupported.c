// SPDX-License-Identifier: GPL-2.0
/* Any other machine: the kernel's unwinder gives its stacks, and user programs are not traced. */
#include "arch/arch.h"

#ifndef __x86_64__

bool arch__unwinds_user_stacks(void)
{
	return false;
}

struct unwind_rule arch__unwind_rule(Dwarf_Frame *row __maybe_unused, u64 addr __maybe_unused)
{
	return NO_UNWIND_RULE;
}

struct unwind_rule arch__entry_rule(void)
{
	return NO_UNWIND_RULE;
}

struct unwind_rule arch__sized_frame_rule(u32 bytes __maybe_unused)
{
	return NO_UNWIND_RULE;
}

struct unwind_rule arch__frame_pointer_rule(void)
{
	return NO_UNWIND_RULE;
}

void arch__unwind_step(struct user_registers *regs, struct unwind_rule rule __maybe_unused,
		       u64 (*read)(u64 addr, void *context) __maybe_unused,
		       void *context __maybe_unused)
{
	regs->ip = 0;
}

struct kept_value arch__find_saved(Dwarf_Frame *row __maybe_unused, u64 addr __maybe_unused,
				   unsigned int index __maybe_unused)
{
	return (struct kept_value){};
}

struct kept_value arch__find_argument(struct code function __maybe_unused,
				      struct code cold __maybe_unused,
				      u64 return_address __maybe_unused,
				      unsigned int index __maybe_unused)
{
	return (struct kept_value){};
}

bool arch__walks_kernel_stacks(void)
{
	return false;
}

enum kernel_frame arch__kernel_frame(const char *function __maybe_unused)
{
	return KERNEL_FRAME_OPAQUE;
}

u64 arch__modules_start(u64 text_end)
{
	return text_end;
}

bool arch__decode(struct code *code __maybe_unused, struct insn *insn __maybe_unused)
{
	return false;
}

struct unwind_rule arch__infer_rule(struct code text __maybe_unused, u64 addr __maybe_unused)
{
	return NO_UNWIND_RULE;
}

u64 arch__call_size(void)
{
	return 0;
}

u64 arch__call_target(struct code code __maybe_unused)
{
	return 0;
}

#endif
