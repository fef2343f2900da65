/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up CPython's runtime. */
#ifndef PERF_LOCKS_RUNTIME_CPYTHON_CPYTHON_H
#define PERF_LOCKS_RUNTIME_CPYTHON_CPYTHON_H

#include "bpf_skel/vm/cpython.h"
#include "runtime/vm.h"

extern const struct runtime cpython_runtime;

/* These are the same in all releases. */
#define OBJECT_TYPE 8
#define CODE_NAMES 32
#define CODE_EXCEPTION_TABLE 40
/* From a code object's file name, and from its first line. */
#define TO_QUALIFIED_NAME 16
#define TO_LINE_TABLE 24
#define TO_STACK_SIZE (-4)
/* From the names of its local variables. */
#define TO_VERSION (-4)

#define CODE_UNIT 2
#define IMPORT_FILE "<frozen importlib._bootstrap>"

enum cpython_member {
	RUNTIME_INTERPRETERS,
	INTERPRETER_NEXT,
	INTERPRETER_THREADS,
	GIL, /* in 3.11 a part of the runtime, in 3.12 a pointer, and then a part of the interpreter
	      */
	THREAD_NEXT,
	THREAD_FRAME,
	THREAD_POINTER,
	THREAD_ID,
	FRAME_PREVIOUS,
	FRAME_CODE,
	FRAME_INSTRUCTION,
	FRAME_LOCALS,
	FRAME_OWNER,
	CODE_FILE_NAME,
	CODE_FIRST_LINE,
	CODE_LOCAL_NAMES,
	CODE_BYTECODE,
	TUPLE_ITEMS,
	BYTES_DATA,
	ASCII_DATA,
	NR_CPYTHON_MEMBERS,
};

struct cpython_version {
	u32 minor;
	bool has_debug_offsets; /* then each of these tells where the member's offset lies */
	u16 offsets[NR_CPYTHON_MEMBERS];
	const char *roles, *caches; /* by opcode */
};

struct cpython {
	struct vm vm;
	const struct cpython_version *version;
	u16 offsets[NR_CPYTHON_MEMBERS];
	u64 code_type;
};

static inline struct cpython *cpython_of(struct vm *vm)
{
	return container_of(vm, struct cpython, vm);
}

/* NULL if that release of Python 3 is not known. */
const struct cpython_version *cpython_version__find(u32 minor);

/* code.c: for struct vm_ops. */
bool cpython__describe(struct vm *vm, const struct vm_frame *raw, struct user_frame *out);
/* How many values the frame keeps on its stack for the blocks that it is in, as for "with". */
u32 cpython__block_depth(struct cpython *py, const struct vm_frame *raw);

/* owners.c */
struct found_owner cpython__search_owner(struct vm *vm, u64 thread, u64 lock);
u64 cpython__find_condition(struct vm *vm, u64 thread);

/* cpython.c: whether a function of the standard library only passes a wait on. */
bool cpython__is_locking(const struct user_frame *frame);

#endif
