/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that user space knows of registers and instructions, for the machine that we are built for.
 * The files x86*.c answer for x86-64, and arm64*.c for arm64.
 */
#ifndef PERF_LOCKS_ARCH_ARCH_H
#define PERF_LOCKS_ARCH_ARCH_H

#include "base/types.h"
#include "bpf_skel/user/user_data.h"

#include <elfutils/libdw.h>

/* Of glibc's descriptor of a thread, the part that differs by machine; and FOR_EACH_SAVED()'s. */
#ifdef __x86_64__
#define GLIBC_THREAD_HEADER_BYTES 704
#define NR_SAVED_REGS 6
#else
#define GLIBC_THREAD_HEADER_BYTES 192
#define NR_SAVED_REGS 10
#endif

/* The stacks of user programs */

/* The bits of a return address that are no signature. */
u64 arch__code_mask(void);
#define NO_UNWIND_RULE ((struct unwind_rule){ .flags = RULE_LAST | RULE_CUT })

/* Reduces the unwind table's row for @addr to a rule; to NO_UNWIND_RULE if none can express it. */
struct unwind_rule arch__unwind_rule(Dwarf_Frame *row, u64 addr);
/* The rule at a function's first instruction, before it has a frame. */
struct unwind_rule arch__entry_rule(void);
/* Those of a frame that has saved the frame pointer: one that uses it, and one of a known size. */
struct unwind_rule arch__frame_pointer_rule(void);
struct unwind_rule arch__sized_frame_rule(u32 bytes);
/* That of a Go function that has moved the stack by so much; and where it keeps its arguments. */
struct unwind_rule arch__go_rule(u32 bytes);
u64 arch__go_arguments(u64 base);
/* Moves @regs to the calling frame. @read yields 0 for a word that it cannot get. */
void arch__unwind_step(struct user_registers *regs, struct unwind_rule rule,
		       u64 (*read)(u64 addr, void *context), void *context);

/* Where a frame has a value for as long as it is in a call. */
struct kept_value {
	enum {
		KEPT_NOWHERE,
		KEPT_IN_REGISTER,
		KEPT_IN_FRAME
	} where;
	s32 at;	    /* its index in FOR_EACH_SAVED(), or its offset from the frame's base */
	s32 excess; /* what is kept is the value plus this */
};

/* Where the frame of @row, at @addr, has what its caller had in the saved register @index. */
struct kept_value arch__find_saved(Dwarf_Frame *row, u64 addr, unsigned int index);

/* The kernel's stacks */

enum kernel_frame {
	KERNEL_FRAME_FIXED,
	KERNEL_FRAME_TO_TOP, /* of random size, but followed by the stack's last address */
	KERNEL_FRAME_OPAQUE, /* of random size */
};

/* Whether kernel_stack.bpf.h can walk by frame sizes here. */
bool arch__walks_kernel_stacks(void);
enum kernel_frame arch__kernel_frame(const char *function);
/* An address above the kernel's data and below all modules. */
u64 arch__modules_start(u64 text_end);

/* Machine code */

struct code {
	const u8 *bytes; /* NULL if there are none */
	u64 addr, size;
};

/* The instructions that we look for, each with what its operand is. */
enum insn_kind {
	INSN_OTHER,
	INSN_BARRIER,	   /* a memory barrier that the kernel cannot put a uprobe on */
	INSN_CALL,	   /* a direct one: its target */
	INSN_CALL_POINTER, /* an indirect one: the address of the pointer if that is static, or 0 */
	INSN_JUMP_BY_POINTER,  /* that is static: its address */
	INSN_JUMP,	       /* a direct one, conditional or not: its target */
	INSN_TAKE_ADDRESS,     /* of static data: that address */
	INSN_USE_CONSTANT,     /* that may be one, in a program at a fixed place: the constant */
	INSN_LOAD_POINTER,     /* from a static variable: its address */
	INSN_LOAD_POINTERS,    /* two in a row: the first one's address */
	INSN_COMPARE_VARIABLE, /* a static one, or its load for that: its address */
	INSN_LOCK_VARIABLE,    /* a compare-and-swap of a static one: its address */
	INSN_ADD_TO_MEMBER,    /* atomically, to one of 32 bits: its offset */
	INSN_COMPARE_ARG2,     /* 16 bits of the second argument, with a constant: the constant */
};

struct insn {
	enum insn_kind kind;
	u64 addr, size;
	u64 operand;
	bool ends_block; /* it never goes on to the next instruction */
};

/* Takes the first instruction off @code. False at its end, or if there is no decoder. */
bool arch__decode(struct code *code, struct insn *insn);
/* How to unwind at the instruction that starts at @addr in @text, from the code alone. */
struct unwind_rule arch__infer_rule(struct code text, u64 addr);
/* The same for any byte of an instruction, where that can be done. */
struct unwind_rule arch__rule_without_table(struct code text, u64 addr);
/* Whether @code puts the constant 2 into the register of a second, third or fourth argument. */
bool arch__passes_two(struct code code);
/* The offset of the first member of its first argument that an accessor uses; or 0. */
u64 arch__first_member(struct code accessor);
/* The size of a direct call. */
u64 arch__call_size(void);
/* Where @code goes, if it is just one direct call; or 0. */
u64 arch__call_target(struct code code);
/*
 * Where @function has its argument @index, from 0, during the call before @return_address. That may
 * lie in @cold, a part that the compiler has moved elsewhere.
 */
struct kept_value arch__find_argument(struct code function, struct code cold, u64 return_address,
				      unsigned int index);

#endif
