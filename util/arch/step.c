// SPDX-License-Identifier: GPL-2.0
/* What an unwind rule means, on any machine. step_out() in unwind.bpf.h does the same. */
#include "arch/arch.h"

#define WORD ((int)sizeof(u64))

struct unwind_rule arch__sized_frame_rule(u32 bytes)
{
	return (struct unwind_rule){ bytes, -2 * WORD, RULE_SAVES_BP };
}

struct unwind_rule arch__frame_pointer_rule(void)
{
	struct unwind_rule rule = arch__sized_frame_rule(2 * WORD);

	rule.flags |= RULE_FROM_BP;
	return rule;
}

void arch__unwind_step(struct user_registers *regs, struct unwind_rule rule,
		       u64 (*read)(u64 addr, void *context), void *context)
{
	u64 from = rule.flags & RULE_FROM_BP ? regs->bp : regs->sp, base = from + rule.base_offset;
	u64 saved = (rule.flags & (RULE_INDIRECT | RULE_SAVES_LOW) ? from : base) + rule.bp_offset;
	u64 link = regs->link;

	regs->link = 0;
	if (rule.flags & RULE_SAVES_BP)
		regs->bp = read(saved, context);
	regs->sp = rule.flags & RULE_INDIRECT ? read(base, context) : base;
	if (rule.flags & RULE_SIGNAL) {
		/* That instruction has not run yet. */
		regs->ip = read(base + WORD, context);
		regs->ip += !!regs->ip;
		regs->link = read(base - WORD, context);
	} else if (rule.flags & RULE_JUMPS_BACK) {
		regs->ip += rule.bp_offset;
	} else if (rule.flags & RULE_RETURNS_BY_LINK) {
		regs->ip = link;
	} else {
		regs->ip = read(rule.flags & RULE_RETURNS_BY_BP ? saved + WORD : regs->sp - WORD,
				context);
	}
	regs->ip &= arch__code_mask();
}
