// SPDX-License-Identifier: GPL-2.0
/*
 * The stack frames of x86-64. A call pushes the return address, so that lies just below the
 * frame's base, which is what rsp was before the call (DWARF's CFA).
 *
 *   base       the calling frame
 *   base - 8   the return address
 *   ...        the caller's rbp, if this function uses that register
 *   rsp
 */
#include "arch/arch.h"

#ifdef __x86_64__

#include "base/text.h"

#include <dwarf.h>
#include <string.h>

#define DWARF_RBP 6
#define DWARF_RSP 7
#define DWARF_RETURN_ADDRESS 16

#define KERNEL_DATA_MAX (128ULL << 20)
#define MODULES_START_MAX 0xffffffffc0000000ULL

bool arch__unwinds_user_stacks(void)
{
	return true;
}

enum saved {
	SAVED_NOWHERE, /* the register has not changed */
	SAVED_IN_FRAME,
	SAVED_OTHERWISE,
};

static enum saved find_saved(Dwarf_Frame *row, int reg, s64 *offset)
{
	Dwarf_Op room[3], *ops;
	size_t nr;

	*offset = 0;
	if (dwarf_frame_register(row, reg, room, &ops, &nr))
		return SAVED_OTHERWISE;
	if (!nr)
		return SAVED_NOWHERE;
	if (nr != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return SAVED_OTHERWISE;
	*offset = ops[1].number;
	return *offset < 0 && *offset >= -0x8000 ? SAVED_IN_FRAME : SAVED_OTHERWISE;
}

struct unwind_rule arch__unwind_rule(Dwarf_Frame *row)
{
	const struct unwind_rule last = { .flags = RULE_LAST };
	s64 return_at, bp_at;
	Dwarf_Op *base;
	size_t nr;

	/* The base must be rsp or rbp, plus a constant. */
	if (dwarf_frame_cfa(row, &base, &nr) || nr != 1 || base->atom != DW_OP_bregx ||
	    (base->number != DWARF_RSP && base->number != DWARF_RBP) ||
	    (s64)base->number2 != (s32)base->number2)
		return last;
	if (find_saved(row, DWARF_RETURN_ADDRESS, &return_at) != SAVED_IN_FRAME ||
	    return_at != -(s64)sizeof(u64))
		return last;
	if (find_saved(row, DWARF_RBP, &bp_at) == SAVED_OTHERWISE)
		return last;
	return (struct unwind_rule){ .base_offset = base->number2,
				     .bp_offset = bp_at,
				     .flags = base->number == DWARF_RBP ? RULE_FROM_BP : 0 };
}

void arch__unwind_step(struct user_registers *regs, struct unwind_rule rule,
		       u64 (*read)(u64 addr, void *context), void *context)
{
	u64 base = (rule.flags & RULE_FROM_BP ? regs->bp : regs->sp) + rule.base_offset;

	if (rule.bp_offset)
		regs->bp = read(base + rule.bp_offset, context);
	regs->sp = base;
	regs->ip = read(base - sizeof(u64), context);
}

bool arch__walks_kernel_stacks(void)
{
	return true;
}

/* Each way into a system call moves the stack by a random amount. */
enum kernel_frame arch__kernel_frame(const char *function)
{
	if (strstr(function, "syscall_32") || strstr(function, "int80") ||
	    strstr(function, "fred_"))
		return KERNEL_FRAME_OPAQUE;
	if (starts_with(function, "do_syscall_64"))
		return KERNEL_FRAME_TO_TOP;
	return KERNEL_FRAME_FIXED;
}

u64 arch__modules_start(u64 text_end)
{
	return MIN(text_end + KERNEL_DATA_MAX, MODULES_START_MAX);
}

#endif
