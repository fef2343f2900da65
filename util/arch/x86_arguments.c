// SPDX-License-Identifier: GPL-2.0
/*
 * Where a function keeps one of its arguments while it calls another.
 *
 * The ABI says only where an argument arrives, and the debug information that says more is seldom
 * installed. But a function that needs the value after a call must keep it, in a register that
 * calls preserve or in its frame, and the instructions that put it there are few and plain:
 *
 *   push %rbx
 *   mov  %rdi,%rbx       rbx has the argument
 *   lea  0x28(%rdi),%r14 r14 has it, plus 0x28
 *   call wait            rdi no longer does
 *
 * So the function is followed (see flow.h), with what each register and stack slot is known to
 * hold. An instruction that is not one of those few makes all that it may write unknown.
 */
#include "arch/arch.h"

#ifdef __x86_64__

#include "arch/flow.h"

#include <string.h>

#define MAX_SLOTS 8
#define WORD 8

/* Those that a call keeps come first, in the order of FOR_EACH_SAVED(). */
enum reg {
	RBX,
	RBP,
	R12,
	R13,
	R14,
	R15,
	RSP,
	RAX,
	RCX,
	RDX,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	NR_REGS
};

/* clang-format off */
#define NUMBERED(n) [R##n] = { X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B }
#define LETTERED(l) [R##l##X] = { X86_REG_R##l##X, X86_REG_E##l##X, X86_REG_##l##X, X86_REG_##l##L, X86_REG_##l##H }
#define POINTER(p) [R##p] = { X86_REG_R##p, X86_REG_E##p, X86_REG_##p, X86_REG_##p##L }

/* The whole register, and then its parts. */
static const x86_reg names[NR_REGS][5] = {
	LETTERED(A), LETTERED(B), LETTERED(C), LETTERED(D),
	POINTER(SP), POINTER(BP), POINTER(SI), POINTER(DI),
	NUMBERED(8), NUMBERED(9), NUMBERED(10), NUMBERED(11),
	NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
};
/* clang-format on */

struct value {
	enum {
		ANYTHING,
		ARGUMENT,
		FRAME_BASE
	} origin;
	s32 plus;
};

struct state {
	struct value regs[NR_REGS];
	struct slot {
		s32 at; /* from the frame's base */
		struct value value;
	} slots[MAX_SLOTS];
};

static int reg_of(unsigned int name)
{
	for (int reg = 0; name && reg < NR_REGS; reg++) {
		for (size_t i = 0; i < ARRAY_SIZE(names[reg]); i++) {
			if (names[reg][i] == name)
				return reg;
		}
	}
	return -1;
}

static struct value add(struct value value, s64 amount)
{
	if (!value.origin || amount != (s32)amount ||
	    __builtin_add_overflow(value.plus, amount, &value.plus))
		return (struct value){};
	return value;
}

static bool is_same(struct value a, struct value b)
{
	return a.origin == b.origin && a.plus == b.plus;
}

static struct value in_register(const struct state *s, unsigned int name)
{
	int reg = reg_of(name);

	return reg >= 0 && names[reg][0] == name ? s->regs[reg] : (struct value){};
}

static struct value address_of(const struct state *s, const cs_x86_op *op)
{
	if (op->mem.index || op->mem.segment)
		return (struct value){};
	return add(in_register(s, op->mem.base), op->mem.disp);
}

static struct value load(const struct state *s, struct value address)
{
	for (int i = 0; address.origin == FRAME_BASE && i < MAX_SLOTS; i++) {
		if (s->slots[i].value.origin && s->slots[i].at == address.plus)
			return s->slots[i].value;
	}
	return (struct value){};
}

static void store(struct state *s, struct value address, s64 size, struct value value)
{
	if (address.origin != FRAME_BASE)
		return;
	for (struct slot *slot = s->slots; slot < s->slots + MAX_SLOTS; slot++) {
		if (slot->at < address.plus + size && address.plus < (s64)slot->at + WORD)
			*slot = (struct slot){};
		if (!slot->value.origin && value.origin == ARGUMENT && size == WORD) {
			*slot = (struct slot){ address.plus, value };
			value.origin = ANYTHING;
		}
	}
}

static struct value get(const struct state *s, const cs_x86_op *op)
{
	if (op->type == X86_OP_REG)
		return in_register(s, op->reg);
	if (op->type == X86_OP_MEM && op->size == WORD)
		return load(s, address_of(s, op));
	return (struct value){};
}

static void set(struct state *s, const cs_x86_op *op, struct value value)
{
	int reg = op->type == X86_OP_REG ? reg_of(op->reg) : -1;

	if (op->type == X86_OP_MEM)
		store(s, address_of(s, op), op->size, value);
	else if (reg >= 0)
		s->regs[reg] = op->size == WORD ? value : (struct value){};
}

/* The decoder's own record of which operands are written has gaps, so the first always counts. */
static void forget_written(struct state *s, const cs_insn *raw)
{
	const cs_detail *detail = raw->detail;

	for (int i = 0; i < detail->x86.op_count; i++) {
		if (!i || (detail->x86.operands[i].access & CS_AC_WRITE) ||
		    raw->id == X86_INS_XCHG || raw->id == X86_INS_XADD)
			set(s, &detail->x86.operands[i], (struct value){});
	}
	for (int i = 0; i < detail->regs_write_count; i++) {
		int reg = reg_of(detail->regs_write[i]);

		if (reg >= 0)
			s->regs[reg] = (struct value){};
	}
}

static void forget_scratch(struct state *s)
{
	memset(&s->regs[RAX], 0, (NR_REGS - RAX) * sizeof(*s->regs));
}

static struct exits exits_of(const cs_insn *raw)
{
	const cs_x86_op *target = &raw->detail->x86.operands[0];

	return (struct exits){
		.target = capstone__is_jump(raw) && target->type == X86_OP_IMM ? target->imm : 0,
		.goes_on = raw->id != X86_INS_JMP && raw->id != X86_INS_RET &&
			   raw->id != X86_INS_UD2 && raw->id != X86_INS_INT3 &&
			   raw->id != X86_INS_HLT,
		.is_call = raw->id == X86_INS_CALL,
	};
}

static struct exits execute(void *state, const cs_insn *raw)
{
	struct state *s = state;
	const cs_x86_op *to = &raw->detail->x86.operands[0], *from = to + 1;
	struct value value;

	switch (raw->id) {
	case X86_INS_MOV:
		set(s, to, get(s, from));
		break;
	case X86_INS_LEA:
		set(s, to, address_of(s, from));
		break;
	case X86_INS_ADD:
	case X86_INS_SUB:
		value = (struct value){};
		if (from->type == X86_OP_IMM && from->imm == (s32)from->imm)
			value = add(get(s, to), raw->id == X86_INS_ADD ? from->imm : -from->imm);
		set(s, to, value);
		break;
	case X86_INS_PUSH:
		value = get(s, to);
		s->regs[RSP] = add(s->regs[RSP], -WORD);
		store(s, s->regs[RSP], WORD, value);
		break;
	case X86_INS_POP:
		value = load(s, s->regs[RSP]);
		s->regs[RSP] = add(s->regs[RSP], WORD);
		set(s, to, value);
		break;
	case X86_INS_CALL:
	case X86_INS_SYSCALL:
		forget_scratch(s);
		break;
	case X86_INS_CMPXCHG:
		set(s, to, (struct value){});
		s->regs[RAX] = (struct value){};
		break;
	case X86_INS_CMP:
	case X86_INS_TEST:
	case X86_INS_BT:
	case X86_INS_NOP:
		break;
	default:
		if (!capstone__is_jump(raw))
			forget_written(s, raw);
	}
	return exits_of(raw);
}

static bool keep_common(void *ours, const void *theirs)
{
	const struct state *other = theirs;
	struct state *known = ours;
	bool has_lost = false;

	for (int reg = 0; reg < NR_REGS; reg++) {
		if (known->regs[reg].origin && !is_same(known->regs[reg], other->regs[reg])) {
			known->regs[reg] = (struct value){};
			has_lost = true;
		}
	}
	for (struct slot *slot = known->slots; slot < known->slots + MAX_SLOTS; slot++) {
		if (slot->value.origin &&
		    !is_same(slot->value, load(other, (struct value){ FRAME_BASE, slot->at }))) {
			*slot = (struct slot){};
			has_lost = true;
		}
	}
	return has_lost;
}

/* A register is best, since no callee can change it by way of a pointer. */
static struct kept_value choose(const struct state *s)
{
	for (int reg = 0; reg < RSP; reg++) {
		if (s->regs[reg].origin == ARGUMENT)
			return (struct kept_value){ KEPT_IN_REGISTER, reg, s->regs[reg].plus };
	}
	for (const struct slot *slot = s->slots; slot < s->slots + MAX_SLOTS; slot++) {
		bool is_below_stack =
			s->regs[RSP].origin == FRAME_BASE && slot->at < s->regs[RSP].plus;

		if (slot->value.origin && !is_below_stack)
			return (struct kept_value){ KEPT_IN_FRAME, slot->at, slot->value.plus };
	}
	return (struct kept_value){};
}

struct kept_value arch__find_argument(struct code function, struct code cold, u64 return_address,
				      unsigned int index)
{
	static const struct flow_ops ops = { sizeof(struct state), execute, keep_common };
	static const enum reg arrives_in[] = { RDI, RSI, RDX, RCX, R8, R9 };
	struct state state = { .regs[RSP] = { FRAME_BASE, -WORD } };

	if (index >= ARRAY_SIZE(arrives_in))
		return (struct kept_value){};
	state.regs[arrives_in[index]].origin = ARGUMENT;
	flow__follow(&ops, function, cold, return_address, &state);
	return choose(&state);
}

#endif
