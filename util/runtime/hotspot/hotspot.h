/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up HotSpot's runtime. */
#ifndef PERF_LOCKS_RUNTIME_HOTSPOT_HOTSPOT_H
#define PERF_LOCKS_RUNTIME_HOTSPOT_HOTSPOT_H

#include "base/cursor.h"
#include "runtime/vm.h"

extern const struct runtime hotspot_runtime;

/* X(name, whether every release has it, its names in the machine's own tables) */
/* clang-format off */
#define HOTSPOT_MEMBERS(X)                                                                         \
	X(VERSION, true, "Abstract_VM_Version::_vm_major_version")                                 \
	X(FLAGS, true, "JVMFlag::flags", "Flag::flags")                                            \
	X(NR_FLAGS, true, "JVMFlag::numFlags", "Flag::numFlags")                                   \
	X(FLAG_NAME, true, "JVMFlag::_name", "Flag::_name")                                        \
	X(FLAG_VALUE, true, "JVMFlag::_addr", "Flag::_addr")                                       \
	X(FLAG_SIZE, true, "JVMFlag", "Flag")                                                      \
	X(NR_THREADS, true, "Threads::_number_of_threads")                                         \
	X(THREAD_LIST, true, "ThreadsSMRSupport::_java_thread_list", "Threads::_thread_list")      \
	X(LIST_LENGTH, false, "ThreadsList::_length")                                              \
	X(LIST_THREADS, false, "ThreadsList::_threads")                                            \
	X(NEXT_THREAD, false, "JavaThread::_next")                                                 \
	X(OS_THREAD, true, "JavaThread::_osthread", "Thread::_osthread")                           \
	X(OS_THREAD_ID, true, "OSThread::_thread_id")                                              \
	X(THREAD_OBJECT, true, "JavaThread::_threadObj")                                           \
	X(RUNNING_OBJECT, false, "JavaThread::_vthread")                                           \
	X(PENDING_MONITOR, true, "JavaThread::_current_pending_monitor",                           \
	  "Thread::_current_pending_monitor")                                                      \
	X(STACK_BASE, true, "JavaThread::_stack_base", "Thread::_stack_base")                      \
	X(STACK_SIZE, true, "JavaThread::_stack_size", "Thread::_stack_size")                      \
	X(OWNER_ID, false, "JavaThread::_monitor_owner_id")                                        \
	X(LOCK_STACK, false, "JavaThread::_lock_stack")                                            \
	X(LOCK_STACK_TOP, false, "LockStack::_top")                                                \
	X(LOCK_STACK_BASE, false, "LockStack::_base[0]")                                           \
	X(MONITOR_OBJECT, true, "ObjectMonitor::_object")                                          \
	X(MONITOR_OWNER, true, "ObjectMonitor::_owner")                                            \
	X(STACK_LOCKER, false, "ObjectMonitor::_stack_locker")                                     \
	X(HEAP_BASE, true, "CompressedOops::_base", "CompressedOops::_narrow_oop._base",           \
	  "Universe::_narrow_oop._base")                                                           \
	X(HEAP_SHIFT, true, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",        \
	  "Universe::_narrow_oop._shift")                                                          \
	X(CLASS_BASE, true, "CompressedKlassPointers::_base",                                      \
	  "CompressedKlassPointers::_narrow_klass._base", "Universe::_narrow_klass._base")         \
	X(CLASS_SHIFT, true, "CompressedKlassPointers::_shift",                                    \
	  "CompressedKlassPointers::_narrow_klass._shift", "Universe::_narrow_klass._shift")       \
	X(CLASS_IN_MARK, false, "markWord::klass_shift")                                           \
	X(ZGC, false, "ZGlobalsForVMStructs::_instance_p")                                         \
	X(ZGC_STALE, false, "ZGlobalsForVMStructs::_ZPointerLoadBadMask",                          \
	  "ZGlobalsForVMStructs::_ZAddressBadMask")                                                \
	X(ZGC_SHIFT, false, "ZGlobalsForVMStructs::_ZPointerLoadShift")                            \
	X(OLD_ZGC, false, "XGlobalsForVMStructs::_instance_p")                                     \
	X(OLD_ZGC_STALE, false, "XGlobalsForVMStructs::_XAddressBadMask")                          \
	X(CLASS_CLASS, true, WELL_KNOWN("Class"))                                                  \
	X(STRING_CLASS, true, WELL_KNOWN("String"))                                                \
	X(THREAD_CLASS, true, WELL_KNOWN("Thread"))                                                \
	X(MIRRORED_CLASS, true, "java_lang_Class::_klass_offset")                                  \
	X(CLASS_NAME, true, "Klass::_name")                                                        \
	X(CLASS_POOL, true, "InstanceKlass::_constants")                                           \
	X(CLASS_MIRROR, false, "Klass::_java_mirror")                                              \
	X(CLASS_INITIALISER, false, "InstanceKlass::_init_thread")                                 \
	X(WAITING_MONITOR, false, "JavaThread::_current_waiting_monitor",                          \
	  "Thread::_current_waiting_monitor")                                                      \
	X(FIELD_ARRAY, false, "InstanceKlass::_fields")                                            \
	X(FIELD_STREAM, false, "InstanceKlass::_fieldinfo_stream")                                 \
	X(POOL_CLASS, true, "ConstantPool::_pool_holder")                                          \
	X(POOL_LENGTH, true, "ConstantPool::_length")                                              \
	X(POOL_SIZE, true, "ConstantPool")                                                         \
	X(SYMBOL_LENGTH, true, "Symbol::_length")                                                  \
	X(SYMBOL_TEXT, true, "Symbol::_body")                                                      \
	X(CONST_METHOD, true, "Method::_constMethod")                                              \
	X(METHOD_POOL, true, "ConstMethod::_constants")                                            \
	X(METHOD_NAME, true, "ConstMethod::_name_index")                                           \
	X(INTERPRETER, true, "AbstractInterpreter::_code")                                         \
	X(STUBS_START, true, "StubQueue::_stub_buffer")                                            \
	X(STUBS_SIZE, true, "StubQueue::_buffer_limit")                                            \
	X(CALL_STUB_RETURN, true, "StubRoutines::_call_stub_return_address")                       \
	X(CODE_START, false, "CodeCache::_low_bound")                                              \
	X(CODE_END, false, "CodeCache::_high_bound")                                               \
	X(CODE_HEAPS, false, "CodeCache::_heaps")                                                  \
	X(ONLY_HEAP, false, "CodeCache::_heap")                                                    \
	X(ARRAY_LENGTH, true, "GrowableArrayBase::_len", "GenericGrowableArray::_len")             \
	X(ARRAY_ITEMS, true, "GrowableArray<int>::_data")                                          \
	X(HEAP_MEMORY, true, "CodeHeap::_memory")                                                  \
	X(HEAP_SEGMENTS, true, "CodeHeap::_segmap")                                                \
	X(SEGMENT_SHIFT, true, "CodeHeap::_log2_segment_size")                                     \
	X(SPACE_LOW, true, "VirtualSpace::_low")                                                   \
	X(SPACE_HIGH, true, "VirtualSpace::_high")                                                 \
	X(SPACE_END, true, "VirtualSpace::_high_boundary")                                         \
	X(BLOCK_IS_USED, true, "HeapBlock::Header::_used")                                         \
	X(BLOCK_SIZE, true, "HeapBlock")                                                           \
	X(BLOB_NAME, true, "CodeBlob::_name")                                                      \
	X(BLOB_SIZE, true, "CodeBlob::_size")                                                      \
	X(FRAME_SIZE, true, "CodeBlob::_frame_size")                                               \
	X(FRAME_COMPLETE, true, "CodeBlob::_frame_complete_offset")                                \
	X(CODE_BEGIN, false, "CodeBlob::_code_begin")                                              \
	X(CODE_OFFSET, false, "CodeBlob::_code_offset")                                            \
	X(DATA_OFFSET, true, "CodeBlob::_data_offset")                                             \
	X(MUTABLE_DATA, false, "CodeBlob::_mutable_data")                                          \
	X(RELOCATION_SIZE, false, "CodeBlob::_relocation_size")                                    \
	X(COMPILED_METHOD, true, "nmethod::_method", "CompiledMethod::_method")                    \
	X(COMPILE_ID, true, "nmethod::_compile_id")                                                \
	X(IMMUTABLE_DATA, false, "nmethod::_immutable_data")                                       \
	X(METADATA_OFFSET, false, "nmethod::_metadata_offset")                                     \
	X(PLACES_OFFSET, true, "nmethod::_scopes_pcs_offset")                                      \
	X(PLACES_END, true, "nmethod::_dependencies_offset", "nmethod::_scopes_data_offset")       \
	X(SCOPES_OFFSET, false, "nmethod::_scopes_data_offset")                                    \
	X(SCOPES_BEGIN, false, "CompiledMethod::_scopes_data_begin")                               \
	X(PLACE_CODE, true, "PcDesc::_pc_offset")                                                  \
	X(PLACE_SCOPE, true, "PcDesc::_scope_decode_offset")                                       \
	X(PLACE_SIZE, true, "PcDesc")
/* clang-format on */

enum hotspot_member {
#define AS_ENUM(name, ...) HS_##name,
	HOTSPOT_MEMBERS(AS_ENUM) NR_HOTSPOT_MEMBERS
};

struct hotspot_entry {
	u64 value; /* a member's offset, a variable's address, a type's size, or a constant */
	u8 size;   /* of a member or variable */
	bool exists;
};

struct hotspot {
	struct vm vm;
	struct hotspot_entry entries[NR_HOTSPOT_MEMBERS];
	u32 version;
	u32 thread_name, string_bytes, string_coder; /* fields of Java objects */
	u32 array_length, array_bytes;
	u32 class_domain;	/* see origins.c; 0 until it is found */
	u64 plain_thread_class; /* the last that was found not to carry virtual threads */
};

static inline struct hotspot *hotspot_of(struct vm *vm)
{
	return container_of(vm, struct hotspot, vm);
}

static inline bool hotspot__has(const struct hotspot *hs, enum hotspot_member member)
{
	return hs->entries[member].exists;
}

static inline u64 hotspot__at(const struct hotspot *hs, enum hotspot_member member)
{
	return hs->entries[member].value;
}

/* layout.c */
enum vm_state hotspot__open(struct vm *vm, const struct loaded_object *object);
/* That member of the structure at @base; with a base of 0, that variable. */
u64 hotspot__read(const struct hotspot *hs, u64 base, enum hotspot_member member);

/* classes.c: the next number of a compressed stream. */
u32 hotspot__take_number(const struct hotspot *hs, struct cursor *stream);
/* As in Java's source, and interned; NULL if it is no class, or no method. */
const char *hotspot__class_name(const struct hotspot *hs, u64 class);
const char *hotspot__method_name(const struct hotspot *hs, u64 method);
u64 hotspot__class_of_method(const struct hotspot *hs, u64 method);
/* False if the object is no String. */
bool hotspot__read_string(const struct hotspot *hs, u64 string, char text[MAX_VM_NAME]);
/* origins.c: the installed jar that the class came from, interned; or NULL. */
const char *hotspot__library_of(struct hotspot *hs, u64 class);
/* Where the objects of the class have its own field of that name; or 0. */
u32 hotspot__field_offset(const struct hotspot *hs, u64 class, const char *name);

/* code.c and threads.c: for struct vm_ops. */
bool hotspot__describe(struct vm *vm, const struct vm_frame *raw, struct user_frame *out);
bool hotspot__name_thread(struct vm *vm, u64 thread, char name[MAX_VM_NAME]);
u32 hotspot__owner(struct vm *vm, u64 owner);
u64 hotspot__find_condition(struct vm *vm, u64 thread);
bool hotspot__find_class_init(struct vm *vm, u64 thread, u64 sp, struct class_init *found);

/* hotspot.c: gives the frame that method's name, and what follows from it. False if it has none. */
bool hotspot__name_frame(struct hotspot *hs, struct user_frame *frame, u64 method);

#endif
