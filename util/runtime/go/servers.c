// SPDX-License-Identifier: GPL-2.0
/*
 * Which goroutine serves one that is parked on a channel.
 *
 * A channel does not know who will use its other side. But that goroutine needs a way to it: the
 * channel itself, or an object that has it and that the parked one uses too, as net/http's
 * persistConn. So one pass reads the stacks of all goroutines for those addresses.
 *
 * Others may have them as well: more clients of the same server, or one whose frame has a stale
 * copy. So a goroutine is the server only if it is alone in having them, or alone among those that
 * began in a method of the type that the parked one is in. One that is parked on a channel serves
 * nobody.
 */
#include "base/intern.h"
#include "base/text.h"
#include "runtime/go/go.h"

#include <string.h>

#define OBJECT_WORDS 64
#define STACK_WORDS 1024
#define OWN_WORDS 96
#define MAX_CHANNELS 8
/* In struct g. */
#define STACK_END_OFFSET 8
/* In poll.FD, after its mutex. */
#define DESCRIPTOR_OFFSET 16

struct rank {
	struct goroutine server;
	u32 nr;
};

struct search {
	const struct go_process *go;
	const struct user_namer *namer;
	struct go_request *requests;
	size_t nr;
	struct map sought; /* by address: a bit for each request that it leads to */
	const char *types[MAX_GO_REQUESTS];
	struct rank any[MAX_GO_REQUESTS], of_type[MAX_GO_REQUESTS];
};

static u64 read_word(u64 addr, void *context)
{
	const struct go_process *go = context;

	return process__read_number(space_pid(go->process->space), addr, sizeof(u64));
}

static size_t read_words(const struct go_process *go, u64 addr, u64 *words, size_t nr)
{
	return process__read(space_pid(go->process->space), addr, words, nr * sizeof(u64)) /
	       sizeof(u64);
}

/* The registers in its frame of that index. */
static struct user_registers registers_at(const struct go_process *go,
					  const struct goroutine *goroutine,
					  const struct goroutine_stack *stack, size_t index)
{
	struct user_registers regs = { .ip = goroutine->ip, .sp = goroutine->sp };

	for (size_t i = 0; i < index; i++)
		arch__unwind_step(&regs, stack->frames[i]->rule, read_word, (void *)go);
	return regs;
}

int goroutine__descriptor(const struct go_process *go, const struct goroutine *goroutine,
			  const struct goroutine_stack *stack)
{
	for (size_t i = 0; i < stack->nr_frames; i++) {
		u64 file;

		if (!starts_with(stack->frames[i]->function ?: "", "internal/poll.(*FD).Read"))
			continue;
		file = read_word(arch__go_arguments(registers_at(go, goroutine, stack, i + 1).sp),
				 (void *)go);
		return file ? (int)read_word(file + DESCRIPTOR_OFFSET, (void *)go) : -1;
	}
	return -1;
}

static void seek(struct search *s, u64 addr, size_t request)
{
	*(u32 *)map__get(&s->sought, &addr, sizeof(addr), sizeof(u32)) |= BIT(request);
}

static bool has_any(const u64 *words, size_t nr, const u64_vec *wanted)
{
	for (size_t i = 0; i < nr; i++) {
		if (u64_vec__has(wanted, words[i]))
			return true;
	}
	return false;
}

/* "net/http.(*persistConn)." of one of its methods; or NULL. */
static const char *type_of(const char *function)
{
	const char *end = function ? strstr(function, ").") : NULL;

	return end ? intern_n(function, end + strlen(").") - function) : NULL;
}

static void add_request(struct search *s, size_t index)
{
	const struct go_process *go = s->go;
	const struct goroutine *asker = &s->requests[index].asker;
	u64 entry = asker->waiting, own[OWN_WORDS], object[OBJECT_WORDS], from, until;
	struct goroutine_stack stack;
	u64_vec channels = {};
	enum primitive unused;
	size_t caller, nr;

	if (!entry || !go->program->channel_offset ||
	    !goroutine__unwind(go, s->namer, asker, 1, &stack))
		return;
	caller = runtime__find_caller(stack.frames, stack.nr_frames, &unused);
	if (caller >= stack.nr_frames)
		return;
	for (; entry && channels.nr < MAX_CHANNELS;
	     entry = read_word(entry + go->program->next_waiting_offset, (void *)go)) {
		vec__push(&channels, read_word(entry + go->program->channel_offset, (void *)go));
		seek(s, channels.at[channels.nr - 1] ?: 1, index);
	}
	s->requests[index].has_other_cases = channels.nr > 1;
	s->types[index] = type_of(stack.frames[caller]->function);
	/* The top of its own frame, and its receiver. */
	until = arch__go_arguments(registers_at(go, asker, &stack, caller + 1).sp) + sizeof(u64);
	from = MAX(registers_at(go, asker, &stack, caller).sp, until - sizeof(own));
	nr = read_words(go, from, own, (until - from) / sizeof(u64));
	for (size_t i = 0; i < nr; i++) {
		bool is_on_stack = own[i] - asker->sp < STACK_WORDS * sizeof(u64) && own[i] < until;

		if (own[i] > UINT16_MAX && !(own[i] % sizeof(u64)) && !is_on_stack &&
		    !u64_vec__has(&channels, own[i]) &&
		    has_any(object, read_words(go, own[i], object, OBJECT_WORDS), &channels))
			seek(s, own[i], index);
	}
	vec__free(&channels);
}

static void add_candidate(struct rank *rank, const struct goroutine *goroutine)
{
	rank->server = *goroutine;
	rank->nr++;
}

static void visit(const struct goroutine *goroutine, void *context)
{
	struct search *s = context;
	u64 words[STACK_WORDS], end;
	const char *type;
	u32 requests = 0;
	size_t nr;

	if (goroutine->status == GOROUTINE_IS_ABSENT || goroutine->waiting)
		return;
	/* A running one's stack pointer is the last that it saved. */
	end = read_word(goroutine->addr + STACK_END_OFFSET, (void *)s->go);
	nr = goroutine->sp && goroutine->sp < end ? (end - goroutine->sp) / sizeof(u64) : OWN_WORDS;
	nr = MIN(nr, STACK_WORDS);
	nr = read_words(s->go, end - nr * sizeof(u64), words, nr);
	for (size_t i = 0; i < nr; i++) {
		const u32 *leads_to =
			words[i] ? map__find(&s->sought, &words[i], sizeof(u64)) : NULL;

		requests |= leads_to ? *leads_to : 0;
	}
	type = requests ? type_of(goroutine__name(s->go->process, goroutine->start)) : NULL;
	for (size_t i = 0; i < s->nr; i++) {
		if (!(requests & BIT(i)))
			continue;
		add_candidate(&s->any[i], goroutine);
		if (type && type == s->types[i])
			add_candidate(&s->of_type[i], goroutine);
	}
}

void go_process__find_servers(const struct go_process *go, const struct user_namer *namer,
			      struct go_request *requests, size_t nr)
{
	struct search s = { go, namer, requests, .nr = MIN(nr, MAX_GO_REQUESTS) };

	for (size_t i = 0; i < s.nr; i++)
		add_request(&s, i);
	if (map__size(&s.sought))
		go_process__visit(go, visit, &s);
	for (size_t i = 0; i < s.nr; i++) {
		const struct rank *best = s.of_type[i].nr ? &s.of_type[i] : &s.any[i];

		if (best->nr == 1 && !goroutine__has_run(go, &requests[i].asker))
			requests[i].server = best->server;
	}
	map__clear(&s.sought);
}
