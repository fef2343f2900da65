// SPDX-License-Identifier: GPL-2.0
/* The stacks of sleeping threads, read from outside. */
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "capture/snapshot/inspector.h"
#include "runtime/hints.h"

#include <string.h>
#include <sys/syscall.h>

/* One read serves the frames of most stacks. */
#define TOP_BYTES 2048

struct stack_reader {
	u32 tid;
	u64 sp;
	size_t size;
	char top[TOP_BYTES];
};

static u64 read_word(u64 addr, void *context)
{
	const struct stack_reader *reader = context;
	u64 word;

	if (addr < reader->sp || addr - reader->sp + sizeof(word) > reader->size)
		return process__read_number(reader->tid, addr, sizeof(word));
	memcpy(&word, reader->top + (addr - reader->sp), sizeof(word));
	return word;
}

struct process *inspector__process(struct inspector *in, const struct task_record *record)
{
	u64 *space = map__get(&in->spaces, &record->name.pid, sizeof(u32), sizeof(*space));

	if (*space)
		return processes__get(&in->processes, *space);
	*space = process__space(record->name.pid);
	return *space ? processes__update(&in->processes, *space, record->name.tid) : NULL;
}

static struct stack_reading read_frames(const struct sleeper *sleeper, bool is_futex, size_t most)
{
	const struct user_frame *frames[MAX_STACK_WORDS];
	size_t depth =
		vm__frames_of(sleeper->process, sleeper->namer, sleeper->ips, sleeper->nr, frames);
	struct stack_reading read = {};
	size_t caller;

	if (is_futex)
		caller = runtime__find_futex_caller(frames, depth, &read.primitive);
	else
		caller = runtime__find_caller(frames, depth, &read.primitive);
	read.idleness = home_made__judge(frames, depth, caller);
	read.runtime = runtime__of_stack(frames, depth);
	read.word_offset = runtime__word_offset(sleeper->process, frames, sleeper->ips, depth);
	read.site = parking__site(frames, depth);
	read.lock_name = runtime__lock_in_frames(frames, depth);
	read.stack = user_stack__from(frames, depth, caller, most, runtime__is_locking);
	read.passes_two = is_futex && read.primitive == PRIMITIVE_FUTEX &&
			  home_made__passes_two(sleeper->process, sleeper->ips, sleeper->nr);
	read.hints = hints__of(frames, depth, caller, read.primitive);
	read.own_frame = hints__own_frame(frames, depth, read.stack);
	/* Glue says nothing of where a thread is. */
	read.whole = sleeper->process->vm && read.stack ?
			     read.stack :
			     user_stack__from(frames, depth, 0, most, runtime__is_locking);
	return read;
}

static void unwind(struct inspector *in, struct thread_details *details)
{
	const struct task_record *record = &details->record;
	const struct user_namer namer = { runtime__amend_frame, in->opts->symbols.lines };
	struct stack_reader reader = { .tid = record->name.tid, .sp = record->regs.sp };
	size_t most = in->opts->max_stack ?: DEFAULT_MAX_STACK, key_size;
	struct {
		u64 space, call, ips[MAX_WALK_WORDS];
	} key;
	struct sleeper sleeper = { .process = details->process,
				   .namer = &namer,
				   .regs = record->regs,
				   .saved = in->skel ? record->saved : NULL,
				   .futex = record->args[0],
				   .read = read_word,
				   .context = &reader,
				   .ips = key.ips };
	struct stack_reading *known;
	struct parking_route route;
	u64 route_key;

	reader.size = process__read(reader.tid, reader.sp, reader.top, sizeof(reader.top));
	key.space = details->process->space;
	key.call = record->call;
	inspector__vm(in, details->process);
	sleeper.nr =
		vm__unwind_sleeper(details->process, &namer, reader.tid,
				   (struct vm_stack){ sleeper.regs, read_word, .context = &reader },
				   key.ips, most + INTERNAL_FRAMES);
	key_size = (char *)(key.ips + sleeper.nr) - (char *)&key;
	known = map__find(&in->readings, &key, key_size);
	if (!known) {
		known = map__add(&in->readings, &key, key_size, sizeof(*known));
		*known = read_frames(&sleeper, record->call == SYS_futex, most);
	}
	details->read = *known;
	if (known->site && parking__find_route(&sleeper, &route, &route_key))
		details->parked = parking__follow(&sleeper, &route);
}

const struct thread_details *inspector__unwind(struct inspector *in, struct thread_snapshot *thread)
{
	struct thread_details *details = inspector__details(in, thread);

	if (!details->record.regs.ip)
		return NULL;
	/* Even if its stack is known already, since the finders go on to read its locks. */
	if ((details->record.flags & TASK_HAS_LOCKED_MEMORY) &&
	    processes__is_locked(&in->processes, thread->party.pid, thread->party.tid)) {
		snapshot__note(&in->snapshot, LOCKED_MEMORY_NOTE);
		return NULL;
	}
	if (details->process)
		return details;
	details->process = inspector__process(in, &details->record);
	if (!details->process) {
		if (!proc__is_gone(thread->party.tid))
			snapshot__note(
				&in->snapshot,
				"another user's program cannot be read, so its locks are unknown: "
				"run it as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
		return NULL;
	}
	/* It may have been taken since; and without BPF, nothing has told yet. */
	if (processes__is_locked(&in->processes, thread->party.pid, thread->party.tid)) {
		snapshot__note(&in->snapshot, LOCKED_MEMORY_NOTE);
		details->process = NULL;
		return NULL;
	}
	unwind(in, details);
	return details;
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
