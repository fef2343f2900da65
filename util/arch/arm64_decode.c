// SPDX-License-Identifier: GPL-2.0
/*
 * The instructions of arm64 that we look for, and where a function keeps an argument.
 *
 * Each is told by what the registers hold: see arm64_machine.h. Code that follows a return or a
 * jump begins with what they held at the first branch to it.
 */
#include "arch/arch.h"

#ifdef __aarch64__

#include "arch/arm64_machine.h"
#include "base/map.h"

#include <string.h>

#define CALL_MASK 0xfc000000U
#define CALL_OPCODE 0x94000000U
#define CALL_OPCODE_BITS 6
#define TARGET_REGISTER_MASK 31
/* What glibc adds to a condition variable's count of waiters. */
#define ONE_WAITER 8
#define NR_ARGUMENTS 8

/* Of the latest pass through some code. One that another has interrupted knows nothing more. */
static struct {
	struct code rest;
	struct machine machine;
	struct map branches; /* the machine at each target ahead */
} sweep;

static bool holds(const struct machine *m, int reg, s64 constant)
{
	return m->regs[reg].origin == CONSTANT && m->regs[reg].plus == constant;
}

static void recognise(struct insn *insn, enum insn_kind kind, u64 operand)
{
	insn->kind = kind;
	insn->operand = operand;
}

/*
 * An atomic operation is a call of a helper, which picks the instructions for this CPU. It has no
 * name in a stripped file, so its arguments must tell.
 */
static void classify_call(const struct machine *m, const cs_insn *raw, struct insn *insn)
{
	if (holds(m, 0, 0) && holds(m, 1, 1) && m->regs[2].origin == STATIC)
		recognise(insn, INSN_LOCK_VARIABLE, m->regs[2].plus);
	else if (holds(m, 0, ONE_WAITER) && m->regs[1].origin == MEMBER)
		recognise(insn, INSN_ADD_TO_MEMBER, m->regs[1].plus);
	else
		recognise(insn, INSN_CALL, raw->detail->arm64.operands[0].imm);
}

/* Before the instruction has run. */
static void classify(const struct machine *m, const cs_insn *raw, struct insn *insn)
{
	const cs_arm64_op *ops = raw->detail->arm64.operands;
	struct value address = machine__address(m, raw);
	bool is_narrow = ops[0].reg >= ARM64_REG_W0 && ops[0].reg <= ARM64_REG_W30;

	if (raw->id == ARM64_INS_BL)
		classify_call(m, raw, insn);
	else if (raw->id == ARM64_INS_BLR)
		insn->kind = INSN_CALL_POINTER;
	else if (raw->id == ARM64_INS_CMP && ops[0].reg == ARM64_REG_W1 &&
		 ops[1].type == ARM64_OP_IMM)
		recognise(insn, INSN_COMPARE_ARG2, (u16)ops[1].imm);
	if (address.origin != STATIC)
		return;
	if (raw->id == ARM64_INS_LDAXR || !strncmp(raw->mnemonic, "cas", 3))
		recognise(insn, INSN_LOCK_VARIABLE, address.plus);
	else if (raw->id == ARM64_INS_LDP && !is_narrow)
		recognise(insn, INSN_LOAD_POINTERS, address.plus);
	else if (raw->id == ARM64_INS_LDR && machine__reg(&ops[0]) >= 0)
		recognise(insn, is_narrow ? INSN_COMPARE_VARIABLE : INSN_LOAD_POINTER,
			  address.plus);
}

static void pass(const cs_insn *raw, struct code rest, struct insn *insn)
{
	struct machine *m = &sweep.machine;
	int to = machine__reg(&raw->detail->arm64.operands[0]);
	struct exits exits;

	classify(m, raw, insn);
	exits = machine__execute(m, raw);
	insn->ends_block = !exits.goes_on;
	if (exits.target)
		recognise(insn, INSN_JUMP, exits.target);
	else if ((raw->id == ARM64_INS_ADD || raw->id == ARM64_INS_ADR) && to >= 0 &&
		 m->regs[to].origin == STATIC)
		recognise(insn, INSN_TAKE_ADDRESS, m->regs[to].plus);
	if (exits.target - rest.addr < rest.size &&
	    !map__find(&sweep.branches, &exits.target, sizeof(u64)))
		memcpy(map__add(&sweep.branches, &exits.target, sizeof(u64), sizeof(*m)), m,
		       sizeof(*m));
}

bool arch__decode(struct code *code, struct insn *insn)
{
	const struct machine *branched;
	const cs_insn *raw;

	if (!code->bytes || code->size < INSN_BYTES || !capstone__works())
		return false;
	if (code->bytes != sweep.rest.bytes || code->size != sweep.rest.size) {
		map__clear(&sweep.branches);
		sweep.machine = (struct machine){};
	}
	*insn = (struct insn){ .addr = code->addr, .size = INSN_BYTES };
	raw = capstone__decode(*code);
	sweep.rest = (struct code){ code->bytes + INSN_BYTES, code->addr + INSN_BYTES,
				    code->size - INSN_BYTES };
	if (raw)
		pass(raw, sweep.rest, insn);
	else /* It is newer than the library. Nearly all have their result in the same field. */
		sweep.machine.regs[code->bytes[0] & TARGET_REGISTER_MASK] = (struct value){};
	*code = sweep.rest;
	if (insn->ends_block) {
		branched = map__find(&sweep.branches, &code->addr, sizeof(u64));
		sweep.machine = branched ? *branched : (struct machine){};
	}
	return true;
}

/* Its one user also takes thread-local variables to lie below the thread, which is not so here. */
u64 arch__first_member(struct code accessor __maybe_unused)
{
	return 0;
}

u64 arch__call_size(void)
{
	return INSN_BYTES;
}

u64 arch__call_target(struct code code)
{
	u32 word;

	if (!code.bytes || code.size != INSN_BYTES)
		return 0;
	memcpy(&word, code.bytes, sizeof(word));
	if ((word & CALL_MASK) != CALL_OPCODE)
		return 0;
	return code.addr + (s64)((s32)(word << CALL_OPCODE_BITS) >> CALL_OPCODE_BITS) * INSN_BYTES;
}

static bool is_argument(struct value value, unsigned int index)
{
	return value.origin == INITIAL && value.reg == index && value.plus == (s32)value.plus;
}

/* A register is best, since no callee can change it by way of a pointer. */
struct kept_value arch__find_argument(struct code function, struct code cold, u64 return_address,
				      unsigned int index)
{
	static const struct flow_ops ops = { sizeof(struct machine), machine__execute,
					     machine__keep_common };
	struct machine m = { .regs[SP] = initial(SP) };

	if (index >= NR_ARGUMENTS)
		return (struct kept_value){};
	m.regs[index] = initial(index);
	flow__follow(&ops, function, cold, return_address, &m);
	for (int reg = FIRST_SAVED; reg < FP; reg++) {
		if (is_argument(m.regs[reg], index))
			return (struct kept_value){ KEPT_IN_REGISTER, reg - FIRST_SAVED,
						    m.regs[reg].plus };
	}
	for (const struct slot *slot = m.slots; slot < m.slots + MAX_SLOTS; slot++) {
		bool is_below_stack =
			m.regs[SP].origin == INITIAL && slot->address.plus < m.regs[SP].plus;

		if (is_argument(slot->value, index) && !is_below_stack)
			return (struct kept_value){ KEPT_IN_FRAME, slot->address.plus,
						    slot->value.plus };
	}
	return (struct kept_value){};
}

#endif
