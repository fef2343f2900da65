// SPDX-License-Identifier: GPL-2.0
/*
 * Who holds a lock of Python's, while its waiter sleeps on.
 *
 * An RLock names its owner, and the waiter has the object on its stack of values. A plain Lock
 * names nobody. But for as long as a "with" block runs, its frame keeps the lock's __exit__() at
 * the bottom of that stack, to a depth that the table of exceptions gives. So all frames of all
 * threads are searched, once for a look. A lock that was taken by acquire() has no known holder.
 *
 * In a free-threaded build, a thread lists the critical sections that it is in.
 *
 * A module's lock is held by the thread that is loading it. Both that thread and the waiter have
 * the module's name as an argument of a function of importlib.
 *
 * Limit: a plain Lock that was taken by acquire(), and not by "with", has no holder to find.
 */
#include "base/intern.h"
#include "base/text.h"
#include "runtime/cpython/cpython.h"

#include <string.h>

/* After an object's head. */
#define METHOD_SELF 8
#define RLOCK_OWNER 8
/* A critical section has the one before with these bits, and then its one or two mutexes. */
#define SECTION_IS_LET_GO 1ULL
#define SECTION_HAS_TWO 2ULL

#define MAX_VALUES 64
#define MAX_FRAMES 1024
#define MAX_FRAMES_IN_ALL 200000
#define SEVERAL_HOLDERS (~0U)
/* From a module's lock to the function that has the module's name. */
#define FRAMES_TO_IMPORT 3

struct values {
	u64 at[MAX_VALUES];
	u32 nr;
};

static struct values read_values(struct cpython *py, u64 frame, u64 code, u32 depth)
{
	u64 nr_locals = cpython__length(py, cpython__member(py, code, CODE_LOCAL_NAMES));
	u64 first = py->offsets[FRAME_VALUES] ?
			    cpython__member(py, frame, FRAME_VALUES) :
			    frame + py->offsets[FRAME_LOCALS] + nr_locals * sizeof(u64);
	struct values values = { .nr = MIN(depth, MAX_VALUES) };

	vm_read(&py->vm.layout, first, values.at, values.nr * sizeof(u64));
	return values;
}

static bool has_type(struct vm *vm, u64 object, const char *wanted)
{
	u64 type = cpython__member(cpython_of(vm), object, OBJECT_TYPE);
	char name[sizeof("_thread.RLock")];

	return vm__read_c_string(vm, vm_u64(&vm->layout, type + vm->layout.cpython.type_name), name,
				 sizeof(name)) &&
	       !strcmp(name, wanted);
}

/* The object of that type that a value is, or is a method of; or 0. */
static u64 object_in(struct vm *vm, u64 value, const char *type)
{
	value &= ~REFERENCE_TAGS;
	if (has_type(vm, value, type))
		return value;
	value = cpython__member(cpython_of(vm), value + METHOD_SELF, OBJECT_BODY);
	return has_type(vm, value, type) ? value : 0;
}

/* What its waiters wait for: a semaphore that it points to, or a PyMutex's byte in that place. */
static u64 body_of(struct vm *vm, u64 lock)
{
	u64 body = lock + cpython_of(vm)->offsets[OBJECT_BODY], word = vm_u64(&vm->layout, body);

	/* A mutex that is taken has its lowest bit set. */
	return word & 1 ? body : word;
}

static u32 thread_with_pointer(struct vm *vm, u64 pointer)
{
	const struct vm_thread *thread;

	map__for_each(thread, &vm->threads) {
		if (thread->addr && pointer &&
		    vm_u64(&vm->layout, thread->addr + cpython_of(vm)->offsets[THREAD_POINTER]) ==
			    pointer)
			return *(const u32 *)map__key(thread);
	}
	return 0;
}

static u32 owner_of_rlock(struct vm *vm, u64 waiter, u64 body)
{
	struct cpython *py = cpython_of(vm);
	u64 frame = cpython_top_frame(&vm->layout, waiter);
	struct values values;
	struct vm_frame raw;

	cpython_read_frame(&vm->layout, frame, &raw);
	values = read_values(py, frame, raw.addr, cpython__member(py, raw.addr, CODE_STACK_SIZE));
	for (u32 i = 0; i < values.nr; i++) {
		u64 lock = object_in(vm, values.at[i], "_thread.RLock");

		if (lock && body_of(vm, lock) == body)
			return thread_with_pointer(
				vm, cpython__member(py, lock + RLOCK_OWNER, OBJECT_BODY));
	}
	return 0;
}

/* Two are in such a block if one has let go inside it, as a condition's wait does. */
static void add_blocks(struct vm *vm, u64 frame, const struct vm_frame *raw, u32 id)
{
	u32 depth = cpython__block_depth(cpython_of(vm), frame, raw);
	struct values values;

	if (!depth)
		return;
	values = read_values(cpython_of(vm), frame, raw->addr, depth);
	for (u32 i = 0; i < values.nr; i++) {
		u64 lock = object_in(vm, values.at[i], "_thread.lock"), body;
		u32 *holder;

		if (!lock)
			continue;
		body = body_of(vm, lock);
		holder = map__get(&vm->owners, &body, sizeof(body), sizeof(*holder));
		*holder = *holder && *holder != id ? SEVERAL_HOLDERS : id;
	}
}

static void add_sections(struct vm *vm, u64 thread, u32 id)
{
	u64 link = cpython__member(cpython_of(vm), thread, THREAD_SECTION);

	for (size_t i = 0; link && !(link & SECTION_IS_LET_GO) && i < MAX_VALUES; i++) {
		u64 section[3];

		vm_read(&vm->layout, link & ~SECTION_HAS_TWO, section, sizeof(section));
		for (size_t k = 1; k <= (link & SECTION_HAS_TWO ? 2 : 1); k++)
			*(u32 *)map__get(&vm->owners, &section[k], sizeof(u64), sizeof(id)) = id;
		link = section[0];
	}
}

static void search_blocks(struct vm *vm)
{
	const struct vm_thread *thread;
	size_t passed = 0;

	vm->has_searched = true;
	map__for_each(thread, &vm->threads) {
		u64 frame = thread->addr ? cpython_top_frame(&vm->layout, thread->addr) : 0;

		if (frame && cpython_of(vm)->version->is_free_threaded)
			add_sections(vm, thread->addr, *(const u32 *)map__key(thread));
		for (size_t i = 0; frame && i < MAX_FRAMES && passed++ < MAX_FRAMES_IN_ALL; i++) {
			struct vm_frame raw;
			u64 previous = cpython_read_frame(&vm->layout, frame, &raw);

			if (raw.addr)
				add_blocks(vm, frame, &raw, *(const u32 *)map__key(thread));
			frame = previous;
		}
	}
}

/* Each of its waiters sleeps on a lock of its own, in Condition.wait(), whose "self" it is. */
u64 cpython__find_condition(struct vm *vm, u64 thread)
{
	u64 frame = cpython_top_frame(&vm->layout, thread);
	u64 self = vm_u64(&vm->layout, frame + cpython_of(vm)->offsets[FRAME_LOCALS]);

	return has_type(vm, self & ~REFERENCE_TAGS, "Condition") ? self & ~REFERENCE_TAGS : 0;
}

/* The name of the module, if the frame is of one of those functions of importlib. Interned. */
static const char *module_in(struct vm *vm, u64 frame, const struct vm_frame *raw,
			     const char *const *functions)
{
	const struct cpython *py = cpython_of(vm);
	u64 word = raw->addr ? vm__learn(vm, raw) : 0, name;
	const struct user_frame *code = map__find(&vm->frames, &word, sizeof(word));
	char text[MAX_VM_NAME];

	if (!code || !code->function || strcmp(code->file, IMPORT_FILE) != 0 ||
	    !function_is_listed(code->function, functions))
		return NULL;
	name = vm_u64(&vm->layout, frame + py->offsets[FRAME_LOCALS]) & ~REFERENCE_TAGS;
	return cpython__read_string(py, name, text) ? intern(text) : NULL;
}

/* The first such name in its innermost @most frames; with @wanted, only that one. */
static const char *find_module(struct vm *vm, u64 thread, size_t most, const char *const *functions,
			       const char *wanted)
{
	u64 frame = thread ? cpython_top_frame(&vm->layout, thread) : 0;

	for (size_t i = 0; frame && i < most; i++) {
		struct vm_frame raw;
		u64 previous = cpython_read_frame(&vm->layout, frame, &raw);
		const char *name = module_in(vm, frame, &raw, functions);

		if (name && (!wanted || name == wanted))
			return name;
		frame = previous;
	}
	return NULL;
}

static struct found_owner find_importer(struct vm *vm, u64 waiter)
{
	const char *module = find_module(vm, waiter, FRAMES_TO_IMPORT,
					 NAMES("_lock_unlock_module", "_find_and_load"), NULL);
	const struct vm_thread *thread;

	if (!module)
		return (struct found_owner){};
	map__for_each(thread, &vm->threads) {
		if (thread->addr != waiter && find_module(vm, thread->addr, MAX_FRAMES,
							  NAMES("_find_and_load_unlocked"), module))
			return (struct found_owner){
				*(const u32 *)map__key(thread),
				internf("it is importing %s, and so has that module's lock", module)
			};
	}
	return (struct found_owner){};
}

struct found_owner cpython__search_owner(struct vm *vm, u64 thread, u64 lock)
{
	u32 owner = owner_of_rlock(vm, thread, lock);
	const u32 *holder;

	if (owner)
		return (struct found_owner){ .own_id = owner };
	if (!vm->has_searched)
		search_blocks(vm);
	holder = map__find(&vm->owners, &lock, sizeof(lock));
	if (!holder)
		return find_importer(vm, thread);
	return (struct found_owner){ .own_id = *holder != SEVERAL_HOLDERS ? *holder : 0 };
}
