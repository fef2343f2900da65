// SPDX-License-Identifier: GPL-2.0
#include "arch/arch.h"

#ifdef __aarch64__

#include "arch/arm64_machine.h"
#include "base/text.h"

#include <string.h>

#define WIDEST_STORE 64

static const struct value anything = { .origin = ANYTHING };

static int reg_named(unsigned int name)
{
	if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
		return name - ARM64_REG_X0;
	if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
		return name - ARM64_REG_W0;
	if (name == ARM64_REG_X29 || name == ARM64_REG_X30)
		return name == ARM64_REG_X29 ? FP : LR;
	return name == ARM64_REG_SP || name == ARM64_REG_WSP ? SP : -1;
}

int machine__reg(const cs_arm64_op *op)
{
	return op->type == ARM64_OP_REG ? reg_named(op->reg) : -1;
}

static bool is_whole(const cs_arm64_op *op)
{
	return machine__reg(op) >= 0 && op->reg != ARM64_REG_WSP &&
	       (op->reg < ARM64_REG_W0 || op->reg > ARM64_REG_W30);
}

static struct value add(struct value value, u64 amount)
{
	if (value.origin == ANYTHING || value.origin == STORED)
		return (struct value){ .origin = MEMBER, .plus = amount };
	value.plus += amount;
	return value;
}

static struct value get(const struct machine *m, const cs_arm64_op *op)
{
	struct value value = anything;

	if (op->type == ARM64_OP_IMM)
		value = (struct value){ .origin = CONSTANT, .plus = op->imm };
	else if (op->type == ARM64_OP_REG && (op->reg == ARM64_REG_XZR || op->reg == ARM64_REG_WZR))
		value.origin = CONSTANT;
	else if (machine__reg(op) >= 0)
		value = m->regs[machine__reg(op)];
	if (value.origin != CONSTANT)
		return is_whole(op) && !op->shift.type && !op->ext ? value : anything;
	if (op->shift.type && op->shift.type != ARM64_SFT_LSL)
		return anything;
	value.plus = (u64)value.plus << (op->shift.type ? op->shift.value : 0);
	return value;
}

static void set(struct machine *m, const cs_arm64_op *op, struct value value)
{
	if (machine__reg(op) >= 0)
		m->regs[machine__reg(op)] =
			is_whole(op) || value.origin == CONSTANT ? value : anything;
}

static const cs_arm64_op *memory_operand(const cs_insn *raw)
{
	const cs_arm64 *insn = &raw->detail->arm64;

	for (int i = 0; i < insn->op_count; i++) {
		if (insn->operands[i].type == ARM64_OP_MEM)
			return &insn->operands[i];
	}
	return NULL;
}

struct value machine__address(const struct machine *m, const cs_insn *raw)
{
	const cs_arm64_op *op = memory_operand(raw);

	if (!op || op->mem.index || reg_named(op->mem.base) < 0)
		return anything;
	return add(m->regs[reg_named(op->mem.base)], op->mem.disp);
}

static bool is_on_stack(struct value address)
{
	return address.origin == INITIAL && (address.reg == SP || address.reg == FP);
}

static struct value load(const struct machine *m, struct value address)
{
	if (!is_on_stack(address))
		return anything;
	for (const struct slot *slot = m->slots; slot < m->slots + MAX_SLOTS; slot++) {
		if (is_same(slot->address, address))
			return slot->value;
	}
	address.origin = STORED;
	return address;
}

static void overwrite(struct machine *m, struct value address, s64 size)
{
	for (struct slot *slot = m->slots; slot < m->slots + MAX_SLOTS; slot++) {
		if (is_on_stack(address) && slot->address.reg == address.reg &&
		    (u64)slot->address.plus - address.plus + WORD - 1 < (u64)size + WORD - 1)
			slot->value = anything;
	}
}

/* There is room only for what is asked about: an initial value, or the place of a frame's record.
 */
static void store(struct machine *m, struct value address, const cs_arm64_op *from)
{
	struct value value = get(m, from);

	overwrite(m, address, WORD);
	if (!is_on_stack(address) ||
	    (machine__reg(from) < FP && (value.origin != INITIAL || value.reg == SP)))
		return;
	for (struct slot *slot = m->slots; slot < m->slots + MAX_SLOTS; slot++) {
		if (!slot->address.origin || is_same(slot->address, address)) {
			*slot = (struct slot){ address, value };
			break;
		}
	}
}

static s64 bytes_in(const cs_arm64_op *op)
{
	if (op->reg >= ARM64_REG_Q0 && op->reg <= ARM64_REG_Q31)
		return 2 * WORD;
	if ((op->reg >= ARM64_REG_W0 && op->reg <= ARM64_REG_W30) || op->reg == ARM64_REG_WZR)
		return WORD / 2;
	return op->vas ? WIDEST_STORE : WORD;
}

static void access_memory(struct machine *m, const cs_insn *raw)
{
	const cs_arm64 *insn = &raw->detail->arm64;
	const cs_arm64_op *memory = memory_operand(raw),
			  *last = insn->operands + insn->op_count - 1;
	bool loads =
		raw->id == ARM64_INS_LDR || raw->id == ARM64_INS_LDUR || raw->id == ARM64_INS_LDP;
	bool stores =
		raw->id == ARM64_INS_STR || raw->id == ARM64_INS_STUR || raw->id == ARM64_INS_STP;
	bool only_writes = starts_with(raw->mnemonic, "st") && !strchr(raw->mnemonic, 'x');
	struct value address = machine__address(m, raw), after = address;
	int base = reg_named(memory->mem.base);

	if (last != memory)
		after = last->type == ARM64_OP_IMM ? add(address, last->imm) : anything;
	for (const cs_arm64_op *op = insn->operands; op < memory; op++) {
		if (stores && is_whole(op))
			store(m, address, op);
		else if (!starts_with(raw->mnemonic, "ldr") && !loads)
			overwrite(m, address, bytes_in(op));
		if (!only_writes)
			set(m, op, loads ? load(m, address) : anything);
		address = add(address, bytes_in(op));
	}
	if (base >= 0 && (insn->writeback || last != memory))
		m->regs[base] = after;
}

/* What an instruction leaves in its first operand. */
static struct value result_of(const struct machine *m, const cs_insn *raw)
{
	const cs_arm64_op *ops = raw->detail->arm64.operands;
	struct value first = get(m, &ops[1]);
	struct value second = raw->detail->arm64.op_count > 2 ? get(m, &ops[2]) : anything;

	switch (raw->id) {
	case ARM64_INS_ADR:
	case ARM64_INS_ADRP:
		return (struct value){ .origin = STATIC, .plus = ops[1].imm };
	case ARM64_INS_MOV:
	case ARM64_INS_MOVZ:
		return first;
	case ARM64_INS_ORR:
		return first.origin == CONSTANT && !first.plus ? second : anything;
	case ARM64_INS_ADD:
		return second.origin == CONSTANT ? add(first, second.plus) : anything;
	case ARM64_INS_SUB:
		return second.origin == CONSTANT ? add(first, -(u64)second.plus) : anything;
	default:
		return anything;
	}
}

static struct exits jump(const cs_insn *raw)
{
	const cs_arm64 *insn = &raw->detail->arm64;
	bool has_condition = insn->cc != ARM64_CC_INVALID && insn->cc != ARM64_CC_AL;

	return (struct exits){ .target = insn->operands[insn->op_count - 1].imm,
			       .goes_on = raw->id != ARM64_INS_B || has_condition };
}

struct exits machine__execute(void *machine, const cs_insn *raw)
{
	const cs_arm64 *insn = &raw->detail->arm64;
	struct machine *m = machine;

	switch (raw->id) {
	case ARM64_INS_B:
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		return jump(raw);
	case ARM64_INS_BL:
	case ARM64_INS_BLR:
		memset(m->regs, 0, FIRST_SAVED * sizeof(*m->regs));
		m->regs[LR] = anything;
		return (struct exits){ .goes_on = true, .is_call = true };
	case ARM64_INS_SVC:
		m->regs[0] = anything;
		break;
	case ARM64_INS_CMP:
	case ARM64_INS_CMN:
	case ARM64_INS_CCMP:
	case ARM64_INS_CCMN:
	case ARM64_INS_TST:
		break;
	default:
		/* Each of these has forms that authenticate a pointer. */
		if (starts_with(raw->mnemonic, "br") || starts_with(raw->mnemonic, "ret") ||
		    starts_with(raw->mnemonic, "udf"))
			return (struct exits){};
		if (memory_operand(raw))
			access_memory(m, raw);
		else if (insn->op_count)
			set(m, insn->operands, insn->op_count > 1 ? result_of(m, raw) : anything);
	}
	return (struct exits){ .goes_on = true };
}

static bool keep_if_same(struct value *known, struct value other)
{
	if (!known->origin || is_same(*known, other))
		return false;
	*known = anything;
	return true;
}

bool machine__keep_common(void *known, const void *other)
{
	const struct machine *theirs = other;
	struct machine *m = known;
	bool has_lost = false;

	for (int reg = 0; reg < NR_REGS; reg++)
		has_lost |= keep_if_same(&m->regs[reg], theirs->regs[reg]);
	for (struct slot *slot = m->slots; slot < m->slots + MAX_SLOTS; slot++)
		has_lost |= keep_if_same(&slot->value, load(theirs, slot->address));
	return has_lost;
}

#endif
