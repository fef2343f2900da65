/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up CPython's runtime. */
#ifndef PERF_LOCKS_RUNTIME_CPYTHON_CPYTHON_H
#define PERF_LOCKS_RUNTIME_CPYTHON_CPYTHON_H

#include "bpf_skel/vm/cpython.h"
#include "runtime/vm.h"

extern const struct runtime cpython_runtime;

#define CODE_UNIT 2
#define IMPORT_FILE "<frozen importlib._bootstrap>"

/* Offsets, and a few sizes. scripts/cpython-layout tells what each is. One that a release lacks is
 * 0. */
enum cpython_member {
	RUNTIME_INTERPRETERS,
	RUNTIME_MAIN_THREAD,
	RUNTIME_GIL,
	INTERPRETER_GIL_POINTER,
	INTERPRETER_GIL,
	GIL_INTERVAL,
	INTERPRETER_NEXT,
	INTERPRETER_THREADS,
	THREAD_NEXT,
	THREAD_C_FRAME,
	THREAD_FRAME,
	THREAD_POINTER,
	THREAD_ID,
	THREAD_STATE,
	THREAD_SECTION,
	FRAME_PREVIOUS,
	FRAME_CODE,
	FRAME_INSTRUCTION,
	FRAME_LOCALS,
	FRAME_OWNER,
	FRAME_IS_ENTRY,
	FRAME_COPY_INDEX,
	FRAME_GLOBALS,
	FRAME_VALUES,
	FRAME_NR_BLOCKS,
	FRAME_FIRST_BLOCK_DEPTH,
	CODE_FILE_NAME,
	CODE_NAME,
	CODE_LINES,
	CODE_FIRST_LINE,
	CODE_STACK_SIZE,
	CODE_NAMES,
	CODE_LOCAL_NAMES,
	CODE_CELL_NAMES,
	CODE_FREE_NAMES,
	CODE_CONSTANTS,
	CODE_EXCEPTIONS,
	CODE_VERSION,
	CODE_COPIES,
	CODE_BYTECODE,
	CODE_BYTES,
	FUNCTION_CODE,
	FUNCTION_GLOBALS,
	FUNCTION_NAME,
	FUNCTION_ATTRIBUTES,
	OBJECT_TYPE,
	OBJECT_MUTEX,
	OBJECT_BODY,
	TUPLE_ITEMS,
	BYTES_DATA,
	STRING_STATE,
	STRING_WIDTH_BIT,
	ASCII_DATA,
	OTHER_TEXT_DATA,
	NR_CPYTHON_MEMBERS,
};

/* With this bit, a version's table tells where in _Py_DebugOffsets the offset lies. */
#define IN_DEBUG_OFFSETS 0x8000

struct cpython_version {
	u32 minor;
	bool is_free_threaded;
	u16 offsets[NR_CPYTHON_MEMBERS];
	const char *roles, *caches; /* by opcode; the second is NULL where there are none */
};

struct cpython {
	struct vm vm;
	const struct cpython_version *version;
	u16 offsets[NR_CPYTHON_MEMBERS];
	u64 code_type, function_type;
};

static inline struct cpython *cpython_of(struct vm *vm)
{
	return container_of(vm, struct cpython, vm);
}

static inline u64 cpython__member(const struct cpython *py, u64 object, enum cpython_member member)
{
	return vm_u64(&py->vm.layout, object + py->offsets[member]);
}

/* Of a tuple, a string or bytes. */
static inline u64 cpython__length(const struct cpython *py, u64 object)
{
	return cpython__member(py, object, OBJECT_BODY);
}

static inline u64 cpython__item(const struct cpython *py, u64 tuple, u64 index)
{
	return index < cpython__length(py, tuple) ?
		       cpython__member(py, tuple + index * sizeof(u64), TUPLE_ITEMS) :
		       0;
}

/* NULL if that release of Python 3 is not known. */
const struct cpython_version *cpython_version__find(u32 minor, bool is_free_threaded);
/* layout.c: for struct vm_ops. */
enum vm_state cpython__open(struct vm *vm, const struct loaded_object *object);

/* code.c: the first is for struct vm_ops. */
bool cpython__describe(struct vm *vm, const struct vm_frame *raw, struct user_frame *out);
bool cpython__read_string(const struct cpython *py, u64 object, char text[MAX_VM_NAME]);
/* How many values the frame keeps on its stack for the blocks that it is in, as for "with". */
u32 cpython__block_depth(struct cpython *py, u64 frame, const struct vm_frame *raw);

/* calls.c: sets the frame's method and lock, from the bytecode up to @unit. */
void cpython__describe_call(struct cpython *py, u64 code, u64 bytecode, u32 unit,
			    struct user_frame *out);
/* qualified.c: for a release whose code has a bare @name. Puts its class before it, if it has one.
 */
void cpython__qualify(struct cpython *py, const struct vm_frame *raw, char name[MAX_VM_NAME]);

/* owners.c */
struct found_owner cpython__search_owner(struct vm *vm, u64 thread, u64 lock);
u64 cpython__find_condition(struct vm *vm, u64 thread);

/* cpython.c: whether a function of the standard library only passes a wait on. */
bool cpython__is_locking(const struct user_frame *frame);

#endif
