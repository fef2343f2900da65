// SPDX-License-Identifier: GPL-2.0
#include "locks/postgres/probes.h"
#include "base/msg.h"
#include "base/text.h"
#include "capture/bpf/features.h"
#include "locks/postgres/layout.h"

#include <errno.h>
#include <string.h>

/* More than the size of WaitOnLock(). */
#define SMALL_FUNCTION_BYTES 2048
/* Room for a jump, or for a call and its frame. */
#define WRAPPER_BYTES 24

static const char *const lwlock_sleepers[] = { "LWLockAcquire", "LWLockAcquireOrWait",
					       "LWLockWaitForVar" };

static int lacks(const char *label, const char *name)
{
	return fail(EINVAL, "%s is not a server of PostgreSQL 14 or later: it has no %s", label,
		    name);
}

static u64 address_of(struct binary *binary, const char *name)
{
	const struct binary_symbol *sym = binary__symbol_named(binary, name);

	return sym ? sym->start : 0;
}

/* From the start of the code; 0 if there is no such symbol. */
static u64 offset_of(struct binary *binary, const char *name)
{
	u64 addr = address_of(binary, name);

	return addr ? addr - binary__code_start(binary) : 0;
}

static bool traces_buffer_locks(struct binary *binary)
{
	return address_of(binary, "LockBufferInternal") && address_of(binary, "NBuffers") &&
	       pg_probes__buffers_lock_apart(binary);
}

int pg_probes__find_variables(struct binary *binary, const char *label,
			      struct postgres_variables *variables)
{
	const struct {
		const char *name;
		u64 *offset;
	} wanted[] = {
		{ "MyProc", &variables->my_proc },
		{ "MyLatch", &variables->my_latch },
		{ "debug_query_string", &variables->debug_query_string },
		{ "MainLWLockArray", &variables->main_lwlock_array },
		{ "my_wait_event_info", &variables->my_wait_event_info },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		*wanted[i].offset = offset_of(binary, wanted[i].name);
		if (!*wanted[i].offset)
			return lacks(label, wanted[i].name);
	}
	if (pg_layout__of(binary))
		variables->my_status = offset_of(binary, "MyBEEntry");
	if (traces_buffer_locks(binary)) {
		variables->buffer_descriptors = offset_of(binary, "BufferDescriptors");
		variables->nr_buffers = offset_of(binary, "NBuffers");
	}
	return 0;
}

static bool has_usdt_probes(struct binary *binary)
{
	return binary__section_has(binary, ".note.stapsdt", "lwlock__wait__start");
}

bool pg_probes__use_usdt(struct binary *binary)
{
	/* Sets of uprobes need less privilege. */
	return has_usdt_probes(binary) && !test_setting("PERF_LOCKS_NO_USDT") &&
	       (features__is_admin() || !uprobes__have_sets());
}

bool pg_probes__tries_in_sleep(struct binary *binary)
{
	return binary__section_has(binary, ".rodata", "(PostgreSQL) 17");
}

/* Their tranche is gone. */
bool pg_probes__buffers_lock_apart(struct binary *binary)
{
	return binary__symbol_named(binary, "BufferDescriptors") &&
	       !binary__section_has(binary, ".rodata", "BufferContent");
}

bool pg_probes__miss_buffer_locks(struct binary *binary)
{
	return pg_probes__buffers_lock_apart(binary) && !traces_buffer_locks(binary);
}

static void find_calls_in(struct binary *binary, const char *function, u64 target, insn_vec *calls)
{
	const struct binary_symbol *sym = binary__symbol_named(binary, function);

	if (sym && target)
		binary__find_calls(binary, sym->start, sym->start + sym->size, target, calls);
}

/*
 * The first function that this one calls or jumps to when it runs; or 0. It must not branch before
 * that. A loop is often entered in its middle, so the call that comes first in the file will not
 * do.
 */
static u64 first_callee(struct binary *binary, const struct binary_symbol *function)
{
	struct code code = binary__code(binary, function->start, function->size);
	u64 end = function->start + function->size;
	struct insn insn;

	while (arch__decode(&code, &insn)) {
		if (insn.kind != INSN_CALL && insn.kind != INSN_JUMP)
			continue;
		if (insn.operand < function->start || insn.operand >= end)
			return insn.operand;
		if (insn.operand <= insn.addr)
			return 0;
		code = binary__code(binary, insn.operand, end - insn.operand);
	}
	return 0;
}

/* LTO inlines PGSemaphoreLock(), so its callers make its first call, of sem_wait(), themselves. */
static u64 inlined_sleep(struct binary *binary)
{
	const struct binary_symbol *sym = binary__symbol_named(binary, "PGSemaphoreLock");
	u64 sem_wait = sym ? first_callee(binary, sym) : 0;

	return binary__is_stub(binary, sem_wait) ? sem_wait : 0;
}

static void find_inlined_sleeps(struct binary *binary, const char *function, insn_vec *calls)
{
	find_calls_in(binary, function, inlined_sleep(binary), calls);
}

/*
 * ProcSleep() is called by WaitOnLock(), which has no symbol and may lie anywhere. It is among the
 * functions that LockAcquireExtended() calls, or is inlined there.
 */
static void find_lock_sleeps(struct binary *binary, insn_vec *calls)
{
	const struct binary_symbol *sym = binary__symbol_named(binary, "LockAcquireExtended");
	u64 target = address_of(binary, "ProcSleep");
	u64_vec seen = {};
	struct code code;
	struct insn insn;

	if (!sym || !target)
		return;
	find_calls_in(binary, sym->name, target, calls);
	code = binary__code(binary, sym->start, sym->size);
	while (arch__decode(&code, &insn)) {
		insn_vec near = {};

		if (insn.kind != INSN_CALL || u64_vec__has(&seen, insn.operand))
			continue;
		vec__push(&seen, insn.operand);
		binary__find_calls(binary, insn.operand, insn.operand + SMALL_FUNCTION_BYTES,
				   target, &near);
		vec__for_each(call, &near) {
			if (binary__function_start(binary, call->addr) == insn.operand)
				vec__push(calls, *call);
		}
		vec__free(&near);
	}
	vec__free(&seen);
}

/* The action after each call is the one that follows @before. Frees @calls. */
static void surround(struct binary *binary, insn_vec *calls, enum postgres_action before,
		     struct probe_sites *sites)
{
	vec__for_each(call, calls) {
		probe_sites__add(sites, binary, call->addr, before);
		probe_sites__add(sites, binary, call->addr + call->size, before + 1);
	}
	vec__free(calls);
}

static int find_sleeps(struct binary *binary, const char *label, struct probe_sites *sites)
{
	const char *lack = has_usdt_probes(binary) ? "needs CAP_SYS_ADMIN for its" : "has no";
	insn_vec calls = {};
	size_t nr;

	for (size_t i = 0; i < ARRAY_SIZE(lwlock_sleepers); i++) {
		find_calls_in(binary, lwlock_sleepers[i], address_of(binary, "PGSemaphoreLock"),
			      &calls);
		find_inlined_sleeps(binary, lwlock_sleepers[i], &calls);
		if (!calls.nr)
			return fail(ENOTSUP,
				    "%s %s USDT probes, and we cannot find where its %s sleeps",
				    label, lack, lwlock_sleepers[i]);
		surround(binary, &calls, PG_LWLOCK_SLEEP, sites);
	}
	find_lock_sleeps(binary, &calls);
	nr = calls.nr;
	surround(binary, &calls, PG_LOCK_SLEEP, sites);
	/* The versions that we know have just one such call. */
	if (nr != 1)
		return fail(ENOTSUP,
			    "%s %s USDT probes, and we cannot find where it calls ProcSleep", label,
			    lack);
	return 0;
}

static bool sleeps_for_lwlocks(struct binary *binary, u64 addr)
{
	for (size_t i = 0; i < ARRAY_SIZE(lwlock_sleepers); i++) {
		const struct binary_symbol *sym = binary__symbol_named(binary, lwlock_sleepers[i]);

		if (sym && addr - sym->start < sym->size)
			return true;
	}
	return false;
}

/*
 * The code that sleeps for a buffer has no USDT probe and no symbol, and is inlined in several
 * places. So all other sleeps on the backend's semaphore are probed, which are few, and the wait
 * event tells which is which. Bytes that only look like a call are ruled out by decoding their
 * function.
 */
static int find_buffer_sleeps(struct binary *binary, const char *label, struct probe_sites *sites)
{
	u64 sleep = address_of(binary, "PGSemaphoreLock"), inlined = inlined_sleep(binary);
	struct code text = binary__text(binary, sleep);
	u64 size = arch__call_size();
	insn_vec calls = {};

	for (u64 at = 0; at + size <= text.size; at++) {
		const struct code call = { .bytes = text.bytes + at,
					   .size = size,
					   .addr = text.addr + at };
		u64 target = arch__call_target(call), function;

		if (!target || (target != sleep && target != inlined))
			continue;
		function = binary__function_start(binary, call.addr);
		if (function && function != sleep && !sleeps_for_lwlocks(binary, call.addr))
			binary__find_calls(binary, call.addr, call.addr + size, target, &calls);
	}
	if (!calls.nr)
		return fail(ENOTSUP, "we cannot find where %s sleeps for its buffers", label);
	surround(binary, &calls, PG_BUFFER_SLEEP, sites);
	return 0;
}

/* Those that the probe on PGSemaphoreLock() itself does not see. */
static void find_inlined_semaphores(struct binary *binary, struct probe_sites *sites)
{
	insn_vec calls = {};

	for (size_t i = 0; i < ARRAY_SIZE(lwlock_sleepers); i++)
		find_inlined_sleeps(binary, lwlock_sleepers[i], &calls);
	vec__for_each(call, &calls)
		probe_sites__add(sites, binary, call->addr, PG_SEMAPHORE_LOCK);
	vec__free(&calls);
}

/* Whether the function of that name calls @target, or jumps to it. */
static bool goes_to(struct binary *binary, const char *name, u64 target)
{
	const struct binary_symbol *sym = binary__symbol_named(binary, name);
	insn_vec calls = {};
	bool found;

	if (!sym || !target)
		return false;
	find_calls_in(binary, name, target, &calls);
	found = calls.nr || binary__jumps_to(binary, sym, target);
	vec__free(&calls);
	return found;
}

/* Where a function goes that does nothing but pass its arguments on; or 0. */
static u64 wrapped_by(struct binary *binary, const char *name)
{
	const struct binary_symbol *sym = binary__symbol_named(binary, name);

	if (!sym || sym->size > WRAPPER_BYTES)
		return 0;
	return first_callee(binary, sym);
}

/*
 * Since PostgreSQL 18, LWLockRelease() is small enough to be inlined, as it is into the function
 * that cleans up after an error. Every copy then calls one static function, which is known by an
 * exported wrapper.
 */
static int find_release(struct binary *binary, const char *label, struct probe_sites *sites)
{
	const struct binary_symbol *release = binary__symbol_named(binary, "LWLockRelease");
	u64 inner = wrapped_by(binary, "LWLockReleaseDisowned");

	if (!release)
		return lacks(label, "LWLockRelease");
	if (goes_to(binary, "LWLockRelease", inner)) {
		probe_sites__add(sites, binary, inner, PG_RELEASE);
		return 0;
	}
	if (!goes_to(binary, "LWLockReleaseAll", release->start))
		return fail(
			ENOTSUP,
			"--hold: %s has LWLockRelease inlined, so the ends of holds cannot be seen",
			label);
	probe_sites__add_function(sites, binary, "LWLockRelease", PG_RELEASE);
	return 0;
}

int pg_probes__find_sites(struct binary *binary, const char *label, bool by_usdt, u32 capture,
			  struct probe_sites *sites)
{
	static const struct {
		const char *name;
		enum postgres_action action;
		u32 capture;
	} functions[] = {
		{ "RemoveFromWaitQueue", PG_LOCK_GIVE_UP, 0 },
		{ "PGSemaphoreLock", PG_SEMAPHORE_LOCK, CAPTURE_HOLDER },
		{ "PGSemaphoreUnlock", PG_WAKE, CAPTURE_HOLDER },
		{ "SetLatch", PG_WAKE, CAPTURE_HOLDER },
		{ "LWLockAcquire", PG_ACQUIRE, CAPTURE_HOLDS },
		{ "LWLockAcquireOrWait", PG_TRY, CAPTURE_HOLDS },
		{ "LWLockConditionalAcquire", PG_TRY, CAPTURE_HOLDS },
	};
	int err = capture & CAPTURE_HOLDS ? find_release(binary, label, sites) : 0;

	if (!err && traces_buffer_locks(binary))
		err = find_buffer_sleeps(binary, label, sites);
	if (err)
		return err;
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if ((functions[i].capture & ~capture) == 0 &&
		    !probe_sites__add_function(sites, binary, functions[i].name,
					       functions[i].action))
			return lacks(label, functions[i].name);
	}
	if (!by_usdt)
		return find_sleeps(binary, label, sites);
	if (capture & CAPTURE_HOLDER)
		find_inlined_semaphores(binary, sites);
	if (pg_probes__tries_in_sleep(binary) &&
	    !probe_sites__add_function(sites, binary, "ProcSleep", PG_LOCK_SLEEP))
		return lacks(label, "ProcSleep");
	return 0;
}

int pg_probes__check(struct binary *binary, const char *label)
{
	struct postgres_variables variables;
	struct probe_sites sites = {};
	int err = pg_probes__find_variables(binary, label, &variables);

	err = err ?: pg_probes__find_sites(binary, label, pg_probes__use_usdt(binary), 0, &sites);
	probe_sites__release(&sites);
	return err;
}

static const char *const lwlock_code[] = { "LWLock*",	  "PGSemaphore*",
					   "LockBuffer",  "LockBufferInternal",
					   "BufferLock*", "UnlockBuffer",
					   NULL };
static const char *const lock_code[] = {
	"LockAcquire*", "LockRelease*",	  "WaitOnLock",	 "ProcSleep",	     "SetLatch",
	"ProcWakeup",	"ProcLockWakeup", "CleanUpLock", "ProcReleaseLocks", NULL
};

bool pg_probes__is_locking(const struct user_frame *frame)
{
	return function_is_listed(frame->function, lwlock_code) ||
	       function_is_listed(frame->function, lock_code);
}

/* The code for heavyweight locks is itself a caller of LWLocks. Static functions have no names. */
size_t pg_probes__find_caller(const struct user_frame *const *frames, size_t nr,
			      int *kind __maybe_unused)
{
	bool is_lwlock =
		frames[0]->function && function_is_listed(frames[0]->function, lwlock_code);
	size_t caller = 1;

	for (size_t i = 1; i < nr && i < PG_LOCKING_FRAMES; i++) {
		if (frames[i]->function &&
		    !function_is_listed(frames[i]->function, is_lwlock ? lwlock_code : lock_code))
			break;
		if (frames[i]->function)
			caller = i + 1;
	}
	return caller;
}

const struct stack *pg_probes__from_caller(const struct stack *sleep, bool is_lwlock)
{
	size_t depth = stack__depth(sleep), caller = 0;
	const struct stack *rest;

	for (size_t i = 0; i < MIN(depth, PG_LOCKING_FRAMES); i++) {
		if (function_is_listed(function_of(sleep->frames[i].name),
				       is_lwlock ? lwlock_code : lock_code))
			caller = i + 1;
	}
	if (!caller || caller == depth)
		return sleep;
	rest = stack__intern(sleep->frames + caller, depth - caller);
	return sleep->is_cut ? stack__mark_cut(rest) : rest;
}

bool pg_probes__wakes_as_waiter(const struct stack *release)
{
	static const char *const queue_code[] = { "RemoveFromWaitQueue", "LockErrorCleanup",
						  "DeadLockCheck", NULL };

	return release && function_is_listed(function_of(stack__caller(release)), queue_code);
}
