// SPDX-License-Identifier: GPL-2.0
#include "capture/user/sleeper.h"
#include "base/units.h"
#include "bpf_skel/vm/machines.h"
#include "capture/user/machines.h"
#include "locks/futex/identify.h"
#include "runtime/parking.h"

#include <string.h>
#include <sys/syscall.h>

#define MAX_READINGS 16384
#define REREAD_NS NSEC_PER_SEC

struct stack_reader {
	u32 tid;
	const struct stack_part *top;
	struct stack_part later;
	bool has_read_more;
};

struct unwound {
	u64 space, is_futex;
	u64 ips[MAX_WALK_WORDS];
};

struct reading {
	struct task_entry process;
	struct sleeper_stack stack;
};

void stack_part__copy(struct stack_part *part, u32 tid, u64 addr)
{
	part->addr = addr;
	part->size = process__read(tid, addr, part->bytes, sizeof(part->bytes));
}

static bool find_word(const struct stack_part *part, u64 addr, u64 *word)
{
	if (!part || addr < part->addr || addr - part->addr + sizeof(*word) > part->size)
		return false;
	memcpy(word, part->bytes + (addr - part->addr), sizeof(*word));
	return true;
}

static u64 read_word(u64 addr, void *context)
{
	struct stack_reader *reader = context;
	u64 word = 0;

	if (find_word(reader->top, addr, &word) || find_word(&reader->later, addr, &word))
		return word;
	reader->has_read_more = true;
	stack_part__copy(&reader->later, reader->tid, addr);
	find_word(&reader->later, addr, &word);
	return word;
}

struct process *unwinder__process_of(struct unwinder *u, const struct task_record *record)
{
	u64 space = record->space;

	if (!space)
		return NULL;
	if (!(record->flags & TASK_HAS_ERA))
		space |= processes__unloads(&u->processes, space).era << ERA_SHIFT;
	return processes__find(&u->processes, space) ?:
		       processes__update(&u->processes, space, record->name.tid);
}

/* Most libraries begin an era. But its mappings may have been read just before the library was. */
static bool may_have_new_code(struct process *process, const struct stack_part *top)
{
	if ((top && top->is_torn) ||
	    (process->was_read_again && now_ns() - process->read_time < REREAD_NS))
		return false;
	process->was_read_again = true;
	process->read_time = 0;
	return true;
}

static void unwind(struct unwinder *u, u32 tid, struct sleeper *sleeper, struct unwound *into)
{
	struct process *process = sleeper->process;
	const struct vm_stack stack = { sleeper->regs, read_word, .context = sleeper->context };
	size_t most = trace_opts__depth(u->opts) + NEAR_FRAMES + INTERNAL_FRAMES;
	size_t nr_known = map__size(&process->frames);

	most = MIN(most, MAX_STACK_WORDS);
	machines__meet(u, process);
	sleeper->nr = vm__unwind_sleeper(process, &u->namer, tid, stack, into->ips, most);
	if (!sleeper->nr || process__knows_code_at(process, into->ips[sleeper->nr - 1]) ||
	    map__size(&process->frames) == nr_known ||
	    !may_have_new_code(process, ((struct stack_reader *)sleeper->context)->top))
		return;
	processes__update(&u->processes, process->space, tid);
	vm__claim_code(process, sleeper->regs.ip);
	machines__meet(u, process);
	sleeper->nr = vm__unwind_sleeper(process, &u->namer, tid, stack, into->ips, most);
}

static struct sleeper_stack name(struct unwinder *u, const struct sleeper *sleeper, bool is_futex)
{
	const struct user_frame *frames[MAX_STACK_WORDS];
	struct process *process = sleeper->process;
	size_t nr = vm__frames_of(process, &u->namer, sleeper->ips, sleeper->nr, frames);
	struct sleeper_stack stack = {
		.named = unwinder__name_frames(
			u, is_futex ? &futex_locking_code : &runtime_locking_code,
			(struct called_stack){ process, frames, sleeper->ips, nr, 0 })
	};

	/* Glue says nothing of where a thread is. */
	stack.whole = process->vm && stack.named.stack ?
			      stack.named.stack :
			      user_stack__from(frames, nr, 0, trace_opts__depth(u->opts) ?: 1,
					       runtime__is_locking);
	return stack;
}

const char *sleeper__awaited_task(const struct named_stack *stack)
{
	const char *call = stack->call ?: "";
	const char *caller = stack->stack ? function_of(stack__caller(stack->stack)) : "";

	if (stack->kind == PRIMITIVE_JOIN || strstr(call, "Thread.join") ||
	    strstr(caller, "Thread.join"))
		return intern(CALL_ON_THREAD);
	if ((stack->pool && stack->pool->want == WANTS_RESULT) || strstr(call, "future"))
		return intern(CALL_ON_FUTURE);
	return NULL;
}

static bool may_park_in_poll(const struct process *process, const struct task_record *record)
{
	return record->call == SYS_ppoll && process && process->vm &&
	       vm_parks_in_poll(&process->vm->layout);
}

/* A record of BPF's tells that of a moment ago, which is as much as a test could. */
bool unwinder__is_locked(struct unwinder *u, const struct task_record *record)
{
	if (record->kernel_id && !(record->flags & TASK_HAS_LOCKED_MEMORY))
		processes__note_unlocked(&u->processes, record->name.pid);
	return processes__is_locked(&u->processes, record->name.pid, record->name.tid);
}

const char *unwinder__read_sleeper(struct unwinder *u, const struct task_record *record,
				   const struct stack_part *top, struct sleeper_stack *out)
{
	struct stack_reader reader;
	struct unwound key;
	struct sleeper sleeper = { .namer = &u->namer,
				   .regs = record->regs,
				   .saved = record->kernel_id ? record->saved : NULL,
				   .futex = record->args[0],
				   .read = read_word,
				   .context = &reader,
				   .ips = key.ips };
	struct reading *known;
	struct parking_route route;
	size_t key_size;
	u64 route_key;
	bool is_new;

	*out = (struct sleeper_stack){};
	if (!record->regs.ip)
		return NULL;
	if (unwinder__is_locked(u, record))
		return LOCKED_MEMORY_NOTE;
	sleeper.process = unwinder__process_of(u, record);
	if (!sleeper.process || !sleeper.process->objects.nr)
		return process__is_forbidden(record->name.pid) ? FORBIDDEN_NOTE : NULL;
	reader.tid = record->name.tid;
	reader.top = top;
	reader.later.size = reader.later.addr = reader.has_read_more = 0;
	unwind(u, reader.tid, &sleeper, &key);
	key.space = sleeper.process->space;
	key.is_futex = record->call == SYS_futex || may_park_in_poll(sleeper.process, record);
	key_size = (char *)(key.ips + sleeper.nr) - (char *)&key;
	task_cache__limit(&u->readings, MAX_READINGS);
	known = map__find(&u->readings.map, &key, key_size);
	is_new = !known;
	if (is_new) {
		known = map__add(&u->readings.map, &key, key_size, sizeof(*known));
		*known = (struct reading){ { .id = record->name.pid },
					   name(u, &sleeper, key.is_futex) };
	}
	*out = known->stack;
	out->process = sleeper.process;
	out->is_new = is_new;
	out->is_of_copy = !reader.has_read_more && !sleeper.process->vm;
	if (key.is_futex && out->named.site && parking__find_route(&sleeper, &route, &route_key))
		out->named.parked = parking__follow(&sleeper, &route);
	return NULL;
}
