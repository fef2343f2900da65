// SPDX-License-Identifier: GPL-2.0
/* What the threads of a virtual machine wait for. */
#include "bpf_skel/vm/machines.h"
#include "runtime/vm.h"

struct vm_wait vm__read_wait(struct vm *vm, u32 own_id, u64 futex, u32 call_type, u64 sp)
{
	u64 thread = vm_notes_waits_in_thread(&vm->layout) ? vm__sleeper(vm, own_id) : 0;
	struct vm_wait wait = {};

	vm_read_wait(&vm->layout, own_id, thread, futex, call_type, sp, &wait);
	return wait;
}

const char *vm__name_monitor(struct vm *vm, u64 monitor)
{
	const struct user_frame *class;
	struct vm_frame raw;
	u64 word;

	vm_read_class(&vm->layout, monitor, &raw);
	word = vm__learn(vm, &raw);
	class = map__find(&vm->frames, &word, sizeof(word));
	return class->function;
}

enum primitive vm__settle(const struct runtime *runtime, enum primitive primitive,
			  enum parked_as as, u64 lock, u64 *addr)
{
	bool is_of_vm = runtime && runtime->vm;

	if (as == PARKED_FOR_GIL || as == PARKED_FOR_MONITOR) {
		*addr = lock;
		return as == PARKED_FOR_GIL ? PRIMITIVE_GIL : PRIMITIVE_MONITOR;
	}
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

u64 vm__gil_turn(struct vm *vm)
{
	return vm_u64(&vm->layout, vm->layout.cpython.gil + GIL_SWITCH_NUMBER);
}
