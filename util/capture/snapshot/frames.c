// SPDX-License-Identifier: GPL-2.0
#include "capture/snapshot/frames.h"

#include <string.h>

#define MAX_FRAMES 96
#define MAX_LOCALS 256
/* At the bottom of a Go function's frame lie the arguments of the one that it calls. */
#define GO_CALLEE_WORDS 2

static u64 read_word(u64 addr, void *context)
{
	const struct task_record *task = context;

	return process__read_number(is_goroutine(task->name.tid) ? task->name.pid : task->name.tid,
				    addr, sizeof(u64));
}

/* Makes @saved the registers of the frame's caller. */
static void restore(const struct process *process, const struct task_record *task,
		    const struct live_frame *frame, u64 saved[MAX_SAVED_REGS])
{
	const struct loaded_object *object = process__object_at(process, frame->ip - 1);
	struct binary *binary = object ? object->file->binary : NULL;

	for (unsigned int i = 0; i < NR_SAVED_REGS; i++) {
		struct kept_value kept =
			binary && !(frame->code->rule.flags & RULE_SIGNAL) ?
				binary__find_saved(binary, frame->ip - 1 - object->bias, i) :
				(struct kept_value){};

		if (kept.where == KEPT_IN_FRAME)
			saved[i] = read_word(frame->base + kept.at, (void *)task);
		else
			saved[i] = kept.where == KEPT_IN_REGISTER ? frame->saved[kept.at] : 0;
	}
}

struct live_stack live_stack__read(struct process *process, const struct user_namer *namer,
				   const struct task_record *task)
{
	struct live_stack stack = { .task = task };
	struct user_registers regs = task->regs;
	u64 saved[MAX_SAVED_REGS];

	memcpy(saved, task->saved, sizeof(saved));
	while (regs.ip && stack.frames.nr < MAX_FRAMES) {
		struct live_frame frame = { user_frame__get(process, namer, regs.ip), regs.ip,
					    .sp = regs.sp };

		if (frame.code->rule.flags & RULE_LAST)
			break;
		arch__unwind_step(&regs, frame.code->rule, read_word, (void *)task);
		frame.base = regs.sp;
		memcpy(frame.saved, saved, sizeof(saved));
		vec__push(&stack.frames, frame);
		if (!is_goroutine(task->name.tid))
			restore(process, task, &frame, saved);
	}
	return stack;
}

void live_stack__pointers(const struct live_stack *stack, const struct live_frame *frame,
			  u64_vec *values)
{
	if (is_goroutine(stack->task->name.tid))
		vec__push(values, read_word(arch__go_arguments(frame->base), (void *)stack->task));
	for (size_t i = 0; i < MAX_SAVED_REGS; i++)
		vec__push(values, frame->saved[i]);
}

void live_stack__locals(const struct live_stack *stack, const struct live_frame *frame,
			u64_vec *values)
{
	const struct task_name *name = &stack->task->name;
	bool is_go = is_goroutine(name->tid);
	u64 from =
		is_go ? arch__go_arguments(frame->sp) + GO_CALLEE_WORDS * sizeof(u64) : frame->sp;
	u64 words[MAX_LOCALS];
	size_t size = MIN(frame->base - MIN(from, frame->base), sizeof(words));

	size = process__read(is_go ? name->pid : name->tid, frame->base - size, words, size);
	for (size_t i = 0; i < size / sizeof(*words); i++)
		vec__push(values, words[i]);
}
