// SPDX-License-Identifier: GPL-2.0
/*
 * The readers of CPython, HotSpot and CRuby, on memory of our own in which nothing adds up. It is
 * full of pointers into itself, so every list is a cycle; and the layouts, which the target gives
 * too, are as random. The sanitizers and the clock judge most of it.
 */
#include "runtime/cpython/cpython.h"
#include "runtime/cruby/cruby.h"
#include "runtime/hotspot/hotspot.h"

#include "helpers.h"

#include <unistd.h>

#define NR_WORDS 512
#define ROUNDS 30
#define TRIES 100

static u64 heap[NR_WORDS + 128];
static struct processes processes;

static u64 any_place(void)
{
	return (u64)&heap[test_random() % NR_WORDS];
}

static u16 any_offset(void)
{
	return test_random() % 32 * 8;
}

/* Mostly what gets a reader past its next check. */
static u64 any_word(u64 favourite)
{
	const u64 choices[] = { any_place(),	     any_place(),
				any_place(),	     favourite,
				favourite,	     test_random() % 8,
				test_random() % 300, -(test_random() % 8),
				test_random() };

	return choices[test_random() % ARRAY_SIZE(choices)];
}

static void scramble(struct vm *vm, const struct runtime *runtime, u32 kind, u64 favourite)
{
	for (size_t i = 0; i < ARRAY_SIZE(heap); i++)
		heap[i] = any_word(favourite);
	vm->runtime = runtime;
	vm->state = VM_READY;
	vm->processes = &processes;
	vm->layout.kind = kind;
	vm->layout.pid = getpid();
}

static void scramble_offsets(u16 *first, const u16 *last)
{
	while (first <= last)
		*first++ = any_offset();
}

static u64 read_stack(u64 addr __maybe_unused, void *context __maybe_unused)
{
	return any_word(0);
}

static void read_everything(struct vm *vm)
{
	struct process process = { .vm = vm, .managed_frames = &vm->frames };
	const struct user_namer namer = { .amend = runtime__amend_frame };
	struct vm_frame frames[MAX_VM_FRAMES];
	const struct user_frame *frame;
	u64 words[MAX_WALK_WORDS];

	vm__list_threads(vm);
	for (size_t i = 0; i < TRIES; i++) {
		struct vm_frame raw = { any_place(), test_random() % 2 ? any_word(0) : 0,
					test_random() % 6, any_place() };
		struct vm_stack stack = { { any_place(), any_place(), any_place(), any_place() },
					  .read = read_stack };

		vm__learn(vm, &raw);
		assert_true(vm__unwind(&process, &namer, &stack, words, 8) <= ARRAY_SIZE(words));
	}
	for (u32 id = 1; id < 4; id++) {
		assert_true(vm__read_frames(vm, id, frames) <= MAX_VM_FRAMES);
		vm__read_wait(vm, id, any_place(), 0, (u64)heap);
		assert_true(vm__owner(vm, any_word(0)) < MAX_PIDS);
		if (vm->runtime->vm->read_section)
			assert_true(vm->runtime->vm->read_section(vm, any_place(), id, frames) <=
				    MAX_VM_FRAMES);
	}
	map__for_each(frame, &vm->frames)
		assert_true(!frame->function || strlen(frame->function) <= 2 * MAX_VM_NAME);
	map__clear(&process.frames);
}

static void forget(struct vm *vm)
{
	map__clear(&vm->frames);
	map__clear(&vm->threads);
	map__clear(&vm->owners);
	map__clear(&vm->names);
}

TEST(garbage_in_cpython)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		struct cpython py = { .version =
					      round % 3 ?
						      cpython_version__find(8 + round % 8, false) :
						      cpython_version__find(13 + round % 2, true),
				      .code_type = any_place(),
				      .function_type = any_place() };
		struct cpython_layout *layout = &py.vm.layout.cpython;

		scramble(&py.vm, &cpython_runtime, VM_CPYTHON, py.code_type);
		scramble_offsets(py.offsets, &py.offsets[NR_CPYTHON_MEMBERS - 1]);
		scramble_offsets(&layout->next_interpreter, &layout->type_name);
		/* An offset of 0 tells that a release lacks the member. */
		for (size_t i = 0; i < NR_CPYTHON_MEMBERS; i++)
			py.offsets[i] *= !!py.version->offsets[i];
		layout->globals *= py.version->minor < 11;
		layout->instruction_shift %= 2;
		layout->interpreters = any_place();
		layout->gil = any_place();
		read_everything(&py.vm);
		assert_true(cpython__search_owner(&py.vm, any_place(), any_place()).own_id <
			    MAX_PIDS);
		vm__name_by_class(&py.vm, any_place());
		forget(&py.vm);
	}
}

TEST(garbage_in_hotspot)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		struct hotspot hs = { .version = 8 + round % 18, .array_bytes = any_offset() };
		struct hotspot_layout *layout = &hs.vm.layout.hotspot;

		scramble(&hs.vm, &hotspot_runtime, VM_HOTSPOT, any_place());
		for (size_t i = 0; i < NR_HOTSPOT_MEMBERS; i++)
			hs.entries[i] =
				(struct hotspot_entry){ any_offset(), 2 << test_random() % 3,
							test_random() % 4 };
		hs.entries[HS_CODE_HEAPS] = (struct hotspot_entry){ any_place(), 8, true };
		scramble_offsets(&layout->nr_threads, &layout->exclusive_owner);
		layout->thread_list = any_place();
		hs.vm.layout.code_start = layout->interpreter_start = (u64)heap;
		layout->interpreter_end = (u64)&heap[NR_WORDS / 4];
		hs.vm.layout.code_end = (u64)&heap[NR_WORDS];
		read_everything(&hs.vm);
		vm__name_by_class(&hs.vm, any_place());
		forget(&hs.vm);
	}
}

TEST(garbage_in_cruby)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		struct cruby rb = { .machine = any_place(),
				    .ractor = any_place(),
				    .names = any_place() };
		struct cruby_layout *layout = &rb.vm.layout.cruby;
		/* The flags of a String, an Array and a Mutex. */
		const u64 flags[] = { 0x5, 0x7, VALUE_IS_DATA, FRAME_MAGIC_CFUNC };
		char text[MAX_VM_NAME];

		scramble(&rb.vm, &cruby_runtime, VM_CRUBY, flags[round % ARRAY_SIZE(flags)]);
		scramble_offsets(rb.offsets, &rb.offsets[NR_CRUBY_MEMBERS - 1]);
		scramble_offsets(&layout->gvl_bytes, &layout->wakes_for_gvl);
		layout->main_thread = any_place();
		layout->threads = any_place();
		layout->gvl = layout->running = any_place();
		layout->own_pid = 1;
		read_everything(&rb.vm);
		for (size_t i = 0; i < TRIES; i++) {
			assert_true(!cruby__read_id(&rb, any_place(), any_word(0), text) ||
				    strlen(text) < MAX_VM_NAME);
			assert_true(!cruby__read_string(&rb, any_place(), text) ||
				    strlen(text) < MAX_VM_NAME);
		}
		forget(&rb.vm);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(garbage_in_cpython),
					    cmocka_unit_test(garbage_in_hotspot),
					    cmocka_unit_test(garbage_in_cruby) };

	alarm(120);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
