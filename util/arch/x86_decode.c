// SPDX-License-Identifier: GPL-2.0
/* The instructions of x86-64 that we look for. */
#include "arch/arch.h"

#ifdef __x86_64__

#include "arch/capstone.h"

#include <string.h>

#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

/* lock addl $0,(%rsp) and lock orq $0,(%rsp) */
static bool is_barrier(const cs_insn *raw)
{
	const cs_x86 *x86 = &raw->detail->x86;
	const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];

	return (raw->id == X86_INS_ADD || raw->id == X86_INS_OR) &&
	       x86->prefix[0] == X86_PREFIX_LOCK && to->type == X86_OP_MEM &&
	       to->mem.base == X86_REG_RSP && from->type == X86_OP_IMM && !from->imm;
}

static bool is_static_data(const cs_x86_op *op)
{
	return op->type == X86_OP_MEM && op->mem.base == X86_REG_RIP;
}

/* Of an instruction between a register and the static data @data. */
static enum insn_kind kind_of_access(const cs_insn *raw, const cs_x86_op *data)
{
	const cs_x86_op *first = &raw->detail->x86.operands[0];
	bool yields_pointer = first != data && first->size == sizeof(u64);

	if (raw->id == X86_INS_CMP)
		return INSN_COMPARE_VARIABLE;
	if (raw->id == X86_INS_CMPXCHG)
		return INSN_LOCK_VARIABLE;
	if (raw->id == X86_INS_LEA && yields_pointer)
		return INSN_TAKE_ADDRESS;
	if (raw->id == X86_INS_MOV && yields_pointer)
		return INSN_LOAD_POINTER;
	return INSN_OTHER;
}

static void classify(const cs_insn *raw, struct insn *insn)
{
	const cs_x86 *x86 = &raw->detail->x86;
	const cs_x86_op *first = &x86->operands[0], *second = &x86->operands[1];
	const cs_x86_op *data = NULL;

	insn->ends_block = raw->id == X86_INS_RET || raw->id == X86_INS_JMP;
	if (x86->op_count == 1 && first->type == X86_OP_IMM) {
		insn->operand = first->imm;
		if (raw->id == X86_INS_CALL)
			insn->kind = INSN_CALL;
		else if (capstone__is_jump(raw))
			insn->kind = INSN_JUMP;
	} else if (raw->id == X86_INS_CALL) {
		insn->kind = INSN_CALL_POINTER;
		insn->operand =
			is_static_data(first) ? raw->address + raw->size + first->mem.disp : 0;
	} else if (raw->id == X86_INS_JMP && is_static_data(first)) {
		insn->kind = INSN_JUMP_BY_POINTER;
		insn->operand = raw->address + raw->size + first->mem.disp;
	}
	if (x86->op_count != 2)
		return;
	if (first->type == X86_OP_REG && is_static_data(second))
		data = second;
	else if (second->type == X86_OP_REG && is_static_data(first))
		data = first;

	if (data) {
		insn->kind = kind_of_access(raw, data);
		insn->operand = raw->address + raw->size + data->mem.disp;
	} else if (raw->id == X86_INS_XADD && first->type == X86_OP_MEM &&
		   first->size == sizeof(u32)) {
		insn->kind = INSN_ADD_TO_MEMBER;
		insn->operand = first->mem.disp;
	} else if (is_barrier(raw)) {
		insn->kind = INSN_BARRIER;
	} else if (raw->id == X86_INS_CMP && first->type == X86_OP_REG &&
		   first->reg == X86_REG_SI && second->type == X86_OP_IMM) {
		insn->kind = INSN_COMPARE_ARG2;
		insn->operand = (u16)second->imm;
	} else if ((raw->id == X86_INS_MOV || raw->id == X86_INS_CMP) &&
		   second->type == X86_OP_IMM) {
		insn->kind = INSN_USE_CONSTANT;
		insn->operand = second->imm;
	}
}

bool arch__decode(struct code *code, struct insn *insn)
{
	const cs_insn *raw;

	if (!code->bytes || !code->size || !capstone__works())
		return false;
	raw = capstone__decode(*code);
	/* What is newer than the library is passed a byte at a time, until decoding falls in step.
	 */
	*insn = (struct insn){ .addr = code->addr, .size = raw ? raw->size : 1 };
	if (raw)
		classify(raw, insn);
	code->bytes += insn->size;
	code->addr += insn->size;
	code->size -= insn->size;
	return true;
}

u64 arch__first_member(struct code accessor)
{
	const cs_insn *raw;

	while (accessor.bytes && capstone__works() && (raw = capstone__decode(accessor)) &&
	       raw->id != X86_INS_RET && raw->id != X86_INS_CALL) {
		const cs_x86_op *from = &raw->detail->x86.operands[1];

		if (raw->detail->x86.op_count == 2 && from->type == X86_OP_MEM &&
		    from->mem.base == X86_REG_RDI && from->mem.index == X86_REG_INVALID)
			return from->mem.disp;
		accessor = (struct code){ accessor.bytes + raw->size, accessor.addr + raw->size,
					  accessor.size - raw->size };
	}
	return 0;
}

u64 arch__call_size(void)
{
	return CALL_SIZE;
}

/* A return address tells only where an instruction ends, and no decoder can go backwards. */
u64 arch__call_target(struct code code)
{
	s32 displacement;

	if (!code.bytes || code.size != CALL_SIZE || code.bytes[0] != CALL_OPCODE)
		return 0;
	memcpy(&displacement, code.bytes + 1, sizeof(displacement));
	return code.addr + CALL_SIZE + displacement;
}

#endif
