// SPDX-License-Identifier: GPL-2.0
/* From a stack's frames to its caller, its kind of lock, and what it hints at. */
#include "bpf_skel/vm/machines.h"
#include "capture/user/unwinder.h"
#include "runtime/hints.h"

static size_t find_runtime_caller(const struct user_frame *const *frames, size_t nr, int *kind)
{
	enum primitive primitive;
	size_t caller = runtime__find_caller(frames, nr, &primitive);

	*kind = primitive;
	return caller;
}

static void add_hints(const struct called_stack *s, struct named_stack *named)
{
	size_t worker;

	named->hints = hints__of(s->frames, s->nr, s->caller, named->kind);
	named->own_frame = hints__own_frame(s->frames, s->nr, named->stack);
	worker = runtime__find_worker(s->process, s->frames, s->ips, s->nr);
	if (worker < s->nr)
		named->hints |= HINT_WORKER;
	/* At most a wrapper lies between its own function and its rest. */
	if (worker < s->nr && worker <= s->caller + 1 && named->kind == PRIMITIVE_CONDVAR)
		named->hints |= HINT_IDLE;
	named->pool = pool_use__of(s->frames, s->nr, named->hints);
	if (named->pool && primitive__may_be_pool(named->kind) &&
	    pool_use__is_proof(named->pool, named->pool->want))
		named->kind = PRIMITIVE_POOL;
	else if (named->pool && named->pool->is_service &&
		 (primitive__may_be_pool(named->kind) || named->kind == PRIMITIVE_SLEEP))
		named->hints |= HINT_IDLE;
	if (s->process->vm && vm_parks_in_poll(&s->process->vm->layout) &&
	    named->kind != PRIMITIVE_FUTEX)
		named->hints |= HINT_PARKS_IN_POLL;
}

const struct locking_code runtime_locking_code = { find_runtime_caller, runtime__is_locking,
						   add_hints };

struct named_stack unwinder__name_stack(struct unwinder *u, const struct locking_code *locking,
					const u64 *words, size_t nr)
{
	struct process *process = processes__get(&u->processes, words[0]);
	const struct user_frame *frames[MAX_STACK_WORDS];

	vms__attach(&u->vms, process);
	nr = nr ? vm__frames_of(process, &u->namer, words + 1, nr - 1, frames) : 0;
	return unwinder__name_frames(u, locking,
				     (struct called_stack){ process, frames, words + 1, nr, 0 });
}

/* Looks cost a trace its exactness, and nearly every program has a worker at rest on its queue. */
static bool is_worth_looks(const struct named_stack *named)
{
	const struct pool_use *use = named->pool;

	return primitive__may_be_pool(named->kind) && use && pool_use__is_suspect(use, use->want) &&
	       (use->want != WANTS_ITEM || use->is_in_work || named->kind == PRIMITIVE_POOL);
}

struct named_stack unwinder__name_frames(struct unwinder *u, const struct locking_code *locking,
					 struct called_stack stack)
{
	const struct user_frame *const *frames = stack.frames;
	struct named_stack named = {};
	size_t nr = stack.nr, caller;

	if (!nr || !frames[0]->file)
		return named;
	caller = locking->find_caller(frames, nr, &named.kind);
	/* A thread that the runtime started for itself has no other frames. */
	named.stack = user_stack__from(frames, nr, caller < nr ? caller : 0,
				       trace_opts__depth(u->opts) ?: 1, locking->is_locking);
	/* Of all the stacks that are taken for causes, few are ever shown. */
	if ((u->opts->capture & (CAPTURE_STACK | CAPTURE_CAUSES)) == CAPTURE_STACK && caller < nr &&
	    named.stack->is_cut && named.stack->depth < trace_opts__depth(u->opts) &&
	    !frame__is_startup(&frames[nr - 1]->frame))
		profile__note(
			&u->remarks,
			"some stacks are cut short, at code with no unwind table or at the first sight of a very large frame");
	named.has_caller = true;
	named.is_all_locking = caller >= nr;
	for (size_t i = 0; i < caller && caller < nr; i++) {
		if (!frames[i]->is_glue)
			named.call = frames[i]->function;
	}
	stack.caller = caller;
	if (locking->judge)
		locking->judge(&stack, &named);
	u->needs_looks |=
		named.kind == PRIMITIVE_CLASS_INIT || (stack.process->vm && is_worth_looks(&named));
	return named;
}
