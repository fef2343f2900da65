// SPDX-License-Identifier: GPL-2.0
/* What the threads of a virtual machine wait for. */
#include "bpf_skel/vm/machines.h"
#include "runtime/vm.h"

#define MAX_SITES 4096

struct site {
	const char *class;
	bool has_several;
};

struct vm_wait vm__read_wait(struct vm *vm, u32 own_id, u64 futex, u32 call_type, u64 sp)
{
	const struct vm_sleep sleep = { vm_notes_waits_in_thread(&vm->layout) ?
						vm__sleeper(vm, own_id) :
						0,
					futex, sp, own_id, futex_is_mutex(call_type) };
	struct vm_wait wait = {};

	vm_read_wait(&vm->layout, &sleep, &wait);
	return wait;
}

const char *vm__name_by_class(struct vm *vm, u64 lock)
{
	const struct user_frame *class;
	struct vm_frame raw = {};
	u64 word;

	vm_read_class(&vm->layout, lock, &raw);
	word = vm__learn(vm, &raw);
	class = map__find(&vm->frames, &word, sizeof(word));
	return class->function;
}

const char *vm__class_at(struct vm *vm, const struct stack *stack, const char *class)
{
	struct site *site;

	if (!stack)
		return class;
	if (map__size(&vm->sites) >= MAX_SITES)
		map__clear(&vm->sites);
	site = map__get(&vm->sites, &stack, sizeof(u64), sizeof(*site));
	site->has_several |= class && site->class && class != site->class;
	site->class = class ?: site->class;
	return class || !site->has_several ? site->class : NULL;
}

enum primitive vm__settle(const struct runtime *runtime, enum primitive primitive,
			  enum parked_as as, u64 lock, u64 *addr)
{
	static const enum primitive told[] = {
		[PARKED_FOR_MUTEX] = PRIMITIVE_MUTEX,
		[PARKED_FOR_OBJECT] = PRIMITIVE_MUTEX,
		[PARKED_FOR_SAFEPOINT] = PRIMITIVE_SAFEPOINT,
		[PARKED_FOR_GIL] = PRIMITIVE_GIL,
		[PARKED_FOR_GVL] = PRIMITIVE_GVL,
		[PARKED_FOR_MONITOR] = PRIMITIVE_MONITOR,
	};
	bool is_of_vm = runtime && runtime->vm;

	if (as < ARRAY_SIZE(told) && told[as]) {
		*addr = lock;
		return told[as];
	}
	/* The frames only suggest that one, where they name no other wait. */
	if (as && primitive == PRIMITIVE_GVL)
		primitive = PRIMITIVE_CONDVAR;
	/* What stands in a thread's structure says nothing of other waits. */
	if (as)
		*addr = is_of_vm && primitive != PRIMITIVE_MONITOR && primitive != PRIMITIVE_GIL ?
				lock :
				0;
	else if (primitive == PRIMITIVE_GIL ||
		 (is_of_vm && runtime->vm->parks_elsewhere && primitive != PRIMITIVE_INNER_MUTEX))
		*addr = 0;
	return primitive;
}

u32 vm__owner(struct vm *vm, u64 owner)
{
	return vm->runtime->vm->owner ? vm->runtime->vm->owner(vm, owner) : owner % MAX_PIDS;
}
