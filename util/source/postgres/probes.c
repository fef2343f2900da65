// SPDX-License-Identifier: GPL-2.0
#include "source/postgres/probes.h"
#include "base/msg.h"
#include "base/text.h"
#include "source/bpf/features.h"

#include <errno.h>
#include <string.h>

/* The one caller of ProcSleep() has no symbol, but is in the same file as LockAcquireExtended(). */
#define SAME_FILE_BYTES (32 * 1024)

static int lacks(const char *label, const char *name)
{
	return fail(EINVAL, "%s is not a server of PostgreSQL 14 or later: it has no %s", label,
		    name);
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
		{ "my_wait_event_info", &variables->my_wait_event_info },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		const struct binary_symbol *sym = binary__symbol_named(binary, wanted[i].name);

		if (!sym)
			return lacks(label, wanted[i].name);
		*wanted[i].offset = sym->start - binary__code_start(binary);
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

static size_t surround_calls(struct binary *binary, u64 start, u64 end, const char *callee,
			     enum postgres_action before, struct probe_sites *sites)
{
	const struct binary_symbol *target = binary__symbol_named(binary, callee);
	insn_vec calls = {};
	size_t nr;

	if (target)
		binary__find_calls(binary, start, end, target->start, &calls);
	vec__for_each(call, &calls) {
		probe_sites__add(sites, binary, call->addr, before);
		probe_sites__add(sites, binary, call->addr + call->size, before + 1);
	}
	nr = calls.nr;
	vec__free(&calls);
	return nr;
}

static int find_sleeps(struct binary *binary, const char *label, struct probe_sites *sites)
{
	static const char *const sleepers[] = { "LWLockAcquire", "LWLockAcquireOrWait",
						"LWLockWaitForVar" };
	const char *lack = has_usdt_probes(binary) ? "needs CAP_SYS_ADMIN for its" : "has no";
	const struct binary_symbol *sym;

	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++) {
		sym = binary__symbol_named(binary, sleepers[i]);
		if (!sym || !surround_calls(binary, sym->start, sym->start + sym->size,
					    "PGSemaphoreLock", PG_LWLOCK_SLEEP, sites))
			return fail(ENOTSUP,
				    "%s %s USDT probes, and we cannot find where its %s sleeps",
				    label, lack, sleepers[i]);
	}
	/* The versions that we know have just one such call. */
	sym = binary__symbol_named(binary, "LockAcquireExtended");
	if (!sym ||
	    surround_calls(binary, sym->start - SAME_FILE_BYTES, sym->start + SAME_FILE_BYTES,
			   "ProcSleep", PG_LOCK_SLEEP, sites) != 1)
		return fail(ENOTSUP,
			    "%s %s USDT probes, and we cannot find where it calls ProcSleep", label,
			    lack);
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
		{ "LWLockRelease", PG_RELEASE, CAPTURE_HOLDS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if ((functions[i].capture & ~capture) == 0 &&
		    !probe_sites__add_function(sites, binary, functions[i].name,
					       functions[i].action))
			return lacks(label, functions[i].name);
	}
	return by_usdt ? 0 : find_sleeps(binary, label, sites);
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

static const char *const lwlock_code[] = { "LWLock*", "PGSemaphore*", "LockBuffer", NULL };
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

bool pg_probes__wakes_as_waiter(const struct stack *release)
{
	static const char *const queue_code[] = { "RemoveFromWaitQueue", "LockErrorCleanup",
						  "DeadLockCheck", NULL };

	return release && function_is_listed(function_of(stack__caller(release)), queue_code);
}
