// SPDX-License-Identifier: GPL-2.0
#include "runtime/sections.h"
#include "base/alloc.h"
#include "base/pattern.h"
#include "base/text.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_FUNCTION 65536
#define LONGEST_NAME 160
#define STUB_BYTES 16
/* From where a call's argument is set, to the call. */
#define NEAR_INSNS 4
#define NOWHERE (~(size_t)0)

#define RELEASES \
	"*@(unlock|guard_release|guard_abort|Semrelease|futex*::wake|drop_in_place*Guard|::~*lock)*"
#define ACQUIRES                                                                            \
	"@(*@(mutex|rwlock)_*lock|*::@(lock|lock_shared|lock*_slow|*_contended|lock_guard|" \
	"unique_lock|shared_lock|scoped_lock)|*sync.*@(Lock|lockSlow|Semacquire*Mutex*)|*guard_acquire)"
#define OF_RWLOCK "*@(rwlock|RWMutex|shared|Semacquire|Semrelease)*"
#define OF_ONCE "*cxa_guard_*"

enum role {
	ROLE_NONE,
	ROLE_ACQUIRES,
	ROLE_RELEASES,
	ROLE_DEFERS,
	ROLE_MAY_RELEASE, /* any other function of the program's own */
};

struct step {
	struct insn insn;
	enum role role;
	bool names_lock;
};

struct function {
	const struct sought_lock *lock;
	const struct loaded_object *object;
	VEC(struct step) steps;
	size_t call; /* the index of the one that the frame is in */
	bool has_release, defers;
};

static bool is_like(const char *pattern, const char *name)
{
	return strlen(name) < LONGEST_NAME && name_is_like(name, pattern);
}

static u64 pointer_at(const struct function *f, u64 addr)
{
	return process__read_number(space_pid(f->lock->process->space), f->object->bias + addr,
				    sizeof(u64));
}

/* Of a call through the PLT: the name of what it leads to, which may not have been bound yet. */
static const char *name_of_stub(struct binary *binary, const struct insn *call)
{
	struct code stub = binary__code_from(binary, call->operand, STUB_BYTES);
	struct insn insn;

	if (!binary__is_stub(binary, call->operand))
		return NULL;
	while (arch__decode(&stub, &insn)) {
		if (insn.kind == INSN_JUMP_BY_POINTER || insn.kind == INSN_LOAD_POINTER)
			return binary__bound_name(binary, insn.operand);
	}
	return NULL;
}

/* NULL if that cannot be told. */
static const struct user_frame *callee_of(const struct function *f, const struct insn *call)
{
	u64 target = f->object->bias + call->operand;

	if (call->kind == INSN_CALL_POINTER || call->kind == INSN_JUMP_BY_POINTER)
		target = call->operand ? pointer_at(f, call->operand) : 0;
	return target ? user_frame__get(f->lock->process, f->lock->namer, target + 1) : NULL;
}

static bool is_of_kind(const char *name, enum lock_kind kind)
{
	if (is_like(OF_ONCE, name))
		return kind == KIND_PTHREAD_ONCE;
	return kind == (is_like(OF_RWLOCK, name) ? KIND_PTHREAD_RWLOCK_WRITE : KIND_PTHREAD_MUTEX);
}

static enum role role_of(const struct function *f, const struct insn *call)
{
	const struct sought_lock *lock = f->lock;
	const struct user_frame *callee = callee_of(f, call);
	const char *name = !callee	    ? NULL :
			   callee->function ?:
					      name_of_stub(f->object->file->binary, call);

	if (!name)
		return ROLE_MAY_RELEASE;
	if (!strcmp(name, "runtime.deferreturn"))
		return ROLE_DEFERS;
	if (is_like(RELEASES, name))
		return is_of_kind(name, lock->kind) ? ROLE_RELEASES : ROLE_NONE;
	if (is_like(ACQUIRES, name))
		return is_of_kind(name, lock->kind) ? ROLE_ACQUIRES : ROLE_NONE;
	return callee->is_stub || callee->frame.is_library || runtime__is_locking(callee) ?
		       ROLE_NONE :
		       ROLE_MAY_RELEASE;
}

/* The address in the process of the static data that it passes on; or 0. */
static u64 data_of(const struct function *f, const struct insn *insn)
{
	u64 addr = f->object->bias + insn->operand;

	if (insn->kind == INSN_LOAD_POINTER)
		return pointer_at(f, insn->operand);
	if (insn->kind == INSN_USE_CONSTANT)
		return !f->object->bias && addr >= f->object->start && addr < f->object->end ?
			       addr :
			       0;
	return insn->kind == INSN_TAKE_ADDRESS ? addr : 0;
}

static bool is_call(const struct insn *insn, const struct binary_symbol *symbol)
{
	return insn->kind == INSN_CALL || insn->kind == INSN_CALL_POINTER ||
	       insn->kind == INSN_JUMP_BY_POINTER ||
	       (insn->kind == INSN_JUMP && insn->operand - symbol->start >= symbol->size);
}

static void read_function(struct function *f, const struct binary_symbol *symbol,
			  u64 return_address)
{
	struct code code = binary__code(f->object->file->binary, symbol->start, symbol->size);
	size_t set_at = 0;
	struct insn insn;
	u64 argument = 0;

	/* A decoder may follow registers, and must not be interrupted by a stub's code. */
	while (arch__decode(&code, &insn))
		vec__push(&f->steps, (struct step){ .insn = insn });
	for (size_t i = 0; i < f->steps.nr; i++) {
		struct step *step = &f->steps.at[i];
		u64 data = data_of(f, &step->insn);

		if (step->insn.addr + step->insn.size == return_address)
			f->call = i;
		if (data) {
			argument = step->insn.kind == INSN_LOAD_POINTER && data != f->lock->addr ?
					   0 :
					   data;
			set_at = i;
		}
		if (!is_call(&step->insn, symbol))
			continue;
		step->role = role_of(f, &step->insn);
		argument = i - set_at <= NEAR_INSNS ? argument : 0;
		step->names_lock = argument - f->lock->addr < f->lock->size;
		if (argument && !step->names_lock &&
		    (step->role == ROLE_ACQUIRES || step->role == ROLE_RELEASES))
			step->role = ROLE_NONE;
		f->has_release |= step->role == ROLE_RELEASES;
		f->defers |= step->role == ROLE_DEFERS;
		argument = 0;
	}
}

static int compare_with_step(const void *addr, const void *step)
{
	return CMP(*(const u64 *)addr, ((const struct step *)step)->insn.addr);
}

/*
 * Goes ahead from a step, the nearest first, until it meets one that @is_goal. It does not go past
 * those whose role is among the bits of @barriers.
 */
static size_t search(const struct function *f, size_t from, u32 barriers,
		     bool (*is_goal)(const struct function *f, size_t index))
{
	bool *is_queued = xzalloc(f->steps.nr, sizeof(*is_queued));
	size_t found = NOWHERE;
	u64_vec queue = {};

	vec__push(&queue, from);
	for (size_t i = 0; i < queue.nr && found == NOWHERE; i++) {
		const struct step *step = &f->steps.at[queue.at[i]];
		const struct step *next[] = {
			step->insn.ends_block || queue.at[i] + 1 == f->steps.nr ? NULL : step + 1,
			step->insn.kind == INSN_JUMP ?
				bsearch(&step->insn.operand, f->steps.at, f->steps.nr,
					sizeof(*step), compare_with_step) :
				NULL
		};

		if (i && is_goal(f, queue.at[i]))
			found = queue.at[i];
		for (size_t j = 0; j < ARRAY_SIZE(next) && !(i && (barriers & BIT(step->role)));
		     j++) {
			if (next[j] && !is_queued[next[j] - f->steps.at]) {
				is_queued[next[j] - f->steps.at] = true;
				vec__push(&queue, next[j] - f->steps.at);
			}
		}
	}
	vec__free(&queue);
	free(is_queued);
	return found;
}

static bool is_the_call(const struct function *f, size_t index)
{
	return index == f->call;
}

static bool uses_lock(const struct function *f, size_t index)
{
	return f->steps.at[index].role == ROLE_ACQUIRES || f->steps.at[index].role == ROLE_RELEASES;
}

static enum section section_in(const struct function *f)
{
	size_t ahead = search(f, f->call, 0, uses_lock);
	u32 barriers = BIT(ROLE_RELEASES);
	enum section section = IN_NO_SECTION;

	/* It is taking the lock, or letting go. */
	if (uses_lock(f, f->call))
		return IN_NO_SECTION;
	if (f->has_release && (ahead == NOWHERE || f->steps.at[ahead].role != ROLE_RELEASES))
		return IN_NO_SECTION;
	if (!f->has_release && !f->defers)
		barriers |= BIT(ROLE_MAY_RELEASE);
	for (size_t i = 0; i < f->steps.nr && section != IN_SECTION_OF_LOCK; i++) {
		if (f->steps.at[i].role == ROLE_ACQUIRES &&
		    search(f, i, barriers, is_the_call) != NOWHERE)
			section = f->steps.at[i].names_lock ? IN_SECTION_OF_LOCK :
							      IN_SECTION_OF_ITS_KIND;
	}
	return section;
}

enum section section__at(const struct sought_lock *lock, u64 ip)
{
	struct function f = { lock, process__object_at(lock->process, ip - 1), .call = NOWHERE };
	struct binary *binary = f.object ? f.object->file->binary : NULL;
	const struct binary_symbol *symbol =
		binary ? binary__symbol_at(binary, ip - 1 - f.object->bias) : NULL;
	enum section section = IN_NO_SECTION;

	if (!symbol || symbol->size > LONGEST_FUNCTION)
		return IN_NO_SECTION;
	read_function(&f, symbol, ip - f.object->bias);
	if (f.call != NOWHERE)
		section = section_in(&f);
	vec__free(&f.steps);
	return section;
}
