// SPDX-License-Identifier: GPL-2.0
/*
 * The qualified names of functions, up to CPython 3.10.
 *
 * There, the code of Condition.wait() knows only that it is "wait". The whole name is in the
 * function object, to which neither code nor frame leads back. But a frame has its module's
 * variables, and those lead to the module's functions and classes. An inner function's name follows
 * its code among the constants of the outer one. So a module is indexed when a frame first needs
 * it.
 *
 * A name from the index counts only if it ends with the code's own.
 */
#include "base/text.h"
#include "base/units.h"
#include "runtime/cpython/cpython.h"

#include <string.h>

#define MAX_OBJECTS 20000
#define MAX_DEPTH 6
#define MAX_INDEXED 262144
/* A module that is still being imported gets more functions. */
#define INDEX_KEEPS_NS (2 * NSEC_PER_SEC)

/* These are the same from 3.8 to 3.10. */
#define DICT_KEYS 32
#define TYPE_FLAGS 168
#define TYPE_DICT 264
#define TYPE_IS_OF_HEAP BIT(9)
#define TYPE_IS_METACLASS BIT(31)

struct dict_keys {
	u64 references, nr_slots, look_up, nr_free, nr_entries; /* the slots follow */
};

struct dict_entry {
	u64 hash, key, value;
};

struct indexer {
	struct cpython *py;
	u64 globals;
	size_t nr_objects;
};

static void add_object(struct indexer *ix, u64 object, int depth);

static void add_code(struct indexer *ix, u64 code, u64 name, int depth)
{
	struct cpython *py = ix->py;
	u64 constants = cpython__member(py, code, CODE_CONSTANTS),
	    nr = cpython__length(py, constants);

	*(u64 *)map__get(&py->vm.names, &code, sizeof(code), sizeof(name)) = name;
	for (u64 i = 0; depth < MAX_DEPTH && i < nr && ix->nr_objects++ < MAX_OBJECTS; i++) {
		u64 inner = cpython__item(py, constants, i);

		if (cpython__member(py, inner, OBJECT_TYPE) == py->code_type)
			add_code(ix, inner, cpython__item(py, constants, i + 1), depth + 1);
	}
}

static void add_values(struct indexer *ix, u64 dict, int depth)
{
	const struct vm *vm = &ix->py->vm;
	u64 at = dict ? vm_u64(&vm->layout, dict + DICT_KEYS) : 0;
	struct dict_entry *entries;
	struct dict_keys keys;

	vm_read(&vm->layout, at, &keys, sizeof(keys));
	at += sizeof(keys) + keys.nr_slots * (keys.nr_slots <= UINT8_MAX ? 1 : 2);
	if (!keys.nr_entries || keys.nr_entries > MAX_OBJECTS || depth >= MAX_DEPTH)
		return;
	entries = vm__read_bytes(vm, at, keys.nr_entries * sizeof(*entries), ~0ULL);
	for (u64 i = 0; entries && i < keys.nr_entries && ix->nr_objects++ < MAX_OBJECTS; i++)
		add_object(ix, entries[i].value, depth + 1);
	free(entries);
}

static bool is_wrapper(const struct cpython *py, u64 type)
{
	char name[sizeof("staticmethod")];

	return vm__read_c_string(&py->vm,
				 vm_u64(&py->vm.layout, type + py->vm.layout.cpython.type_name),
				 name, sizeof(name)) &&
	       function_is_listed(name, NAMES("staticmethod", "classmethod", "property"));
}

static void add_object(struct indexer *ix, u64 object, int depth)
{
	struct cpython *py = ix->py;
	const struct vm_layout *vm = &py->vm.layout;
	u64 type = cpython__member(py, object, OBJECT_TYPE);

	if (type == py->function_type) {
		u64 code = cpython__member(py, object, FUNCTION_CODE);

		/* One that was imported is left to its own module. */
		if (cpython__member(py, object, FUNCTION_GLOBALS) == ix->globals)
			add_code(ix, code, cpython__member(py, object, FUNCTION_NAME), depth);
		/* A decorator leaves what it has wrapped there. */
		add_values(ix, cpython__member(py, object, FUNCTION_ATTRIBUTES), depth);
	} else if (vm_u64(vm, type + TYPE_FLAGS) & TYPE_IS_METACLASS) {
		if (vm_u64(vm, object + TYPE_FLAGS) & TYPE_IS_OF_HEAP)
			add_values(ix, vm_u64(vm, object + TYPE_DICT), depth);
	} else if (depth > 1 && depth < MAX_DEPTH && is_wrapper(py, type)) {
		add_object(ix, cpython__member(py, object, OBJECT_BODY), depth + 1);
	}
}

static bool take_indexed(struct cpython *py, u64 code, char name[MAX_VM_NAME])
{
	const u64 *string = map__find(&py->vm.names, &code, sizeof(code));
	char whole[MAX_VM_NAME];
	const char *dot;

	if (!string || !cpython__read_string(py, *string, whole))
		return false;
	dot = strrchr(whole, '.');
	if (strcmp(dot ? dot + 1 : whole, name) != 0)
		return false;
	memcpy(name, whole, MAX_VM_NAME);
	return true;
}

void cpython__qualify(struct cpython *py, const struct vm_frame *raw, char name[MAX_VM_NAME])
{
	u64 *indexed_at;

	if (!strcmp(name, "<module>") || take_indexed(py, raw->addr, name))
		return;
	if (map__size(&py->vm.names) > MAX_INDEXED)
		map__clear(&py->vm.names);
	indexed_at = map__get(&py->vm.names, &raw->scope, sizeof(raw->scope), sizeof(*indexed_at));
	if (*indexed_at && now_ns() - *indexed_at < INDEX_KEEPS_NS)
		return;
	*indexed_at = now_ns();
	add_values(&(struct indexer){ py, raw->scope, 0 }, raw->scope, 0);
	take_indexed(py, raw->addr, name);
}
