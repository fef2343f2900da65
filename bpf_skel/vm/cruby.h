/* SPDX-License-Identifier: GPL-2.0 */
/* Reads CRuby's threads, frames and locks. The probes and the reader both use it. */
#ifndef PERF_LOCKS_BPF_SKEL_CRUBY_H
#define PERF_LOCKS_BPF_SKEL_CRUBY_H

#include "bpf_skel/vm/vm_data.h"

/* The start of rb_control_frame_t. */
struct cruby_frame {
	__u64 pc, sp, iseq, self, ep;
};

/* From a frame's ep, where its flags are. */
#define ENV_METHOD (-16)
#define FRAME_MAGIC 0x7fff0001
#define FRAME_MAGIC_CFUNC 0x55550001
#define FRAME_IS_C 0x80

#define VALUE_TYPE_MASK 0x1f
#define VALUE_IS_DATA 0x0c

/* A frame of Ruby has the body of its bytecode for an address. These are for the others. */
#define NO_BYTECODE 1
#define IN_C_METHOD 0 /* its check is the id of its name; 0 if it has none */

VM_READER __u64 cruby_next_thread(const struct vm_layout *vm, struct vm_cursor *at)
{
	const struct cruby_layout *rb = &vm->cruby;

	/* The second member of a link leads backwards. */
	at->outer = vm_u64(vm, (at->outer ?: rb->threads) + sizeof(__u64));
	return at->outer && at->outer != rb->threads ? at->outer - rb->thread_link : 0;
}

/* After a fork, some releases leave the parent's id in the main thread. */
VM_READER __u32 cruby_id_of(const struct vm_layout *vm, __u64 thread)
{
	const struct cruby_layout *rb = &vm->cruby;

	if (!thread)
		return 0;
	if (thread == vm_u64(vm, rb->main_thread))
		return rb->own_pid;
	return vm_u32(vm, (rb->native_thread ? vm_u64(vm, thread + rb->native_thread) : thread) +
				  rb->thread_id);
}

VM_READER __u64 cruby_top_frame(const struct vm_layout *vm, __u64 thread)
{
	return vm_u64(vm, vm_u64(vm, thread + vm->cruby.context) + vm->cruby.top_frame);
}

/* One that has ended has no frames, and its native thread may run another by now. */
VM_READER __u32 cruby_thread_id(const struct vm_layout *vm, __u64 thread)
{
	return cruby_top_frame(vm, thread) ? cruby_id_of(vm, thread) : 0;
}

/* They lie in an array, which ends with the outermost. */
VM_READER void cruby_list_frames(const struct vm_layout *vm, __u64 thread, struct vm_cursor *at)
{
	const struct cruby_layout *rb = &vm->cruby;
	__u64 context = vm_u64(vm, thread + rb->context);

	at->inner = vm_u64(vm, context + rb->top_frame);
	at->outer = vm_u64(vm, context + rb->stack) +
		    vm_u64(vm, context + rb->stack_size) * sizeof(__u64);
}

/* From the objects for its file and its names. */
VM_READER __u32 cruby_body_check(const struct vm_layout *vm, __u64 body)
{
	__u64 names[3];

	vm_read(vm, body + vm->cruby.location, names, sizeof(names));
	return route_key_step(route_key_step(names[0], names[1] << 32), names[2]);
}

/* All are one segment. The outermost frame is the machine's own, and ends the whole stack. */
VM_READER void cruby_read_frame(const struct vm_layout *vm, struct vm_cursor *at,
				struct vm_frame *frame)
{
	const struct cruby_layout *rb = &vm->cruby;
	struct cruby_frame control;
	__u32 flags;

	vm_read(vm, at->inner, &control, sizeof(control));
	*frame = (struct vm_frame){ NO_BYTECODE, 0, IN_C_METHOD, 0 };
	at->inner += rb->frame_bytes;
	if (at->inner >= at->outer) {
		frame->position = ENDS_SEGMENT;
		at->inner = 0;
		return;
	}
	flags = vm_u32(vm, control.ep);
	if ((flags & FRAME_MAGIC) == FRAME_MAGIC_CFUNC) {
		frame->check = vm_u32(vm, vm_u64(vm, control.ep + ENV_METHOD) + rb->called_id);
	} else if (!(flags & FRAME_IS_C) && control.iseq) {
		frame->addr = vm_u64(vm, control.iseq + rb->body) ?: NO_BYTECODE;
		frame->check = cruby_body_check(vm, frame->addr);
		frame->position = control.pc & ~ENDS_SEGMENT;
	}
}

/* The C structure of an object such as a Mutex, which the collector does not move; or 0. */
VM_READER __u64 cruby_data_of(const struct vm_layout *vm, __u64 object)
{
	if (!object || (vm_u8(vm, object) & VALUE_TYPE_MASK) != VALUE_IS_DATA)
		return 0;
	return address_or_zero(vm_u64(vm, object + vm->cruby.data));
}

VM_READER __u64 cruby_owner_of(const struct vm_layout *vm, __u64 mutex)
{
	const struct cruby_layout *rb = &vm->cruby;
	__u64 first = vm_u64(vm, mutex);

	if (!first)
		return 0;
	return vm_u64(vm, rb->fiber_thread ? first + rb->fiber_thread : mutex + rb->mutex_owner);
}

/* A thread has one condition variable, for the GVL and for all else. Its links tell which it is. */
VM_READER void cruby_read_wait(const struct vm_layout *vm, const struct vm_sleep *sleep,
			       struct vm_wait *wait)
{
	const struct cruby_layout *rb = &vm->cruby;
	__u64 link = sleep->thread + rb->queue_link, next = vm_u64(vm, link);
	__u64 mutex = cruby_data_of(vm, vm_u64(vm, sleep->thread + rb->awaited_mutex));
	__u32 yields = !sleep->is_at_mutex && sleep->futex - rb->gvl < rb->gvl_bytes;

	if (yields || (next && next != link && !(mutex && rb->wakes_for_gvl))) {
		*wait = (struct vm_wait){ rb->gvl, cruby_id_of(vm, vm_u64(vm, rb->running)),
					  PARKED_FOR_GVL, yields || sleep->is_at_mutex };
	} else if (sleep->is_at_mutex) {
		return;
	} else if (mutex) {
		*wait = (struct vm_wait){ mutex, cruby_id_of(vm, cruby_owner_of(vm, mutex)),
					  PARKED_FOR_MUTEX, rb->wakes_for_gvl };
	} else {
		__u64 self = cruby_top_frame(vm, sleep->thread) +
			     __builtin_offsetof(struct cruby_frame, self);

		wait->lock = address_or_zero(vm_u64(vm, self)) ?: sleep->thread;
		wait->as = PARKED_AS_FRAMES;
		wait->is_aside = rb->wakes_for_gvl;
	}
}

#endif
