// SPDX-License-Identifier: GPL-2.0
/*
 * The instructions of x86-64, decoded by Capstone.
 *
 * The library is loaded on first use. Relocating its tables takes over 3 MiB, and a trace of
 * kernel locks decodes nothing.
 */
#include "arch/arch.h"

#ifdef __x86_64__

#include "arch/x86_decode.h"
#include "base/msg.h"

#include <dlfcn.h>
#include <string.h>

#define QUOTE(text) #text
#define SONAME(major) "libcapstone.so." QUOTE(major)

#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

/* It lasts for good, and is for one thread. */
static struct {
	bool tried;
	csh handle;
	cs_insn *insn; /* NULL if the library cannot be used */
	__typeof__(cs_disasm_iter) *disasm_iter;
} capstone;

#define LOOK_UP(library, function) ((__typeof__(function) *)dlsym(library, #function))

static void load_capstone(void)
{
	void *library = dlopen(SONAME(CS_API_MAJOR), RTLD_NOW);

	capstone.tried = true;
	if (!library) {
		pr_warn("cannot decode machine code, so some locks go unnamed or untraced: %s.\n"
			"Install the Capstone library.",
			dlerror());
		return;
	}
	if (LOOK_UP(library, cs_open)(CS_ARCH_X86, CS_MODE_64, &capstone.handle)) {
		pr_warn("cannot decode machine code: this Capstone library is built without x86");
		return;
	}
	LOOK_UP(library, cs_option)(capstone.handle, CS_OPT_DETAIL, CS_OPT_ON);
	capstone.disasm_iter = LOOK_UP(library, cs_disasm_iter);
	capstone.insn = LOOK_UP(library, cs_malloc)(capstone.handle);
}

bool x86__is_jump(const cs_insn *raw)
{
	return memchr(raw->detail->groups, CS_GRP_JUMP, raw->detail->groups_count);
}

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
		else if (x86__is_jump(raw))
			insn->kind = INSN_JUMP;
	} else if (raw->id == X86_INS_CALL) {
		insn->kind = INSN_CALL_POINTER;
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
	}
}

const cs_insn *x86__decode(struct code code)
{
	uint64_t addr = code.addr;
	size_t size = code.size;

	if (!capstone.tried)
		load_capstone();
	if (capstone.insn &&
	    capstone.disasm_iter(capstone.handle, &code.bytes, &size, &addr, capstone.insn))
		return capstone.insn;
	return NULL;
}

bool arch__decode(struct code *code, struct insn *insn)
{
	const cs_insn *raw;

	if (!code->bytes || !code->size)
		return false;
	raw = x86__decode(*code);
	if (!capstone.insn)
		return false;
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
