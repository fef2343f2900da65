// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the function that asked for a kernel lock, among the frames of a stack.
 *
 * How many frames lie above it changes with the kernel's version and inlining, and with a second
 * tracer attached, so no count of frames to skip is right. Each address is classified instead: by
 * the linker's sections for scheduling and spinlock code, and by name for what lies outside them.
 *
 *   bpf_prog_..., bpf_trace_run2     CODE_TRACING, or CODE_UNKNOWN if newer than our symbols
 *   __mutex_lock                     CODE_LOCKING
 *   pipe_read                        the caller
 *
 * Tracing or locking code is never given as the caller. A stack with nothing else has none.
 */
#include "symbol/lock_code.h"
#include "base/text.h"

#include <string.h>

/* The two sections lie side by side, and are smaller than this together. */
#define LOCK_CODE_SIZE (48 * 1024)

static const char *const markers[2][2] = {
	{ "__sched_text_start", "__sched_text_end" },
	{ "__lock_text_start", "__lock_text_end" },
};

static const char *const tracing_functions[] = {
	"bpf_prog_*",
	"bpf_trace_*",
	"bpf_get_stack*",
	"bpf_trampoline*",
	"traceiter_*",
	"perf_trace_*",
	"trace_event_raw_event_*",
	"trace_contention_*",
	"trace_contended_*",
	"do_trace_conten*",
	NULL,
};

/* Slow paths that some kernels build outside the two sections, and all, for lack of a marker. */
static const char *const locking_functions[] = {
	"mutex_lock*",
	"mutex_unlock*",
	"mutex_trylock*",
	"ww_mutex_*",
	"rt_mutex_*",
	"rtlock_*",
	"rt_spin_*",
	"rt_read_*",
	"rt_write_*",
	"rwbase_*",
	"rwsem_*",
	"down",
	"down_common",
	"down_interruptible",
	"down_killable",
	"down_timeout",
	"down_read*",
	"down_write*",
	"up_read*",
	"up_write*",
	"up",
	"percpu_up_*",
	"mmap_read_unlock*",
	"mmap_write_unlock*",
	"downgrade_write",
	"mmap_read_lock*",
	"mmap_write_lock*",
	"percpu_down_*",
	"percpu_rwsem_wait",
	"ldsem_down_*",
	"queued_spin_*",
	"native_queued_spin_*",
	"pv_queued_spin_*",
	"raw_callee_save_*",
	"resilient_queued_spin_*",
	"queued_read_*",
	"queued_write_*",
	"do_raw_spin_*",
	"do_raw_read_*",
	"do_raw_write_*",
	"raw_spin_lock",
	"raw_spin_lock_irq*",
	"raw_spin_lock_bh",
	"raw_spin_lock_nest*",
	"raw_spin_unlock*",
	"raw_read_lock*",
	"raw_read_unlock*",
	"raw_write_lock*",
	"raw_write_unlock*",
	NULL,
};

/*
 * What lies between the scheduler and the caller, for the locks that have no tracepoint. Anywhere
 * else in a stack these are callers themselves, of spinlocks.
 */
static const char *const sleeping_functions[] = {
	"schedule",
	"folio_wait_*",
	"folio_lock*",
	"folio_put_wait_locked",
	"vma_start_*",
	"vma_enter_locked",
	"vma_exclude_readers*",
	"wake_page_function",
	"wake_up_common",
	"wake_up_locked_key*",
	"folio_wake*",
	"folio_unlock",
	"unlock_page",
	"folio_end_*",
	"rcuwait_wake_up",
	"vma_refcount_put",
	"vma_end_read",
	NULL,
};

void lock_code__init(struct lock_code *code, const struct kallsyms *syms)
{
	code->syms = syms;
	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		code->sections[i].start = kallsyms__address(syms, markers[i][0]);
		code->sections[i].end =
			code->sections[i].start ? kallsyms__address(syms, markers[i][1]) : 0;
	}
}

const char *lock_code__missing_marker(const struct kallsyms *syms)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(markers); i++) {
		if (!kallsyms__address(syms, markers[i / 2][i % 2]))
			return markers[i / 2][i % 2];
	}
	return NULL;
}

enum code_class lock_code__classify(const struct lock_code *code, u64 ip)
{
	struct ksym sym;

	for (size_t i = 0; i < ARRAY_SIZE(code->sections); i++) {
		if (ip > code->sections[i].start && ip <= code->sections[i].end)
			return CODE_LOCKING;
	}
	if (!kallsyms__find(code->syms, ip - 1, &sym) || !sym.is_text)
		return CODE_UNKNOWN;
	if (function_is_listed(sym.name, tracing_functions))
		return CODE_TRACING;
	return function_is_listed(sym.name, locking_functions) ? CODE_LOCKING : CODE_CALLER;
}

static bool is_above_lock(enum code_class class)
{
	return class == CODE_UNKNOWN || class == CODE_TRACING;
}

/*
 * With a probe on its return, a lock function is called by a trampoline that is newer than our
 * symbols.
 */
static bool is_trampoline(const struct lock_code *code, const u64 *ips, size_t nr)
{
	return nr > 1 && lock_code__classify(code, ips[0]) == CODE_UNKNOWN &&
	       lock_code__classify(code, ips[1]) == CODE_LOCKING;
}

static bool is_waking(const struct lock_code *code, u64 ip)
{
	static const char *const functions[] = { "try_to_wake_up", "wake_up_q", "wake_up_process",
						 "wake_up_state", NULL };
	struct ksym sym;

	return kallsyms__find(code->syms, ip - 1, &sym) && function_is_listed(sym.name, functions);
}

static bool is_sleeping(const struct lock_code *code, u64 ip)
{
	struct ksym sym;

	return kallsyms__find(code->syms, ip - 1, &sym) &&
	       function_is_listed(sym.name, sleeping_functions);
}

size_t lock_code__find_caller(const struct lock_code *code, const u64 *ips, size_t nr)
{
	bool is_sleep;
	size_t i = 0;

	if (code->starts_in_lock && kallsyms__is_empty(code->syms)) {
		while (i < nr && MAX(ips[i], ips[0]) - MIN(ips[i], ips[0]) < LOCK_CODE_SIZE)
			i++;
		return i;
	}
	/* The fast walk gives the caller alone. */
	if (nr == 1 && !code->starts_in_lock)
		return lock_code__classify(code, ips[0]) >= CODE_TRACING;
	/* Our own program and its trampoline may have no symbols. */
	while (!code->starts_in_lock && i < nr && is_above_lock(lock_code__classify(code, ips[i])))
		i++;
	/* A release that is seen by its wake-up. */
	if (!code->starts_in_lock && i < nr && is_waking(code, ips[i])) {
		while (i < nr && is_waking(code, ips[i]))
			i++;
		if (i == nr || (lock_code__classify(code, ips[i]) != CODE_LOCKING &&
				!is_sleeping(code, ips[i])))
			return nr;
	}
	is_sleep = !code->starts_in_lock && i < nr && is_sleeping(code, ips[i]);
	while (i < nr &&
	       (lock_code__classify(code, ips[i]) >= CODE_TRACING ||
		(is_sleep && is_sleeping(code, ips[i])) || is_trampoline(code, ips + i, nr - i)))
		i++;
	return i;
}
