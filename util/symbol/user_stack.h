/* SPDX-License-Identifier: GPL-2.0 */
/* Unwinds and names the stacks of user programs. */
#ifndef PERF_LOCKS_SYMBOL_USER_STACK_H
#define PERF_LOCKS_SYMBOL_USER_STACK_H

#include "model/stack.h"
#include "symbol/process.h"

struct user_frame {
	struct frame frame;
	const char *function; /* demangled; NULL if it has no symbol */
	/* For code with no symbol: the exported function that jumps to it, or its usual name. */
	const char *entry_point;
	const struct runtime *libc; /* that lies in its file, where that has another's names */
	const char *file;	    /* NULL if the address is in none */
	/* Of Python, Java and Go: the installed library that it is of. Their own have none. */
	const char *package;
	struct frame callee; /* the function that it called here, if that is a direct call */
	u64 function_start;  /* in its file; or 0 */
	struct unwind_rule rule;
	bool calls_directly;
	bool is_stub;	   /* in the PLT */
	bool has_own_libc; /* its file needs no other: a static program, or a C library */
	bool is_installed; /* its rule has been given to the kernel, for this process */

	/* The rest is only of a virtual machine's frames: see runtime/vm.h. */
	bool is_glue;
	bool is_locking; /* the program's library only passes a wait on here */
	const struct runtime *vm;
	const struct user_frame *inlined_in;
	const char *method,
		*lock;	/* what its code calls here, and its name for a lock that it takes */
	u64 check_word; /* whose rule leads to its check; or 0 */
};

struct user_namer {
	/* Optional: adds what the tables of the file do not tell of the instruction at @addr. */
	void (*amend)(struct mapped_file *file, u64 addr, struct user_frame *frame);
	bool lines, cheap_lines; /* of all files; or of those that binary__has_cheap_lines() */
};

/* It ends a stack. */
struct user_frame user_frame__unknown(void);
/* @ip is a managed word, or like a return address: the instruction that counts is the one before.
 */
struct user_frame *user_frame__get(struct process *process, const struct user_namer *namer, u64 ip);
/* Returns how many addresses it put in @ips. @read yields 0 for a word that it cannot get. */
size_t user_stack__unwind(struct process *process, const struct user_namer *namer,
			  struct user_registers regs, u64 (*read)(u64 addr, void *context),
			  void *context, u64 *ips, size_t most);
/*
 * The stack from frames[@caller] on. A function that ends by jumping into the locking code has no
 * frame; it is put back on top if the caller called it directly and @is_locking denies it.
 * The stack is marked as cut unless it ends with the thread's outermost frame.
 */
const struct stack *user_stack__from(const struct user_frame *const *frames, size_t nr,
				     size_t caller, size_t depth,
				     bool (*is_locking)(const struct user_frame *frame));

#endif
