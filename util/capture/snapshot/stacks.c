// SPDX-License-Identifier: GPL-2.0
/* The stacks of sleeping threads, read from outside. */
#include "base/intern.h"
#include "base/text.h"
#include "capture/snapshot/inspector.h"

#include <string.h>

struct process *inspector__process(struct inspector *in, const struct task_record *record)
{
	struct process *process = unwinder__process_of(in->unwinder, record);
	size_t nr_read = map__size(&in->spaces);

	if (!process)
		return NULL;
	map__get(&in->spaces, &process->space, sizeof(process->space), 0);
	if (map__size(&in->spaces) == nr_read)
		return process;
	return processes__update(&in->unwinder->processes, process->space, record->name.tid);
}

const struct thread_details *inspector__unwind(struct inspector *in, struct thread_snapshot *thread)
{
	struct thread_details *details = inspector__details(in, thread);
	const struct task_record *record = &details->record;
	const char *problem = NULL;
	struct process *process;

	if (!record->regs.ip)
		return NULL;
	/* Even if its stack is known already, since the finders go on to read its locks. */
	if (unwinder__is_locked(in->unwinder, record)) {
		snapshot__note(&in->snapshot, LOCKED_MEMORY_NOTE);
		return NULL;
	}
	/* A look has read the stack by now, or has found that it cannot. */
	if (in->window) {
		details->stack.process = unwinder__process_of(in->unwinder, record);
		return details->stack.process ? details : NULL;
	}
	process = inspector__process(in, record);
	if (process)
		inspector__vm(in, process);
	if (details->stack.process)
		details->stack.process = process;
	else
		problem = unwinder__read_sleeper(in->unwinder, record, NULL, &details->stack);
	if (problem)
		snapshot__note(&in->snapshot, problem);
	return details->stack.process ? details : NULL;
}

const struct stack *inspector__kernel_stack(struct inspector *in,
					    const struct thread_snapshot *thread)
{
	struct thread_details *details = inspector__details(in, thread);
	struct frame frames[STACK_MAX_DEPTH] = {};
	char line[LINE_MAX_BYTES];
	size_t nr = 0;
	FILE *file;

	if (details->kernel_stack || thread->state == 'R')
		return details->kernel_stack;
	snprintf(line, sizeof(line), "/proc/%u/stack", thread->party.tid);
	file = fopen(line, "re");
	/* "[<0>] pipe_read+0x4a/0x480" */
	while (file && nr < STACK_MAX_DEPTH && text__read_line(file, line) > 0) {
		const char *name = line + strcspn(line, " ");

		frames[nr++].name =
			*name ? intern_n(name + 1, strcspn(name + 1, "/")) : intern(line);
	}
	if (file)
		fclose(file);
	details->kernel_stack = stack__intern(frames, nr);
	return details->kernel_stack;
}
