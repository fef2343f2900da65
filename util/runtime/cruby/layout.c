// SPDX-License-Identifier: GPL-2.0
/*
 * Which release of CRuby a file is, and where that keeps things in a process.
 *
 * A stripped file has no symbol for the machine, nor for the names of methods. So its variables are
 * searched for both: the machine's main thread points back to it, and the name of the id '+' is
 * "+". That also tests the version's offsets, which do not fit every C library or architecture.
 */
#include "base/intern.h"
#include "runtime/cruby/cruby.h"

#include <stdio.h>
#include <string.h>

#define MAX_VARIABLES_BYTES (4 << 20)
#define PAGE_WORDS 512
#define MAX_FIBER_BYTES 4096
#define MAX_GROWTH_BYTES 64
#define FIRST_WITH_TIMER_THREAD CRUBY_VERSION(3, 3, 0)

/* 0 for a preview too. */
static u32 version_of(const struct vm *vm, const struct loaded_object *object,
		      char text[MAX_VM_NAME])
{
	u32 parts[3];
	char *at = text;

	vm__read_c_string(vm, vm__symbol(object, "ruby_version"), text, sizeof("10.10.10"));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++, at += !!*at)
		parts[i] = strtoul(at, &at, 10) % 256;
	if ((s32)vm_u32(&vm->layout, vm__symbol(object, "ruby_patchlevel")) < 0)
		return 0;
	return CRUBY_VERSION(parts[0], parts[1], parts[2]);
}

static bool is_machine(const struct cruby *rb, u64 machine)
{
	const struct vm_layout *vm = &rb->vm.layout;
	u64 thread = cruby__member(rb, machine, RB_MAIN_THREAD), head;

	if (!address_or_zero(thread) || cruby__member(rb, thread, RB_THREAD_VM) != machine ||
	    cruby__member(rb, cruby__member(rb, thread, RB_THREAD_CONTEXT), RB_CONTEXT_THREAD) !=
		    thread)
		return false;
	head = cruby__member(rb, thread, RB_THREAD_RACTOR) + rb->offsets[RB_RACTOR_THREADS];
	return vm_u64(vm, head) == thread + rb->offsets[RB_THREAD_LINK];
}

static bool has_names(const struct cruby *rb, u64 array)
{
	char text[MAX_VM_NAME];

	return cruby__read_id(rb, array, '+', text) && !strcmp(text, "+");
}

/* The variables come last in the file's memory. */
static void search_variables(struct cruby *rb, const struct loaded_object *object)
{
	u64 words[PAGE_WORDS],
		at = (object->end + sizeof(words) - 1) / sizeof(words) * sizeof(words);
	u64 first = object->end - MIN(object->end - object->start, MAX_VARIABLES_BYTES);

	while (at > first && !(rb->machine && rb->names)) {
		at -= sizeof(words);
		vm_read(&rb->vm.layout, at, words, sizeof(words));
		for (size_t i = 0; i < PAGE_WORDS; i++) {
			u64 word = words[i];

			if (!address_or_zero(word) || word % sizeof(u64) ||
			    word <= UINT32_MAX / 1024 ||
			    (word >= object->start && word < object->end))
				continue;
			if (!rb->machine && is_machine(rb, word))
				rb->machine = word;
			if (!rb->names && has_names(rb, word))
				rb->names = at + i * sizeof(u64);
		}
	}
}

/* Where a fiber has its thread: its context is a part of it. */
static u64 find_fiber_thread(const struct cruby *rb, u64 thread)
{
	u64 context = cruby__member(rb, thread, RB_THREAD_CONTEXT);

	return context - cruby__member(rb, context, RB_CONTEXT_FIBER) +
	       rb->offsets[RB_CONTEXT_THREAD];
}

/*
 * A release of fixes may add to the scheduler's part of a thread. What follows that part is found
 * by two arrays, side by side, that every thread has.
 */
static bool fit_thread(struct cruby *rb, u64 thread)
{
	for (u16 growth = 0; growth <= MAX_GROWTH_BYTES; growth += sizeof(u64)) {
		u64 at = thread + growth;

		if (cruby__is_array(rb, cruby__member(rb, at, RB_THREAD_INTERRUPTS)) &&
		    cruby__is_array(rb,
				    cruby__member(rb, at + sizeof(u64), RB_THREAD_INTERRUPTS))) {
			rb->offsets[RB_THREAD_MUTEX] += growth;
			rb->offsets[RB_THREAD_NAME] += growth;
			return true;
		}
	}
	return false;
}

enum vm_state cruby__open(struct vm *vm, const struct loaded_object *object)
{
	char text[MAX_VM_NAME];
	const u32 number = version_of(vm, object, text);
	const struct cruby_version *version = cruby_version__find(number);
	struct cruby *rb = cruby_of(vm);
	const u16 *at = rb->offsets;
	u64 main, fiber_thread;

	vm->problem = internf("a build of Ruby %s whose layout is not known", text);
	if (!version)
		return *text ? VM_UNKNOWN : VM_STARTING;
	memcpy(rb->offsets, version->offsets, sizeof(rb->offsets));
	/* One of the last classes to be made. */
	if (!vm_u64(&vm->layout, vm__symbol(object, "rb_cRational")))
		return VM_STARTING;
	search_variables(rb, object);
	main = cruby__member(rb, rb->machine, RB_MAIN_THREAD);
	fiber_thread = find_fiber_thread(rb, main);
	if (!rb->machine || !rb->names || fiber_thread >= MAX_FIBER_BYTES || !fit_thread(rb, main))
		return VM_UNKNOWN;
	rb->ractor = cruby__member(rb, main, RB_THREAD_RACTOR);
	vm->knows_layout = true;
	vm->layout.kind = VM_CRUBY;
	vm->layout.cruby = (struct cruby_layout){
		.main_thread = rb->machine + at[RB_MAIN_THREAD],
		.threads = rb->ractor + at[RB_RACTOR_THREADS],
		.gvl = rb->ractor + at[RB_RACTOR_GVL],
		.running = rb->ractor + at[RB_RACTOR_RUNNING],
		.own_pid = vm__own_id(vm, vm->layout.pid),
		.gvl_bytes = at[RB_GVL_BYTES],
		.thread_link = at[RB_THREAD_LINK],
		.context = at[RB_THREAD_CONTEXT],
		.thread_id = at[RB_THREAD_ID],
		.queue_link = at[RB_THREAD_QUEUE_LINK],
		.awaited_mutex = at[RB_THREAD_MUTEX],
		.native_thread = at[RB_THREAD_NATIVE],
		.stack = at[RB_CONTEXT_STACK],
		.stack_size = at[RB_CONTEXT_STACK_SIZE],
		.top_frame = at[RB_CONTEXT_FRAME],
		.frame_bytes = at[RB_FRAME_BYTES],
		.body = at[RB_ISEQ_BODY],
		.location = at[RB_BODY_LOCATION],
		.called_id = at[RB_METHOD_ID],
		.data = at[RB_DATA],
		.mutex_owner = at[RB_MUTEX_THREAD],
		.fiber_thread = at[RB_MUTEX_THREAD] ? 0 : fiber_thread,
		.wakes_for_gvl = number >= FIRST_WITH_TIMER_THREAD,
	};
	return VM_READY;
}
