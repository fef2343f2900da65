// SPDX-License-Identifier: GPL-2.0
/*
 * Reads the goroutines of a process that goes on running.
 *
 * The runtime lists every goroutine that it has made, and never frees one. One that is not running
 * has its registers saved, so its stack can be unwound. It may wake meanwhile, or its stack may be
 * moved. So it is read again afterwards, and the stack counts only if nothing has changed.
 */
#include "runtime/go/go.h"

#include <string.h>
#include <sys/uio.h>

/* Few enough that a stack is read soon after its goroutine. */
#define BATCH 32
/* One read serves the frames of most stacks. */
#define TOP_BYTES 2048
/* Set beside the status while the collector reads the stack. */
#define STATUS_IS_SCANNED 0x1000
#define MAX_CASES 8 /* of a select */

/* By the runtime's numbers, which it keeps from version to version. */
static const enum goroutine_status statuses[] = {
	[1] = GOROUTINE_IS_RUNNABLE, [2] = GOROUTINE_IS_RUNNING,  [3] = GOROUTINE_IS_IN_CALL,
	[4] = GOROUTINE_IS_PARKED,   [9] = GOROUTINE_IS_RUNNABLE, /* preempted */
	[10] = GOROUTINE_IS_PARKED,				  /* and known never to wake */
};

/* The beginning of struct hchan, which no version has changed. */
struct channel {
	u64 count, size, buffer;
	u16 element_bytes;
};

struct stack_reader {
	pid_t pid;
	u64 sp;
	size_t size;
	u8 top[TOP_BYTES];
};

const struct loaded_object *go_process__object(const struct process *process)
{
	vec__for_each(object, &process->objects) {
		if (object->is_program && binary__is_go(object->file->binary))
			return object;
	}
	return NULL;
}

static pid_t pid_of(const struct go_process *go)
{
	return space_pid(go->process->space);
}

static u64 word_at(const u8 *bytes, size_t offset)
{
	u64 word;

	memcpy(&word, bytes + offset, sizeof(word));
	return word;
}

static struct goroutine parse(const struct go_program *program, u64 addr, const u8 *bytes)
{
	const u32 *at = program->offsets;
	u32 status = (u32)word_at(bytes, at[G_STATUS]) & ~STATUS_IS_SCANNED;
	struct goroutine goroutine = {
		.addr = addr,
		.number = word_at(bytes, at[G_NUMBER]),
		.start = word_at(bytes, at[G_START]),
		.sp = word_at(bytes, at[G_SAVED]),
		.ip = word_at(bytes, at[G_SAVED] + sizeof(u64)),
		.thread = word_at(bytes, at[G_THREAD]),
		.waiting = word_at(bytes, at[G_WAITING]),
		.status = status < ARRAY_SIZE(statuses) ? statuses[status] : GOROUTINE_IS_ABSENT,
		.switches = bytes[at[G_SWITCHES]],
	};

	if (goroutine.status == GOROUTINE_IS_IN_CALL) {
		goroutine.sp = word_at(bytes, at[G_CALL_SP]);
		goroutine.ip = word_at(bytes, at[G_CALL_IP]);
	}
	return goroutine;
}

/* Returns how many of the first @nr, at most BATCH, could be read. */
static size_t read_batch(const struct go_process *go, const u64 *addrs, size_t nr,
			 struct goroutine *into)
{
	size_t size = go->program->g_bytes;
	u8 bytes[BATCH * MAX_G_BYTES];
	struct iovec local = { bytes, nr * size }, remote[BATCH];
	ssize_t got;

	for (size_t i = 0; i < nr; i++)
		remote[i] = (struct iovec){ (void *)addrs[i], size };
	got = process_vm_readv(pid_of(go), &local, 1, remote, nr, 0);
	for (nr = 0; got >= (ssize_t)((nr + 1) * size); nr++)
		into[nr] = parse(go->program, addrs[nr], bytes + nr * size);
	return nr;
}

bool go_process__visit(const struct go_process *go,
		       void (*visit)(const struct goroutine *goroutine, void *context),
		       void *context)
{
	u64 slice[2] = {}, *addrs; /* its array and its length */
	struct goroutine batch[BATCH];
	size_t nr;

	process__read(pid_of(go), go->bias + go->program->all_goroutines, slice, sizeof(slice));
	nr = MIN(slice[1], MAX_GOROUTINES);
	addrs = xzalloc(nr + 1, sizeof(*addrs));
	nr = process__read(pid_of(go), slice[0], addrs, nr * sizeof(*addrs)) / sizeof(*addrs);
	for (size_t first = 0; first < nr; first += BATCH) {
		size_t got = read_batch(go, addrs + first, MIN(nr - first, BATCH), batch);

		for (size_t i = 0; i < got; i++)
			visit(&batch[i], context);
	}
	free(addrs);
	return slice[1] <= MAX_GOROUTINES;
}

bool goroutine__refresh(const struct go_process *go, struct goroutine *goroutine)
{
	u64 addr = goroutine->addr;

	return read_batch(go, &addr, 1, goroutine);
}

u64 goroutine__mark(const struct goroutine *goroutine)
{
	const u64 parts[] = { goroutine->number, goroutine->ip, goroutine->status,
			      goroutine->switches };
	u64 mark = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		mark = (mark ^ parts[i]) * 0x9e3779b97f4a7c15ULL + (mark >> 32);
	return mark;
}

bool goroutine__has_run(const struct go_process *go, const struct goroutine *goroutine)
{
	struct goroutine now;

	return read_batch(go, &goroutine->addr, 1, &now) &&
	       goroutine__mark(&now) != goroutine__mark(goroutine);
}

/* The collector may move the stack of one that stays parked. */
static bool is_unchanged(const struct go_process *go, const struct goroutine *goroutine)
{
	struct goroutine now;

	return read_batch(go, &goroutine->addr, 1, &now) && now.sp == goroutine->sp &&
	       goroutine__mark(&now) == goroutine__mark(goroutine);
}

static u64 read_word(u64 addr, void *context)
{
	const struct stack_reader *reader = context;

	if (addr < reader->sp || addr - reader->sp > reader->size ||
	    reader->size - (addr - reader->sp) < sizeof(u64))
		return process__read_number(reader->pid, addr, sizeof(u64));
	return word_at(reader->top, addr - reader->sp);
}

/*
 * runtime.semacquire1 needs its first argument again after the park, and so has put it back in the
 * place that its caller keeps for it.
 */
static void find_lock(const struct go_process *go, struct user_registers regs,
		      struct stack_reader *reader, struct goroutine_stack *stack)
{
	const struct go_range *semacquire = &go->program->semacquire;

	for (size_t i = 0; i < MIN(stack->nr_frames, GO_TELLING_FRAMES); i++) {
		arch__unwind_step(&regs, stack->frames[i]->rule, read_word, reader);
		if (stack->words[i + 1] - go->bias - semacquire->start >= semacquire->size)
			continue;
		stack->lock = read_word(arch__go_arguments(regs.sp), reader);
		stack->type = go_find_lock(&go->program->code, stack->words + i + 2, go->bias,
					   &stack->lock);
		return;
	}
}

bool goroutine__unwind(const struct go_process *go, const struct user_namer *namer,
		       const struct goroutine *goroutine, size_t depth,
		       struct goroutine_stack *stack)
{
	struct user_registers regs = { .ip = goroutine->ip, .sp = goroutine->sp };
	struct stack_reader reader = { .pid = pid_of(go), .sp = goroutine->sp };

	if (goroutine->status == GOROUTINE_IS_ABSENT || goroutine->status == GOROUTINE_IS_RUNNING)
		return false;
	*stack = (struct goroutine_stack){ .words = { go->process->space } };
	reader.size = process__read(reader.pid, reader.sp, reader.top, sizeof(reader.top));
	stack->nr_frames =
		user_stack__unwind(go->process, namer, regs, read_word, &reader, stack->words + 1,
				   MIN(depth + INTERNAL_FRAMES, MAX_STACK_WORDS - 1));
	for (size_t i = 0; i < stack->nr_frames; i++)
		stack->frames[i] = user_frame__get(go->process, namer, stack->words[i + 1]);
	if (goroutine->status == GOROUTINE_IS_PARKED)
		find_lock(go, regs, &reader, stack);
	return stack->nr_frames && is_unchanged(go, goroutine);
}

/*
 * Who sleeps on a full channel wants to send, and on an empty one to receive. Elements of no size
 * are tokens. A timer's channel, and one for a single answer, have room for one element.
 */
static struct pool_wait wait_on_channel(const struct go_process *go, u64 addr)
{
	struct channel channel = {};
	struct pool_wait wait = { .object = addr };

	process__read(pid_of(go), addr, &channel, sizeof(channel));
	if (!channel.size || channel.size > UINT32_MAX)
		return (struct pool_wait){};
	wait.size = channel.size;
	if (channel.count == channel.size)
		wait.want = channel.element_bytes ? WANTS_ITEM : WANTS_SHARE;
	else if (channel.size > 1)
		wait.want = WANTS_ITEM;
	return wait;
}

struct pool_wait goroutine__pool_wait(const struct go_process *go,
				      const struct goroutine *goroutine, const struct pool_use *use)
{
	const struct go_program *program = go->program;
	struct pool_wait best = {};
	u64 entry = goroutine->waiting;

	if (goroutine->status != GOROUTINE_IS_PARKED || !use || !use->want || !use->taker)
		return best;
	/* A lender gives each waiter a channel of its own. */
	if (use->want == WANTS_SHARE)
		return (struct pool_wait){ .want = WANTS_SHARE };
	for (size_t i = 0; entry && program->channel_offset && i < MAX_CASES; i++) {
		const struct pool_wait wait = wait_on_channel(
			go, process__read_number(pid_of(go), entry + program->channel_offset,
						 sizeof(u64)));

		if (wait.want > best.want && (wait.want == WANTS_SHARE || use->is_in_work))
			best = wait;
		entry = process__read_number(pid_of(go), entry + program->next_waiting_offset,
					     sizeof(u64));
	}
	return best;
}

u32 goroutine__thread(const struct go_process *go, const struct goroutine *goroutine)
{
	u64 addr = goroutine->thread + go->program->thread_id_offset;

	return goroutine->thread ? process__read_number(pid_of(go), addr, sizeof(u64)) % MAX_PIDS :
				   0;
}
