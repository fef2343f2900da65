// SPDX-License-Identifier: GPL-2.0
/*
 * The stack frames of x86-64. A call pushes the return address, so that lies just below the
 * frame's base, which is what rsp was before the call (DWARF's CFA).
 *
 *   base       the calling frame
 *   base - 8   the return address
 *   ...        the caller's rbp, if this function uses that register
 *   rsp
 *
 * Three kinds of frame are described by DWARF expressions. A PLT stub's base depends on how far the
 * stub has run, which the address tells. A function that realigns its stack stores the base in its
 * frame. So does the kernel for a signal, among the registers of the interrupted code. Each comes
 * down to a register plus a constant, read through at most once: a struct place. And an old
 * glibc jumps to the slow path of a lock, whose way back is a constant.
 */
#include "arch/arch.h"

#ifdef __x86_64__

#include "base/text.h"

#include <dwarf.h>
#include <string.h>

#define DWARF_RBX 3
#define DWARF_RBP 6
#define DWARF_RSP 7
#define DWARF_R12 12
#define DWARF_RETURN_ADDRESS 16

#define KERNEL_DATA_MAX (128ULL << 20)
#define MODULES_START_MAX 0xffffffffc0000000ULL

bool arch__unwinds_user_stacks(void)
{
	return true;
}

enum origin {
	FROM_ZERO,
	FROM_SP,
	FROM_BP,
	FROM_BASE,
	NEARBY_CODE, /* not a place, but the value itself: this far from the instruction */
	UNKNOWN,
	UNCHANGED, /* of a register: this frame leaves it alone */
	UNDEFINED,
};

struct place {
	enum origin origin;
	s64 offset;
	bool is_indirect; /* the word that is stored there */
};

static struct place from_register(u64 reg, s64 offset, u64 addr)
{
	if (reg == DWARF_RETURN_ADDRESS)
		return (struct place){ .origin = FROM_ZERO, .offset = addr + offset };
	if (reg != DWARF_RSP && reg != DWARF_RBP)
		return (struct place){ .origin = UNKNOWN };
	return (struct place){ .origin = reg == DWARF_RSP ? FROM_SP : FROM_BP, .offset = offset };
}

static bool is_operand(const Dwarf_Op *op, u64 addr, struct place *value)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*value = (struct place){ .origin = FROM_ZERO, .offset = op->atom - DW_OP_lit0 };
	else if (op->atom == DW_OP_const4s)
		*value = (struct place){ .origin = FROM_ZERO, .offset = op->number };
	else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		*value = from_register(op->atom - DW_OP_breg0, op->number, addr);
	else if (op->atom == DW_OP_bregx)
		*value = from_register(op->number, op->number2, addr);
	else if (op->atom == DW_OP_call_frame_cfa)
		*value = (struct place){ .origin = FROM_BASE };
	else
		return false;
	return true;
}

static bool apply(u8 atom, struct place *left, u64 right)
{
	if (left->is_indirect || (atom != DW_OP_plus && left->origin != FROM_ZERO))
		return false;
	if (atom == DW_OP_plus)
		left->offset = left->offset + right;
	else if (atom == DW_OP_minus)
		left->offset = left->offset - right;
	else if (atom == DW_OP_and)
		left->offset &= right;
	else if (atom == DW_OP_ge)
		left->offset = left->offset >= (s64)right;
	else if (atom == DW_OP_shl && right < 64)
		left->offset = (u64)left->offset << right;
	else
		return false;
	return true;
}

static struct place evaluate(const Dwarf_Op *ops, size_t nr, u64 addr)
{
	struct place stack[4], *top = NULL;
	bool is_known = true;

	for (size_t i = 0; is_known && i < nr; i++) {
		const Dwarf_Op *op = &ops[i];
		struct place *next = top ? top + 1 : stack;

		if (next < stack + ARRAY_SIZE(stack) && is_operand(op, addr, next)) {
			top = next;
		} else if (top && op->atom == DW_OP_deref && !top->is_indirect) {
			top->is_indirect = true;
		} else if (top && op->atom == DW_OP_plus_uconst) {
			is_known = apply(DW_OP_plus, top, op->number);
		} else if (top && top > stack && top->origin == FROM_ZERO && !top->is_indirect) {
			is_known = apply(op->atom, top - 1, top->offset);
			top--;
		} else {
			is_known = false;
		}
	}
	return is_known && top ? *top : (struct place){ .origin = UNKNOWN };
}

static struct place find_saved(Dwarf_Frame *row, int reg, u64 addr)
{
	Dwarf_Op room[3], *ops;
	struct place place;
	size_t nr;

	if (dwarf_frame_register(row, reg, room, &ops, &nr))
		return (struct place){ .origin = UNKNOWN };
	if (!nr)
		return (struct place){ .origin = ops ? UNDEFINED : UNCHANGED };
	if (ops[nr - 1].atom == DW_OP_stack_value) {
		place = evaluate(ops, nr - 1, addr);
		place.origin = place.origin == FROM_ZERO ? NEARBY_CODE : UNKNOWN;
		place.offset = place.offset - addr;
	} else {
		place = evaluate(ops, nr, addr);
	}
	if (place.is_indirect || place.offset != (__s16)place.offset)
		place.origin = UNKNOWN;
	return place;
}

struct unwind_rule arch__unwind_rule(Dwarf_Frame *row, u64 addr)
{
	const s64 word = sizeof(u64);
	const struct place ip = find_saved(row, DWARF_RETURN_ADDRESS, addr),
			   bp = find_saved(row, DWARF_RBP, addr);
	struct unwind_rule rule;
	struct place base;
	Dwarf_Op *ops;
	size_t nr;

	if (ip.origin == UNDEFINED)
		return (struct unwind_rule){ .flags = RULE_LAST };
	if (dwarf_frame_cfa(row, &ops, &nr))
		return NO_UNWIND_RULE;
	base = evaluate(ops, nr, addr);
	if ((base.origin != FROM_SP && base.origin != FROM_BP) || base.offset != (s32)base.offset)
		return NO_UNWIND_RULE;
	rule = (struct unwind_rule){ base.offset, bp.offset, base.is_indirect ? RULE_INDIRECT : 0 };
	if (base.origin == FROM_BP)
		rule.flags |= RULE_FROM_BP;

	if (ip.origin == NEARBY_CODE && !base.is_indirect &&
	    (bp.origin == UNCHANGED || bp.origin == UNDEFINED))
		return (struct unwind_rule){ base.offset, ip.offset, rule.flags | RULE_JUMPS_BACK };
	if (base.is_indirect && ip.origin == base.origin && ip.offset == base.offset + word)
		rule.flags |= RULE_SIGNAL;
	else if (ip.origin != FROM_BASE || ip.offset != -word)
		return NO_UNWIND_RULE;

	if (bp.origin == (base.is_indirect ? base.origin : FROM_BASE))
		rule.flags |= RULE_SAVES_BP;
	/* At a realigned function's return, gcc still lists the rbp that has been popped. */
	else if (bp.origin != UNCHANGED && bp.origin != UNDEFINED &&
		 (bp.origin != FROM_BP || base.origin != FROM_SP))
		return NO_UNWIND_RULE;
	return rule;
}

struct kept_value arch__find_saved(Dwarf_Frame *row, u64 addr, unsigned int index)
{
	static const int numbers[] = { DWARF_RBX,     DWARF_RBP,     DWARF_R12,
				       DWARF_R12 + 1, DWARF_R12 + 2, DWARF_R12 + 3 };
	struct place place = find_saved(row, numbers[index], addr);

	if (place.origin == UNCHANGED || place.origin == UNDEFINED)
		return (struct kept_value){ .where = KEPT_IN_REGISTER, .at = index };
	if (place.origin == FROM_BASE)
		return (struct kept_value){ .where = KEPT_IN_FRAME, .at = place.offset };
	return (struct kept_value){};
}

struct unwind_rule arch__entry_rule(void)
{
	return (struct unwind_rule){ .base_offset = sizeof(u64) };
}

struct unwind_rule arch__sized_frame_rule(u32 bytes)
{
	return (struct unwind_rule){ bytes, -2 * (int)sizeof(u64), RULE_SAVES_BP };
}

struct unwind_rule arch__frame_pointer_rule(void)
{
	struct unwind_rule rule = arch__sized_frame_rule(2 * sizeof(u64));

	rule.flags |= RULE_FROM_BP;
	return rule;
}

void arch__unwind_step(struct user_registers *regs, struct unwind_rule rule,
		       u64 (*read)(u64 addr, void *context), void *context)
{
	u64 from = rule.flags & RULE_FROM_BP ? regs->bp : regs->sp, base = from + rule.base_offset;

	if (rule.flags & RULE_SAVES_BP)
		regs->bp =
			read((rule.flags & RULE_INDIRECT ? from : base) + rule.bp_offset, context);
	regs->sp = rule.flags & RULE_INDIRECT ? read(base, context) : base;
	if (rule.flags & RULE_SIGNAL) {
		/* That instruction has not run yet. */
		regs->ip = read(base + sizeof(u64), context);
		regs->ip += !!regs->ip;
	} else if (rule.flags & RULE_JUMPS_BACK) {
		regs->ip += rule.bp_offset;
	} else if (rule.flags & RULE_RETURNS_BY_BP) {
		regs->ip = read(from + rule.bp_offset + sizeof(u64), context);
	} else {
		regs->ip = read(regs->sp - sizeof(u64), context);
	}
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
