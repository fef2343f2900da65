// SPDX-License-Identifier: GPL-2.0
/* The stacks of a virtual machine's threads. The walk is that of unwind.bpf.h. */
#include "base/intern.h"
#include "bpf_skel/vm/machines.h"
#include "runtime/vm.h"

/* As many as the kernel has rules for. */
#define MAX_KNOWN_FRAMES 65536
/* The most that a compiler reserves for its code. */
#define MAX_GENERATED_BYTES (256ULL << 20)

static struct user_frame *known(const struct vm *vm, const struct vm_frame *raw)
{
	u64 word = vm_word(&vm->layout, raw);

	return map__find(&vm->frames, &word, sizeof(word));
}

static struct user_frame *describe(struct vm *vm, const struct vm_frame *raw)
{
	u64 word = vm_word(&vm->layout, raw);
	struct user_frame *frame = map__get(&vm->frames, &word, sizeof(word), sizeof(*frame));

	*frame = (struct user_frame){ .vm = vm->runtime, .file = vm->file };
	if (!vm->runtime->vm->describe(vm, raw, frame))
		*frame = user_frame__unknown();
	return frame;
}

u64 vm__learn(struct vm *vm, const struct vm_frame *raw)
{
	if (!known(vm, raw))
		describe(vm, raw);
	return vm_word(&vm->layout, raw);
}

struct user_frame *vm__add_outer_frame(struct vm *vm, struct user_frame *inner)
{
	/* Under its inner frame's address, which no word can be. */
	struct user_frame *outer = map__get(&vm->frames, &inner, sizeof(u64), sizeof(*outer));

	*outer = (struct user_frame){ .vm = vm->runtime, .file = vm->file };
	inner->inlined_in = outer;
	return outer;
}

void vm__make_room(struct vm *vm)
{
	if (map__size(&vm->frames) < MAX_KNOWN_FRAMES)
		return;
	map__clear(&vm->frames);
	map__clear(&vm->names);
	vm->layout.salt = route_key_step(vm->layout.salt, 1);
	vm->is_installed = false;
}

bool vm__has_generated(const struct vm *vm, u64 addr)
{
	return vm && vm_has_generated(&vm->layout, addr);
}

/* That memory is one piece, so all between the files on both sides may be taken for it. */
void vm__claim_code(struct process *process, u64 addr)
{
	struct vm *vm = process->vm;
	u64 start = addr - MIN(addr, MAX_GENERATED_BYTES), end = addr + MAX_GENERATED_BYTES;

	if (!vm || vm->state != VM_READY || !vm->runtime->vm->compiles_anywhere ||
	    vm__has_generated(vm, addr) || process__object_at(process, addr - 1))
		return;
	vec__for_each(object, &process->objects) {
		if (object->end <= addr)
			start = MAX(start, object->end);
		else
			end = MIN(end, object->start);
	}
	vm->layout.code_start = start;
	vm->layout.code_end = end;
	vm->is_installed = false;
}

static u64 generated_word(struct vm *vm, const struct vm_stack *stack, bool is_top)
{
	const u64 ip = stack->regs.ip;
	const int offset = vm_method_offset(&vm->layout, ip);
	const struct vm_frame where = { ip, .position = WHERE_IS_CHECK };
	struct vm_frame raw = { ip, .position = is_top ? AT_INTERRUPTION : AT_RETURN };
	const struct user_frame *check = known(vm, &where);

	if (vm_lists_frames(&vm->layout))
		return vm__learn(vm, &(struct vm_frame){ .addr = GENERATED_CODE });
	if (offset) {
		vm_read_method(&vm->layout, stack->read(stack->regs.bp + offset, stack->context),
			       &raw);
		return vm__learn(vm, &raw);
	}
	if (check)
		raw.check = vm_u32(&vm->layout, ip + check->rule.base_offset);
	/* Other code may lie there by now. */
	if (!check || !known(vm, &raw)) {
		raw.check = vm_u32(&vm->layout, ip + describe(vm, &where)->rule.base_offset);
		describe(vm, &raw)->check_word = vm_word(&vm->layout, &where);
	}
	return vm_word(&vm->layout, &raw);
}

size_t vm__read_frames(struct vm *vm, u32 own_id, struct vm_frame frames[MAX_VM_FRAMES])
{
	u64 thread = vm_lists_frames(&vm->layout) ? vm__sleeper(vm, own_id) : 0;
	struct vm_cursor at = {};
	size_t nr = 0;

	if (thread)
		vm_list_frames(&vm->layout, thread, &at);
	while (at.inner && nr < MAX_VM_FRAMES)
		vm_read_frame(&vm->layout, &at, &frames[nr++]);
	return nr;
}

/* Takes the frames of one segment off @stack, and returns how many words it has added. */
static size_t add_segment(struct vm *vm, struct vm_stack *stack, u64 *words, size_t most)
{
	size_t nr = 0;

	while (stack->nr_frames && nr < most) {
		const struct vm_frame *raw = stack->frames++;

		stack->nr_frames--;
		if (raw->addr)
			words[nr++] = vm__learn(vm, raw);
		if (raw->position & ENDS_SEGMENT)
			break;
	}
	return nr;
}

size_t vm__unwind(struct process *process, const struct user_namer *namer,
		  const struct vm_stack *start, u64 *words, size_t most)
{
	struct vm_stack stack = *start;
	struct vm *vm = process->vm;
	size_t nr = 0;

	if (!vm__can_be_read(vm))
		return user_stack__unwind(process, namer, stack.regs, stack.read, stack.context,
					  words, most);
	most *= STEPS_FOR_A_WORD;
	while (stack.regs.ip && nr < most) {
		u64 word = vm__has_generated(vm, stack.regs.ip) ? generated_word(vm, &stack, !nr) :
								  stack.regs.ip;
		struct unwind_rule rule = user_frame__get(process, namer, word)->rule;

		words[nr++] = word;
		if (rule.flags & RULE_RUNS_SEGMENT)
			nr += add_segment(vm, &stack, words + nr, most - nr);
		if ((rule.flags | user_frame__get(process, namer, words[nr - 1])->rule.flags) &
		    RULE_LAST)
			break;
		arch__unwind_step(&stack.regs, rule, stack.read, stack.context);
	}
	return nr;
}

size_t vm__unwind_sleeper(struct process *process, const struct user_namer *namer, u32 tid,
			  struct vm_stack stack, u64 *words, size_t most)
{
	struct vm_frame frames[MAX_VM_FRAMES];

	stack.frames = frames;
	stack.nr_frames = 0;
	if (vm__can_be_read(process->vm))
		stack.nr_frames =
			vm__read_frames(process->vm, vm__own_id(process->vm, tid), frames);
	return vm__unwind(process, namer, &stack, words, most);
}

size_t vm__frames_of(struct process *process, const struct user_namer *namer, const u64 *words,
		     size_t nr_words, const struct user_frame *frames[MAX_STACK_WORDS])
{
	bool drops_glue = false;
	size_t nr = 0;

	for (size_t i = 0; i < nr_words; i++) {
		for (const struct user_frame *frame = user_frame__get(process, namer, words[i]);
		     frame && nr < MAX_STACK_WORDS; frame = frame->inlined_in) {
			if (frame->is_glue && drops_glue)
				continue;
			frames[nr++] = frame;
			drops_glue |= process->vm && !frame->is_glue &&
				      (frame->vm || !runtime__is_internal(frame));
		}
	}
	return nr;
}
