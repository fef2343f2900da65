/* SPDX-License-Identifier: GPL-2.0 */
/* For the files that make up CRuby's runtime. */
#ifndef PERF_LOCKS_RUNTIME_CRUBY_CRUBY_H
#define PERF_LOCKS_RUNTIME_CRUBY_CRUBY_H

#include "bpf_skel/vm/cruby.h"
#include "runtime/vm.h"

extern const struct runtime cruby_runtime;

#define CRUBY_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#define CRUBY_SERIES(number) ((number) >> 8)

/* The file of the methods that are part of the interpreter, whether written in C or in Ruby. */
#define CORE_FILE "core"

/* Offsets, and a few sizes. scripts/cruby-layout tells what each is. One that a release lacks is 0.
 */
enum cruby_member {
	RB_MAIN_THREAD,
	RB_NR_RACTORS,
	RB_RACTOR_THREADS,
	RB_RACTOR_GVL,
	RB_GVL_BYTES,
	RB_THREAD_LINK,
	RB_THREAD_VM,
	RB_THREAD_RACTOR,
	RB_THREAD_CONTEXT,
	RB_THREAD_INTERRUPTS,
	RB_THREAD_MUTEX,
	RB_THREAD_NAME,
	RB_RACTOR_RUNNING,
	RB_THREAD_ID,
	RB_THREAD_QUEUE_LINK,
	RB_THREAD_NATIVE,
	RB_RACTOR_SHARES_THREADS,
	RB_CONTEXT_STACK,
	RB_CONTEXT_STACK_SIZE,
	RB_CONTEXT_FRAME,
	RB_CONTEXT_FIBER,
	RB_CONTEXT_THREAD,
	RB_FRAME_BYTES,
	RB_ISEQ_BODY,
	RB_BODY_SIZE,
	RB_BODY_BYTECODE,
	RB_BODY_LOCATION,
	RB_BODY_LINES,
	RB_BODY_NR_LINES,
	RB_BODY_LINE_INDEX,
	RB_LINE_BYTES,
	RB_METHOD_ID,
	RB_LAST_OPERATOR,
	RB_DATA,
	RB_MUTEX_THREAD,
	RB_STRING_POINTER,
	RB_STRING_EMBEDDED,
	NR_CRUBY_MEMBERS,
};

struct cruby_version {
	u32 number;
	u16 offsets[NR_CRUBY_MEMBERS];
};

struct cruby {
	struct vm vm;
	u16 offsets[NR_CRUBY_MEMBERS];
	u64 machine, ractor;
	u64 names; /* the variable that has the array of all ids' names */
};

static inline struct cruby *cruby_of(struct vm *vm)
{
	return container_of(vm, struct cruby, vm);
}

static inline u64 cruby__member(const struct cruby *rb, u64 base, enum cruby_member member)
{
	return vm_u64(&rb->vm.layout, base + rb->offsets[member]);
}

/* NULL if that series is not known. */
const struct cruby_version *cruby_version__find(u32 number);
/* layout.c: for struct vm_ops. */
enum vm_state cruby__open(struct vm *vm, const struct loaded_object *object);

/* objects.c. False if the object is no String. */
bool cruby__read_string(const struct cruby *rb, u64 object, char text[MAX_VM_NAME]);
bool cruby__is_array(const struct cruby *rb, u64 object);
/* 0 if the object is no Array. The index is not checked. */
u64 cruby__item(const struct cruby *rb, u64 array, u64 index);
/* By the array of names at @names. */
bool cruby__read_id(const struct cruby *rb, u64 names, u32 id, char text[MAX_VM_NAME]);

/* code.c: for struct vm_ops. */
bool cruby__describe(struct vm *vm, const struct vm_frame *raw, struct user_frame *out);
/* source.c: sets the frame's method and lock from that line of its file, if that can be trusted. */
void cruby__describe_call(const struct cruby *rb, const char *path, u32 line,
			  struct user_frame *out);

#endif
