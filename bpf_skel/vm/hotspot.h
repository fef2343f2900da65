/* SPDX-License-Identifier: GPL-2.0 */
/* Reads HotSpot's threads, frames and locks. The probes and the reader both use it. */
#ifndef PERF_LOCKS_BPF_SKEL_HOTSPOT_H
#define PERF_LOCKS_BPF_SKEL_HOTSPOT_H

#include "bpf_skel/vm/vm_data.h"

/* Where an interpreted frame has these, from its frame pointer. */
#define FRAME_SENDER_SP (-8)
#define FRAME_METHOD (-24)

#define OBJECT_CLASS 8

/* A monitor's owner may be this mark. In its place, a wait has the monitor's address and a bit. */
#define ANONYMOUS_OWNER 1
#define OWNER_IS_ANONYMOUS (1ULL << 63)

/* 0 at the end. */
VM_READER __u64 hotspot_next_thread(const struct vm_layout *vm, struct vm_cursor *at)
{
	const struct hotspot_layout *hs = &vm->hotspot;

	if (hs->next_thread) {
		at->outer = vm_u64(vm, at->outer ? at->outer + hs->next_thread : hs->thread_list);
		return at->outer;
	}
	if (!at->outer) {
		__u64 list = vm_u64(vm, hs->thread_list);

		at->outer = vm_u64(vm, list + hs->threads);
		at->inner = vm_u32(vm, list + hs->nr_threads);
	}
	return at->inner ? vm_u64(vm, at->outer + --at->inner * sizeof(__u64)) : 0;
}

VM_READER __u32 hotspot_thread_id(const struct vm_layout *vm, __u64 thread)
{
	return vm_u32(vm, vm_u64(vm, thread + vm->hotspot.os_thread) + vm->hotspot.thread_id);
}

/* ZGC leaves references to an object that it has moved, until they are used. Those give 0. */
VM_READER __u64 hotspot_wide_reference(const struct vm_layout *vm, __u64 addr)
{
	const struct hotspot_layout *hs = &vm->hotspot;
	__u64 bits = vm_u64(vm, addr);

	if (hs->stale_bits && (bits & vm_u64(vm, hs->stale_bits)))
		return 0;
	return hs->color_bits ? bits >> (vm_u64(vm, hs->color_bits) % 64) : bits;
}

/* The object of a thread or a monitor, whose member for that is at @addr. */
VM_READER __u64 hotspot_object(const struct vm_layout *vm, __u64 addr)
{
	return hotspot_wide_reference(vm, vm->hotspot.has_handles ? vm_u64(vm, addr) : addr);
}

/* The object that a field of @object refers to. */
VM_READER __u64 hotspot_field(const struct vm_layout *vm, __u64 object, __u32 offset)
{
	const struct hotspot_layout *hs = &vm->hotspot;
	__u64 narrow;

	if (!object)
		return 0;
	if (!hs->has_narrow_references)
		return hotspot_wide_reference(vm, object + offset);
	narrow = vm_u32(vm, object + offset);
	return narrow ? hs->heap_base + (narrow << (hs->heap_shift % 64)) : 0;
}

VM_READER __u64 hotspot_class_of(const struct vm_layout *vm, __u64 object)
{
	const struct hotspot_layout *hs = &vm->hotspot;
	__u64 narrow;

	if (!hs->has_narrow_classes)
		return vm_u64(vm, object + OBJECT_CLASS);
	narrow = hs->class_in_mark ? vm_u64(vm, object) >> (hs->class_in_mark % 64) :
				     vm_u32(vm, object + OBJECT_CLASS);
	return narrow ? hs->class_base + (narrow << (hs->class_shift % 64)) : 0;
}

VM_READER __u32 hotspot_class_check(const struct vm_layout *vm, __u64 class)
{
	return vm_u32(vm, class + vm->hotspot.class_name);
}

/* From where its constant part lies, and the indices of its name and signature there. */
VM_READER __u32 hotspot_method_check(const struct vm_layout *vm, __u64 method)
{
	__u64 constant = vm_u64(vm, method + vm->hotspot.const_method);

	return route_key_step(constant, (__u64)vm_u32(vm, constant + vm->hotspot.method_name)
						<< 32);
}

VM_READER void hotspot_read_class(const struct vm_layout *vm, __u64 monitor, struct vm_frame *class)
{
	const struct hotspot_layout *hs = &vm->hotspot;
	__u64 object = hotspot_object(vm, monitor + hs->monitor_object);

	class->addr = object ? hotspot_class_of(vm, object) : 0;
	class->position = OF_CLASS;
	if (class->addr == hs->class_of_classes) {
		class->addr = vm_u64(vm, object + hs->mirrored_class);
		class->position = OF_MIRROR;
	}
	class->check = hotspot_class_check(vm, class->addr);
}

/* For a thread that sleeps. @wait is all zeros. */
VM_READER void hotspot_read_wait(const struct vm_layout *vm, const struct vm_sleep *sleep,
				 struct vm_wait *wait)
{
	const struct hotspot_layout *hs = &vm->hotspot;
	__u64 thread = sleep->thread, owner;

	/* That is the mutex beside the condition variable that it parks on. */
	wait->is_aside = sleep->is_at_mutex;
	wait->lock = vm_u64(vm, thread + hs->pending_monitor);
	if (wait->lock) {
		wait->as = PARKED_FOR_MONITOR;
		wait->owner = vm_u64(vm, wait->lock + hs->monitor_owner);
		if (wait->owner == ANONYMOUS_OWNER)
			wait->owner = wait->lock | OWNER_IS_ANONYMOUS;
		return;
	}
	if (sleep->is_at_mutex)
		return;
	wait->lock =
		hotspot_field(vm, hotspot_object(vm, thread + hs->thread_object), hs->park_blocker);
	if (!wait->lock)
		return;
	/* Only the frames tell whether it is a lock, and so whether it has that field. */
	wait->as = PARKED_AS_FRAMES;
	owner = hotspot_field(vm, wait->lock, hs->exclusive_owner);
	wait->owner = owner ? vm_u64(vm, owner + hs->native_thread) : 0;
}

#endif
