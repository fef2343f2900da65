// SPDX-License-Identifier: GPL-2.0
/*
 * The stack frames of arm64. A call leaves the return address in the link register, x30. A function
 * that calls others stores that in a record, after the frame pointer. gcc puts the record at the
 * bottom of the frame, and clang at its top.
 *
 *   base       the calling frame
 *   ...
 *   record + 8 the return address; with pointer authentication, its high bits are a signature
 *   record     the caller's x29
 *   ...
 *   sp
 */
#include "arch/arch.h"

#ifdef __aarch64__

#include "arch/arm64_machine.h"
#include "arch/places.h"

#include <string.h>

/* It tells the kernel's half of the addresses, and no signature covers it. */
#define HIGH_HALF BIT(55)

u64 arch__code_mask(void)
{
	register u64 link asm("x30") = ~HIGH_HALF;

	/* xpaclri strips a signature. A CPU that has none passes over it. */
	asm("hint #7" : "+r"(link));
	return link & (HIGH_HALF - 1);
}

struct unwind_rule arm64__rule(enum reg from, s64 base_offset, s64 link_at, bool saves_fp)
{
	u16 flags = (from == FP ? RULE_FROM_BP : 0) | (saves_fp ? RULE_SAVES_BP : 0);
	s64 record = link_at - WORD;

	if (base_offset != (s32)base_offset)
		return NO_UNWIND_RULE;
	if (!link_at)
		return (struct unwind_rule){ base_offset, 0, flags | RULE_RETURNS_BY_LINK };
	if (record != (__s16)record) {
		record += base_offset;
		flags |= RULE_SAVES_LOW;
	}
	if (record != (__s16)record)
		return NO_UNWIND_RULE;
	return (struct unwind_rule){ base_offset, record, flags | RULE_RETURNS_BY_BP };
}

struct unwind_rule arch__unwind_rule(Dwarf_Frame *row, u64 addr)
{
	const struct place link = place__of_register(row, LR, addr),
			   fp = place__of_register(row, FP, addr), base = place__of_base(row, addr);
	enum reg from = base.origin == FROM_BP ? FP : SP;
	bool keeps_fp = fp.origin == UNCHANGED || fp.origin == UNDEFINED;

	if (link.origin == UNDEFINED)
		return (struct unwind_rule){ .flags = RULE_LAST };
	if ((base.origin != FROM_SP && base.origin != FROM_BP) || base.is_indirect)
		return NO_UNWIND_RULE;
	if (link.origin == UNCHANGED && keeps_fp)
		return arm64__rule(from, base.offset, 0, false);
	if (link.origin != FROM_BASE || link.offset >= 0 ||
	    (!keeps_fp && (fp.origin != FROM_BASE || fp.offset != link.offset - WORD)))
		return NO_UNWIND_RULE;
	return arm64__rule(from, base.offset, link.offset, !keeps_fp);
}

struct kept_value arch__find_saved(Dwarf_Frame *row, u64 addr, unsigned int index)
{
	return place__kept(place__of_register(row, FIRST_SAVED + index, addr), index);
}

struct unwind_rule arch__entry_rule(void)
{
	return arm64__rule(SP, 0, 0, false);
}

/* Go has the return address at the very bottom. */
struct unwind_rule arch__go_rule(u32 bytes)
{
	return arm64__rule(SP, bytes, -(s64)bytes, false);
}

u64 arch__go_arguments(u64 base)
{
	return base + WORD;
}

/* The kernel's own unwinder follows frame pointers here, which is as quick. */
bool arch__walks_kernel_stacks(void)
{
	return false;
}

enum kernel_frame arch__kernel_frame(const char *function __maybe_unused)
{
	return KERNEL_FRAME_OPAQUE;
}

bool arch__passes_two(struct code code)
{
	/* movz of 2, to register 0 of either width. */
	const u32 move = 0x52800040, wide = 1U << 31;

	for (u64 at = 0; code.bytes && at + sizeof(u32) <= code.size; at += sizeof(u32)) {
		u32 insn;

		memcpy(&insn, code.bytes + at, sizeof(insn));
		insn &= ~wide;
		if (insn > move && insn <= move + 3)
			return true;
	}
	return false;
}

u64 arch__modules_start(u64 text_end)
{
	return text_end;
}

#endif
