// SPDX-License-Identifier: GPL-2.0
/*
 * The stack frames of x86-64. A call pushes the return address, so that lies just below the
 * frame's base, which is what rsp was before the call (DWARF's CFA).
 *
 *   base       the calling frame
 *   base - 8   the return address
 *   ...        the caller's rbp, if this function uses that register
 *   rsp
 *
 * Three kinds of frame are described by DWARF expressions. A PLT stub's base depends on how far the
 * stub has run, which the address tells. A function that realigns its stack stores the base in its
 * frame. So does the kernel for a signal, among the registers of the interrupted code. Each comes
 * down to a struct place. And an old
 * glibc jumps to the slow path of a lock, whose way back is a constant.
 */
#include "arch/arch.h"

#ifdef __x86_64__

#include "arch/places.h"
#include "base/text.h"

#include <string.h>

#define DWARF_RBX 3
#define DWARF_R12 12

#define KERNEL_DATA_MAX (128ULL << 20)
#define MODULES_START_MAX 0xffffffffc0000000ULL

u64 arch__code_mask(void)
{
	return ~0ULL;
}

struct unwind_rule arch__unwind_rule(Dwarf_Frame *row, u64 addr)
{
	const s64 word = sizeof(u64);
	const struct place ip = place__of_register(row, DWARF_IP, addr),
			   bp = place__of_register(row, DWARF_BP, addr),
			   base = place__of_base(row, addr);
	struct unwind_rule rule;

	if (ip.origin == UNDEFINED)
		return (struct unwind_rule){ .flags = RULE_LAST };
	if (ip.offset != (__s16)ip.offset || bp.offset != (__s16)bp.offset)
		return NO_UNWIND_RULE;
	if ((base.origin != FROM_SP && base.origin != FROM_BP) || base.offset != (s32)base.offset)
		return NO_UNWIND_RULE;
	rule = (struct unwind_rule){ base.offset, bp.offset, base.is_indirect ? RULE_INDIRECT : 0 };
	if (base.origin == FROM_BP)
		rule.flags |= RULE_FROM_BP;

	if (ip.origin == NEARBY_CODE && !base.is_indirect &&
	    (bp.origin == UNCHANGED || bp.origin == UNDEFINED))
		return (struct unwind_rule){ base.offset, ip.offset, rule.flags | RULE_JUMPS_BACK };
	if (base.is_indirect && ip.origin == base.origin && ip.offset == base.offset + word)
		rule.flags |= RULE_SIGNAL;
	else if (ip.origin != FROM_BASE || ip.offset != -word)
		return NO_UNWIND_RULE;

	if (bp.origin == (base.is_indirect ? base.origin : FROM_BASE))
		rule.flags |= RULE_SAVES_BP;
	/* At a realigned function's return, gcc still lists the rbp that has been popped. */
	else if (bp.origin != UNCHANGED && bp.origin != UNDEFINED &&
		 (bp.origin != FROM_BP || base.origin != FROM_SP))
		return NO_UNWIND_RULE;
	return rule;
}

struct kept_value arch__find_saved(Dwarf_Frame *row, u64 addr, unsigned int index)
{
	static const int numbers[] = { DWARF_RBX,     DWARF_BP,	     DWARF_R12,
				       DWARF_R12 + 1, DWARF_R12 + 2, DWARF_R12 + 3 };

	return place__kept(place__of_register(row, numbers[index], addr), index);
}

struct unwind_rule arch__entry_rule(void)
{
	return (struct unwind_rule){ .base_offset = sizeof(u64) };
}

/* It cannot be told where an instruction begins. */
struct unwind_rule arch__rule_without_table(struct code text __maybe_unused,
					    u64 addr __maybe_unused)
{
	return NO_UNWIND_RULE;
}

struct unwind_rule arch__go_rule(u32 bytes)
{
	return (struct unwind_rule){ .base_offset = bytes + sizeof(u64) };
}

u64 arch__go_arguments(u64 base)
{
	return base;
}

bool arch__walks_kernel_stacks(void)
{
	return true;
}

/* Each way into a system call moves the stack by a random amount. */
enum kernel_frame arch__kernel_frame(const char *function)
{
	if (strstr(function, "syscall_32") || strstr(function, "int80") ||
	    strstr(function, "fred_"))
		return KERNEL_FRAME_OPAQUE;
	if (starts_with(function, "do_syscall_64"))
		return KERNEL_FRAME_TO_TOP;
	return KERNEL_FRAME_FIXED;
}

bool arch__passes_two(struct code code)
{
	/* A move of 32 bits to esi, edx or ecx. */
	static const u8 moves[][5] = { { 0xbe, 2 }, { 0xba, 2 }, { 0xb9, 2 } };

	for (size_t i = 0; code.bytes && i < ARRAY_SIZE(moves); i++) {
		if (memmem(code.bytes, code.size, moves[i], sizeof(moves[i])))
			return true;
	}
	return false;
}

u64 arch__modules_start(u64 text_end)
{
	return MIN(text_end + KERNEL_DATA_MAX, MODULES_START_MAX);
}

#endif
