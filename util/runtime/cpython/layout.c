// SPDX-License-Identifier: GPL-2.0
/* Which release of CPython a file is, and where that keeps things in a process. */
#include "base/intern.h"
#include "runtime/cpython/cpython.h"

#include <string.h>

/* In Py_Version, a candidate is the first whose layout is final. */
#define RELEASE_CANDIDATE 0xc
/* In _Py_DebugOffsets. */
#define DEBUG_COOKIE "xdebugpy"
#define DEBUG_FREE_THREADED 16
#define FIRST_WITH_DEBUG_OFFSETS 13
/* After a type's head and its number of items. */
#define TYPE_NAME 8
#define TYPE_OBJECT_BYTES 16
/* No C library has a thread's id further into its structure. */
#define PTHREAD_BYTES 1024
/* So far past the id, glibc has the offset that its list of robust mutexes tells the kernel. */
#define GLIBC_MARK_WORDS 6
#define GLIBC_MARK ((u32)-32)

static u64 number_in(const struct loaded_object *object, const char *symbol, u64 offset)
{
	u64 addr = vm__symbol(object, symbol), number = 0;
	const u8 *bytes = addr ? binary__bytes(object->file->binary, addr - object->bias + offset,
					       sizeof(u64)) :
				 NULL;

	if (bytes)
		memcpy(&number, bytes, sizeof(number));
	return number;
}

/* Before 3.11 no variable has the version, but each release has brought new functions. */
static u32 old_minor(const struct loaded_object *object)
{
	if (vm__symbol(object, "Py_NewRef"))
		return 10;
	if (vm__symbol(object, "Py_GenericAlias"))
		return 9;
	return vm__symbol(object, "PyConfig_InitPythonConfig") ? 8 : 0;
}

/* Returns the problem, if there is one. All of this is in the file. */
static const char *read_offsets(struct cpython *py, const struct loaded_object *object)
{
	u64 version = number_in(object, "Py_Version", 0),
	    cookie = number_in(object, "_PyRuntime", 0);
	u32 minor = version ? version >> 16 & 0xff : old_minor(object);
	bool has_debug_offsets = minor >= FIRST_WITH_DEBUG_OFFSETS;
	const char *unknown = internf("a build of Python %llu.%u whose layout is not known",
				      version >> 24 ?: 3, minor);

	if (!minor)
		return "a Python older than 3.8";
	py->version = cpython_version__find(
		minor, has_debug_offsets && number_in(object, "_PyRuntime", DEBUG_FREE_THREADED));
	if (!py->version ||
	    (version && (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_CANDIDATE)) ||
	    (has_debug_offsets && memcmp(&cookie, DEBUG_COOKIE, sizeof(cookie)) != 0))
		return unknown;
	for (size_t i = 0; i < NR_CPYTHON_MEMBERS; i++) {
		u16 offset = py->version->offsets[i];

		py->offsets[i] = offset & IN_DEBUG_OFFSETS ? number_in(object, "_PyRuntime",
								       offset & ~IN_DEBUG_OFFSETS) :
							     offset;
	}
	if (py->offsets[CODE_BYTES] &&
	    number_in(object, "PyCode_Type", py->offsets[OBJECT_BODY] + TYPE_OBJECT_BYTES) !=
		    py->offsets[CODE_BYTES])
		return unknown;
	return NULL;
}

/* That of the main interpreter, whose address follows the head of the list; or 0. */
static u64 find_gil(const struct cpython *py, u64 runtime)
{
	u64 main = cpython__member(py, runtime + sizeof(u64), RUNTIME_INTERPRETERS);

	if (py->offsets[RUNTIME_GIL])
		return runtime + py->offsets[RUNTIME_GIL];
	if (py->offsets[INTERPRETER_GIL_POINTER])
		return cpython__member(py, main, INTERPRETER_GIL_POINTER);
	return main ? main + py->offsets[INTERPRETER_GIL] + py->offsets[GIL_INTERVAL] : 0;
}

/*
 * Where the C library keeps a thread's id, by that of the main one; or 0. In a container that may
 * be 1, as other members of glibc's are. In musl, only pointers come before it.
 */
static u16 find_id_in_pthread(struct cpython *py, u64 runtime)
{
	u32 words[PTHREAD_BYTES / sizeof(u32)] = {}, id = vm__own_id(&py->vm, py->vm.layout.pid);
	size_t found = 0;

	process__read(py->vm.layout.pid, cpython__member(py, runtime, RUNTIME_MAIN_THREAD), words,
		      sizeof(words));
	for (size_t i = 0; id && i + GLIBC_MARK_WORDS < ARRAY_SIZE(words); i += 2) {
		if (words[i] == id && (!found || words[i + GLIBC_MARK_WORDS] == GLIBC_MARK))
			found = i;
	}
	return found * sizeof(u32);
}

enum vm_state cpython__open(struct vm *vm, const struct loaded_object *object)
{
	u64 runtime = vm__symbol(object, "_PyRuntime");
	struct cpython_layout *layout = &vm->layout.cpython;
	struct cpython *py = cpython_of(vm);
	const u16 *at = py->offsets;

	vm->problem = read_offsets(py, object);
	if (vm->problem)
		return VM_UNKNOWN;
	vm->knows_layout = true;
	py->code_type = vm__symbol(object, "PyCode_Type");
	py->function_type = vm__symbol(object, "PyFunction_Type");
	vm->layout.kind = VM_CPYTHON;
	*layout = (struct cpython_layout){
		.interpreters = runtime + at[RUNTIME_INTERPRETERS],
		.gil = find_gil(py, runtime),
		.type_type = vm__symbol(object, "PyType_Type"),
		.next_interpreter = at[INTERPRETER_NEXT],
		.first_thread = at[INTERPRETER_THREADS],
		.next_thread = at[THREAD_NEXT],
		.thread_id = at[THREAD_ID] ?: at[THREAD_POINTER],
		.top_frame = at[THREAD_FRAME],
		.id_in_pthread = at[THREAD_ID] ? 0 : find_id_in_pthread(py, runtime),
		.c_frame = at[THREAD_C_FRAME],
		.code = at[FRAME_CODE],
		.previous = at[FRAME_PREVIOUS],
		.instruction = at[FRAME_INSTRUCTION],
		.owner = at[FRAME_OWNER],
		.is_entry = at[FRAME_IS_ENTRY],
		.globals = at[FRAME_GLOBALS],
		.instruction_shift = py->version->minor == 10,
		.file_name = at[CODE_FILE_NAME],
		.lines = at[CODE_LINES],
		.bytecode = at[CODE_BYTECODE],
		.code_version = at[CODE_VERSION],
		.has_parking_lot = py->version->minor >= 13,
		.copy_index = at[FRAME_COPY_INDEX],
		.code_copies = at[CODE_COPIES],
		.thread_state = at[THREAD_STATE],
		.object_mutex = at[OBJECT_MUTEX],
		.object_type = at[OBJECT_TYPE],
		.type_name = at[OBJECT_BODY] + TYPE_NAME,
	};
	return layout->gil && (at[THREAD_ID] || layout->id_in_pthread) ? VM_READY : VM_STARTING;
}
