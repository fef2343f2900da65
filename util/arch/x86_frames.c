// SPDX-License-Identifier: GPL-2.0
/*
 * The unwind rule for code that has no unwind table, as musl's.
 *
 * A stripped file does not tell where a function begins, so its prologue cannot be found. But its
 * epilogue can: follow the jumps from the instruction to a return, and add up what is done to rsp
 * on the way. Compiled code has one frame size at each instruction, so any path will do.
 *
 *   here:  call  wait        rsp
 *          add   $16, %rsp   rsp + 16
 *          pop   %rbp        rsp + 24      so rbp is saved at rsp + 16,
 *          ret                             and the frame's base is rsp + 32
 *
 * Only a call can mislead: if it never returns, what follows is another function. So paths with
 * fewer calls come first, and the stack must be aligned at each call as the ABI says, which it is
 * not for a path that has run into a function's start. What is not understood ends a path.
 */
#include "arch/arch.h"

#ifdef __x86_64__

#include "arch/capstone.h"
#include "base/map.h"
#include "base/vec.h"

#define MAX_INSNS 4096
#define WORD 8
#define CALL_ALIGNMENT 16

/* A signal's handler returns to this call. The stack then has the interrupted code's registers. */
#define SIGRETURN 15
#define SIGNAL_SP_OFFSET 160
#define SIGNAL_BP_OFFSET 120

enum origin {
	LOST,
	FROM_SP,
	FROM_BP,
};

/* In terms of the registers at the first instruction. */
struct value {
	enum origin origin;
	s64 offset;
};

struct path {
	u64 ip;
	struct value sp, bp;
	struct value bp_from;	/* where rbp was loaded from, if that is all that is known of it */
	struct value pushed_bp; /* where this path has put the first instruction's rbp */
	struct value at_call;	/* rsp at its latest call */
	bool picks_sigreturn;	/* by the instruction before */
};

enum step {
	GOES_ON,
	BRANCHES,
	CALLS,
	RETURNS,
	RESUMES,
	ENDS,
};

typedef VEC(struct path) path_vec;

static const struct value first_bp = { FROM_BP, 0 };

static bool is_same(struct value a, struct value b)
{
	return a.origin != LOST && a.origin == b.origin && a.offset == b.offset;
}

static struct value plus(struct value value, s64 offset)
{
	return (struct value){ value.origin, value.offset + offset };
}

static bool is_register(const cs_x86_op *op, x86_reg reg)
{
	return op->type == X86_OP_REG && op->reg == reg;
}

static struct value value_of(const struct path *path, x86_reg reg)
{
	if (reg == X86_REG_RSP)
		return path->sp;
	return reg == X86_REG_RBP ? path->bp : (struct value){};
}

/* What an instruction leaves in its first operand, a register. */
static struct value result_of(const struct path *path, const cs_insn *raw)
{
	const cs_x86_op *to = &raw->detail->x86.operands[0], *from = to + 1;

	if (raw->detail->x86.op_count != 2 || to->size != WORD)
		return (struct value){};
	if (raw->id == X86_INS_ADD && from->type == X86_OP_IMM)
		return plus(value_of(path, to->reg), from->imm);
	if (raw->id == X86_INS_SUB && from->type == X86_OP_IMM)
		return plus(value_of(path, to->reg), -from->imm);
	if (raw->id == X86_INS_MOV && from->type == X86_OP_REG)
		return value_of(path, from->reg);
	if (raw->id == X86_INS_LEA && from->mem.index == X86_REG_INVALID)
		return plus(value_of(path, from->mem.base), from->mem.disp);
	return (struct value){};
}

static void pop_bp(struct path *path)
{
	bool is_own = is_same(path->sp, path->pushed_bp);

	path->bp = is_own ? first_bp : (struct value){};
	path->bp_from = is_own ? (struct value){} : path->sp;
	path->sp.offset += WORD;
}

static void write_register(struct path *path, const cs_insn *raw)
{
	const cs_x86_op *to = &raw->detail->x86.operands[0];

	if (!raw->detail->x86.op_count || to->type != X86_OP_REG || raw->id == X86_INS_CMP ||
	    raw->id == X86_INS_TEST)
		return;
	if (to->reg == X86_REG_RSP || to->reg == X86_REG_ESP) {
		path->sp = result_of(path, raw);
	} else if (to->reg == X86_REG_RBP || to->reg == X86_REG_EBP || to->reg == X86_REG_BP ||
		   to->reg == X86_REG_BPL) {
		path->bp = result_of(path, raw);
		path->bp_from = (struct value){};
	}
}

static bool is_aligned_like(struct value a, struct value b)
{
	return a.origin == LOST || a.origin != b.origin ||
	       !((a.offset - b.offset) % CALL_ALIGNMENT);
}

/* Moves @path past one instruction. A branch's other way is *@target. */
static enum step take_step(struct path *path, const cs_insn *raw, u64 *target)
{
	const cs_x86_op *first = &raw->detail->x86.operands[0];

	if (raw->id == X86_INS_SYSCALL && path->picks_sigreturn)
		return RESUMES;
	path->picks_sigreturn =
		raw->id == X86_INS_MOV && first[1].type == X86_OP_IMM &&
		first[1].imm == SIGRETURN &&
		(is_register(first, X86_REG_RAX) || is_register(first, X86_REG_EAX));
	path->ip += raw->size;
	switch (raw->id) {
	case X86_INS_RET:
		return RETURNS;
	case X86_INS_HLT:
	case X86_INS_UD2:
	case X86_INS_INT3:
		return ENDS;
	case X86_INS_CALL:
		if (!is_aligned_like(path->at_call, path->sp))
			return ENDS;
		path->at_call = path->sp;
		return CALLS;
	case X86_INS_PUSH:
		path->sp.offset -= WORD;
		if (is_register(first, X86_REG_RBP) && is_same(path->bp, first_bp))
			path->pushed_bp = path->sp;
		return GOES_ON;
	case X86_INS_LEAVE:
		path->sp = path->bp;
		pop_bp(path);
		return GOES_ON;
	case X86_INS_POP:
		if (is_register(first, X86_REG_RBP))
			pop_bp(path);
		else
			path->sp.offset += WORD;
		return GOES_ON;
	}
	if (!capstone__is_jump(raw)) {
		write_register(path, raw);
		return GOES_ON;
	}
	if (first->type != X86_OP_IMM)
		return ENDS;
	*target = first->imm;
	if (raw->id != X86_INS_JMP)
		return BRANCHES;
	path->ip = *target;
	return GOES_ON;
}

/* Of a path that has come to a return. */
static bool find_rule(const struct path *path, struct unwind_rule *rule)
{
	struct value base = plus(path->sp, WORD);
	s64 bp_offset = path->bp_from.offset - base.offset;

	if (base.origin == LOST || base.offset < WORD || base.offset != (s32)base.offset ||
	    !is_aligned_like(path->at_call, base))
		return false;
	*rule = (struct unwind_rule){ .base_offset = base.offset,
				      .flags = base.origin == FROM_BP ? RULE_FROM_BP : 0 };
	if (is_same(path->bp, first_bp))
		return true;
	rule->bp_offset = bp_offset;
	rule->flags |= RULE_SAVES_BP;
	return path->bp_from.origin == base.origin && rule->bp_offset == bp_offset;
}

struct search {
	struct code text;
	struct map seen;
	path_vec now, after_call;
};

static bool follow(struct search *search, struct path path, struct unwind_rule *rule)
{
	while (map__size(&search->seen) < MAX_INSNS &&
	       !map__find(&search->seen, &path.ip, sizeof(path.ip))) {
		const struct code *text = &search->text;
		u64 into = path.ip - text->addr, target = 0;
		const cs_insn *raw = NULL;

		map__add(&search->seen, &path.ip, sizeof(path.ip), 0);
		if (into < text->size)
			raw = capstone__decode(
				(struct code){ text->bytes + into, path.ip, text->size - into });
		switch (raw ? take_step(&path, raw, &target) : ENDS) {
		case GOES_ON:
			break;
		case BRANCHES:
			vec__push(&search->now, path);
			search->now.at[search->now.nr - 1].ip = target;
			break;
		case CALLS:
			vec__push(&search->after_call, path);
			return false;
		case RETURNS:
			return find_rule(&path, rule);
		case RESUMES:
			*rule = (struct unwind_rule){ SIGNAL_SP_OFFSET, SIGNAL_BP_OFFSET,
						      RULE_INDIRECT | RULE_SIGNAL | RULE_SAVES_BP };
			return is_same(path.sp, (struct value){ FROM_SP, 0 }) &&
			       path.at_call.origin == LOST;
		case ENDS:
			return false;
		}
	}
	return false;
}

struct unwind_rule arch__infer_rule(struct code text, u64 addr)
{
	struct search search = { .text = text };
	struct unwind_rule rule;
	bool is_found = false;

	if (text.bytes)
		vec__push(&search.now, (struct path){ addr, .sp = { FROM_SP, 0 }, .bp = first_bp });
	while (!is_found && search.now.nr) {
		is_found = follow(&search, search.now.at[--search.now.nr], &rule);
		if (!search.now.nr) {
			path_vec empty = search.now;

			search.now = search.after_call;
			search.after_call = empty;
		}
	}
	vec__free(&search.now);
	vec__free(&search.after_call);
	map__clear(&search.seen);
	return is_found ? rule : NO_UNWIND_RULE;
}

#endif
