// SPDX-License-Identifier: GPL-2.0
#include "arch/places.h"

#include <dwarf.h>

static struct place from_register(u64 reg, s64 offset, u64 addr)
{
	if (reg == DWARF_IP)
		return (struct place){ .origin = FROM_ZERO, .offset = addr + offset };
	if (reg != DWARF_SP && reg != DWARF_BP)
		return (struct place){ .origin = UNKNOWN };
	return (struct place){ .origin = reg == DWARF_SP ? FROM_SP : FROM_BP, .offset = offset };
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

struct place place__of_register(Dwarf_Frame *row, int reg, u64 addr)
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
	if (place.is_indirect || place.offset != (s32)place.offset)
		place.origin = UNKNOWN;
	return place;
}

struct place place__of_base(Dwarf_Frame *row, u64 addr)
{
	Dwarf_Op *ops;
	size_t nr;

	if (dwarf_frame_cfa(row, &ops, &nr))
		return (struct place){ .origin = UNKNOWN };
	return evaluate(ops, nr, addr);
}

struct kept_value place__kept(struct place place, unsigned int index)
{
	if (place.origin == UNCHANGED || place.origin == UNDEFINED)
		return (struct kept_value){ .where = KEPT_IN_REGISTER, .at = index };
	if (place.origin == FROM_BASE)
		return (struct kept_value){ .where = KEPT_IN_FRAME, .at = place.offset };
	return (struct kept_value){};
}
