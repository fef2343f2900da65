/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the registers of arm64 are known to hold, as its instructions are passed one by one.
 *
 * Here no instruction has room for an address, and none works on memory directly. So each question
 * about code is one about values that several instructions have built:
 *
 *   adrp x19, page       x19 is a static address
 *   add  x2, x19, #0x78  and so is x2
 *   mov  x20, x0         x20 is what x0 was at the start
 *   ldr  x30, [sp, #8]   x30 is what was stored 8 bytes above the first sp
 *
 * An instruction that is not one of those few makes all that it may write unknown.
 */
#ifndef PERF_LOCKS_ARCH_ARM64_MACHINE_H
#define PERF_LOCKS_ARCH_ARM64_MACHINE_H

#include "arch/flow.h"

#define INSN_BYTES 4
#define WORD 8

enum reg {
	FIRST_SAVED = 19, /* up to FP, in the order of FOR_EACH_SAVED() */
	FP = 29,
	LR,
	SP,
	NR_REGS
};

struct value {
	enum {
		ANYTHING,
		CONSTANT,
		STATIC,	 /* an address in the file */
		MEMBER,	 /* an unknown pointer, plus that */
		INITIAL, /* what @reg was at the start, plus that */
		STORED,	 /* the word that was at such an address */
	} origin;
	enum reg reg;
	s64 plus;
};

#define MAX_SLOTS 8

/* All zeros is one of which nothing is known. */
struct machine {
	struct value regs[NR_REGS];
	/* Words on the stack that have been written. */
	struct slot {
		struct value address, value;
	} slots[MAX_SLOTS];
};

static inline struct value initial(enum reg reg)
{
	return (struct value){ INITIAL, reg, 0 };
}

static inline bool is_same(struct value a, struct value b)
{
	return a.origin == b.origin && a.reg == b.reg && a.plus == b.plus;
}

/* -1 for the zero register, and for those of other kinds. */
int machine__reg(const cs_arm64_op *op);
/* The address that the instruction reads or writes, before it has run. */
struct value machine__address(const struct machine *machine, const cs_insn *raw);
/* These two are a struct flow_ops. */
struct exits machine__execute(void *machine, const cs_insn *raw);
bool machine__keep_common(void *known, const void *other);

/*
 * The rule for a frame whose base is so far above sp or fp. The return address is @link_at bytes
 * from the base, or for 0 still in its register. If fp is saved, it is in the word before that.
 */
struct unwind_rule arm64__rule(enum reg from, s64 base_offset, s64 link_at, bool saves_fp);

#endif
