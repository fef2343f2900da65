// SPDX-License-Identifier: GPL-2.0
/*
 * The unwind rule for code that has no unwind table: musl's, the vDSO's, and a JIT's.
 *
 * Follow the jumps from the instruction to a return, and see what sp, fp and the link register
 * then hold, in terms of the registers here. Any path will do.
 *
 *   here:  bl   wait
 *          ldp  x29, x30, [sp], #32    the base is sp + 32, and the record is at sp
 *          ret
 *
 * A call that never returns leads into another function. But a call overwrites the link register,
 * and that function does not find the old value, so such a path gives no answer.
 */
#include "arch/arch.h"

#ifdef __aarch64__

#include "arch/arm64_machine.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"

#include <string.h>

#define MAX_INSNS 4096

/* A signal's handler returns to "mov x8, #139; svc #0". The stack then has the old registers. */
static const u32 sigreturn[] = { 0xd2801168, 0xd4000001 };
#define SIGNAL_SP_OFFSET 560
#define SIGNAL_FP_OFFSET 544

struct path {
	u64 ip;
	struct machine machine;
};

struct search {
	struct code text;
	struct map seen;
	VEC(struct path) paths;
};

static struct unwind_rule rule_at_return(const struct machine *m)
{
	struct value base = m->regs[SP], link = m->regs[LR], fp = m->regs[FP];
	bool keeps_fp = is_same(fp, initial(FP));

	if (base.origin != INITIAL || (base.reg != SP && base.reg != FP) || base.plus < 0)
		return NO_UNWIND_RULE;
	if (is_same(link, initial(LR)))
		return keeps_fp ? arm64__rule(base.reg, base.plus, 0, false) : NO_UNWIND_RULE;
	if (link.origin != STORED || link.reg != base.reg || link.plus < 0 ||
	    link.plus >= base.plus ||
	    (!keeps_fp && !is_same(fp, (struct value){ STORED, link.reg, link.plus - WORD })))
		return NO_UNWIND_RULE;
	return arm64__rule(base.reg, base.plus, link.plus - base.plus, !keeps_fp);
}

static struct unwind_rule follow(struct search *search, struct path path)
{
	const struct code *text = &search->text;

	while (map__size(&search->seen) < MAX_INSNS && path.ip - text->addr < text->size &&
	       !map__find(&search->seen, &path.ip, sizeof(path.ip))) {
		u64 into = path.ip - text->addr;
		const cs_insn *raw = capstone__decode(
			(struct code){ text->bytes + into, path.ip, text->size - into });
		struct exits exits;

		map__add(&search->seen, &path.ip, sizeof(path.ip), 0);
		if (!raw)
			break;
		if (starts_with(raw->mnemonic, "ret") && !raw->detail->arm64.op_count)
			return rule_at_return(&path.machine);
		exits = machine__execute(&path.machine, raw);
		if (exits.target)
			vec__push(&search->paths, (struct path){ exits.target, path.machine });
		if (!exits.goes_on)
			break;
		path.ip += INSN_BYTES;
	}
	return NO_UNWIND_RULE;
}

/* At either instruction, or just before: a return address is looked up less one. */
static bool is_at_sigreturn(struct code text, u64 addr)
{
	for (u64 into = addr - text.addr - INSN_BYTES, i = 0; i < 3; i++, into += INSN_BYTES) {
		if (into < text.size && text.size - into >= sizeof(sigreturn) &&
		    !memcmp(text.bytes + into, sigreturn, sizeof(sigreturn)))
			return true;
	}
	return false;
}

struct unwind_rule arch__infer_rule(struct code text, u64 addr)
{
	const struct path first = { addr,
				    { .regs = { [FP] = initial(FP), initial(LR), initial(SP) } } };
	struct unwind_rule rule = NO_UNWIND_RULE;
	struct search search = { .text = text };

	if (!text.bytes)
		return rule;
	if (is_at_sigreturn(text, addr))
		return (struct unwind_rule){ SIGNAL_SP_OFFSET, SIGNAL_FP_OFFSET,
					     RULE_INDIRECT | RULE_SIGNAL | RULE_SAVES_BP };
	vec__push(&search.paths, first);
	while ((rule.flags & RULE_CUT) && search.paths.nr)
		rule = follow(&search, search.paths.at[--search.paths.nr]);
	vec__free(&search.paths);
	map__clear(&search.seen);
	return rule;
}

struct unwind_rule arch__rule_without_table(struct code text, u64 addr)
{
	return arch__infer_rule(text, addr - addr % INSN_BYTES);
}

#endif
