/* SPDX-License-Identifier: GPL-2.0 */
/* A row of an unwind table, reduced to registers plus constants, each read through at most once. */
#ifndef PERF_LOCKS_ARCH_PLACES_H
#define PERF_LOCKS_ARCH_PLACES_H

#include "arch/arch.h"

/* The registers' numbers in DWARF. */
#ifdef __x86_64__
#define DWARF_BP 6
#define DWARF_SP 7
#define DWARF_IP 16
#else
#define DWARF_BP 29
#define DWARF_SP 31
#define DWARF_IP 32
#endif

struct place {
	enum {
		FROM_ZERO,
		FROM_SP,
		FROM_BP,
		FROM_BASE,
		NEARBY_CODE, /* not a place, but the value itself: this far from the instruction */
		UNKNOWN,
		UNCHANGED, /* of a register: this frame leaves it alone */
		UNDEFINED,
	} origin;
	s64 offset;
	bool is_indirect; /* the word that is stored there */
};

/* In the frame of @row, at the instruction at @addr. */
struct place place__of_base(Dwarf_Frame *row, u64 addr);
struct place place__of_register(Dwarf_Frame *row, int reg, u64 addr);
/* Of the saved register @index. */
struct kept_value place__kept(struct place place, unsigned int index);

#endif
