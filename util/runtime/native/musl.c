// SPDX-License-Identifier: GPL-2.0
/*
 * The musl C library. Its functions have glibc's names, but its locks are laid out differently.
 *
 * It is built with no unwind table, so the rules are inferred from its code. And it is shipped
 * stripped, so its own locks, and the functions that sleep on them, are found by way of the
 * exported functions that use them.
 */
#include "base/text.h"
#include "runtime/native/libc.h"

#define MUSL_MUTEX_WORD_OFFSET 4
#define MUSL_MUTEX_TYPE_MASK 15
#define MUSL_FILE_LOCK_OFFSET 140
/* A join sleeps on a word this far past the other thread's id. */
#define JOIN_WORD_PAST_ID 8

/* How much of a function of unknown size is looked at. */
#define FUNCTION_BYTES 2048
#define MAX_JUMPS 3
#define INSNS_TO_EXIT 3

/* In a static program, libc's frames can be told only by name. */
static const char *const locking_code[] = {
	"__wait",
	"__timedwait*",
	"__futex*",
	"__syscall_cp*",
	"__cp_*",
	"sccp",
	"syscall",
	"__unlock",
	"__unlockfile",
	"__private_cond_signal",
	"__tl_*",
	"__vm_*",
	"pthread_create",
	"pthread_exit",
	"pthread_rwlock_*",
	"mtx_*",
	"cnd_*",
	"thrd_join",
	"call_once",
	"__libc_malloc*",
	"default_malloc",
	"__libc_calloc",
	"__libc_realloc",
	"__libc_free",
	"nontrivial_free",
	"alloc_slot",
	"rdlock",
	"wrlock",
	"__secs_to_zone",
	"locking_putc",
	"locking_getc",
	STDIO_FUNCTIONS,
	MALLOC_FUNCTIONS,
	TIME_FUNCTIONS,
	NULL,
};

/* The loader's last stage, and a static program's first. */
static bool lies_in(struct binary *binary)
{
	return binary__symbol_named(binary, "__dls3") ||
	       binary__symbol_named(binary, "__init_libc");
}

/* Whether the call at @insn is that of main() or of a thread's function: its result ends all. */
static bool is_outermost(struct binary *binary, const struct insn *insn)
{
	struct code code = binary__code_from(binary, insn->addr + insn->size, FUNCTION_BYTES);
	struct insn next;

	for (int i = 0; i < INSNS_TO_EXIT && arch__decode(&code, &next) && !next.ends_block; i++) {
		const struct binary_symbol *callee;

		if (next.kind != INSN_CALL)
			continue;
		callee = binary__symbol_at(binary, next.operand);
		return callee && function_is_listed(callee->name, NAMES("exit", "pthread_exit"));
	}
	return false;
}

static void unwind(struct binary *binary, u64 addr, struct user_frame *frame)
{
	bool may_be_outermost = !frame->function ||
				function_is_listed(frame->function,
						   NAMES("start", "start_c11", "libc_start_main*"));
	bool has_rule = !(frame->rule.flags & RULE_CUT);
	struct insn insn;

	if ((has_rule && !may_be_outermost) || !binary__insn_at(binary, addr, &insn))
		return;
	if (may_be_outermost && insn.kind == INSN_CALL_POINTER && is_outermost(binary, &insn))
		frame->rule = (struct unwind_rule){ .flags = RULE_LAST };
	else if (!has_rule)
		frame->rule = arch__infer_rule(binary__text(binary, addr), insn.addr);
}

/* A function ends where nothing runs on or jumps past. */
static bool covers(struct binary *binary, u64 start, u64 addr)
{
	struct code code = binary__code_from(binary, start, FUNCTION_BYTES);
	u64 reach = start;
	struct insn insn;

	while (addr - start < FUNCTION_BYTES && arch__decode(&code, &insn)) {
		if (addr < code.addr)
			return true;
		if (insn.kind == INSN_JUMP && insn.operand - start < FUNCTION_BYTES)
			reach = MAX(reach, insn.operand);
		if (insn.ends_block && reach < code.addr)
			break;
	}
	return false;
}

static const char *entry_point(struct binary *library, u64 addr)
{
	if (covers(library, binary__find_insn(library, "srandom", INSN_CALL, 0).operand, addr))
		return "__lock";
	if (covers(library, binary__find_insn(library, "ferror", INSN_CALL, 0).operand, addr))
		return "__lockfile";
	for (struct insn jump = {};
	     (jump = binary__find_insn(library, "pthread_once", INSN_JUMP, jump.addr + jump.size))
		     .size;) {
		if (jump.ends_block && covers(library, jump.operand, addr))
			return "pthread_once";
	}
	return NULL;
}

/* Whether the function takes the address of @variable, after any jumps that it opens with. */
static bool refers_to(struct binary *binary, const char *function, u64 variable)
{
	const struct binary_symbol *symbol = binary__next_function(binary, function, NULL);
	u64 start = symbol ? symbol->start : 0;
	struct code code = binary__code_from(binary, start, FUNCTION_BYTES);
	struct insn insn;
	int jumps = 0;

	while (symbol && arch__decode(&code, &insn)) {
		if (insn.kind == INSN_TAKE_ADDRESS && insn.operand == variable)
			return covers(binary, start, insn.addr);
		if (insn.kind == INSN_JUMP && insn.ends_block && insn.addr - start <= sizeof(u32) &&
		    jumps++ < MAX_JUMPS) {
			start = insn.operand;
			code = binary__code_from(binary, start, FUNCTION_BYTES);
		}
	}
	return false;
}

static const char *name_variable(struct binary *binary, u64 addr)
{
	static const char *const streams[] = { "stdin", "stdout", "stderr" };
	static const struct {
		const char *function, *name;
	} locks[] = {
		{ "malloc", "__malloc_lock" },
		{ "tzset", "tzset_lock" },
		{ "random", "random_lock" },
		{ "dlsym", "dl_load_lock" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(locks); i++) {
		if (refers_to(binary, locks[i].function, addr))
			return locks[i].name;
	}
	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		const struct binary_symbol *stream = binary__symbol_named(binary, streams[i]);

		if (stream && binary__word(binary, stream->start) + MUSL_FILE_LOCK_OFFSET == addr)
			return streams[i];
	}
	return NULL;
}

static const char *name_allocated(enum primitive primitive, u64 addr __maybe_unused)
{
	return primitive == PRIMITIVE_STREAM_LOCK ? STREAM_LOCK_NAME : NULL;
}

static u64 lock_address(enum primitive primitive, u32 call_type __maybe_unused, u64 futex)
{
	/* These sleep on a word in some thread's stack, which tells nothing of the object. */
	if (primitive == PRIMITIVE_CONDVAR || primitive == PRIMITIVE_BARRIER)
		return 0;
	return primitive == PRIMITIVE_MUTEX ? futex - MUSL_MUTEX_WORD_OFFSET : futex;
}

static u32 owner(const struct futex_wait *wait)
{
	switch (wait->primitive) {
	case PRIMITIVE_MUTEX:
		/* A normal mutex has only a constant where the other types have their owner. */
		if (!(process__read_number(wait->tid, wait->lock, sizeof(u32)) &
		      MUSL_MUTEX_TYPE_MASK))
			return 0;
		return process__read_number(wait->tid, wait->lock + MUSL_MUTEX_WORD_OFFSET,
					    sizeof(u32)) %
		       MAX_PIDS;
	case PRIMITIVE_STREAM_LOCK:
		return wait->expected % MAX_PIDS;
	case PRIMITIVE_JOIN:
		return process__read_number(wait->tid, wait->lock - JOIN_WORD_PAST_ID,
					    sizeof(u32)) %
		       MAX_PIDS;
	default:
		return 0;
	}
}

const struct runtime musl_runtime = {
	.name = "musl",
	.libc_files = NAMES("ld-musl-*", "libc.musl-*"),
	.waits_in[PRIMITIVE_MUTEX] = NAMES("pthread_mutex_*"),
	.waits_in[PRIMITIVE_READ_LOCK] = NAMES("pthread_rwlock_timedrdlock"),
	.waits_in[PRIMITIVE_WRITE_LOCK] = NAMES("pthread_rwlock_timedwrlock"),
	.waits_in[PRIMITIVE_ONCE] = NAMES("pthread_once*"),
	.waits_in[PRIMITIVE_INNER_MUTEX] = NAMES("__lock"),
	.waits_in[PRIMITIVE_STREAM_LOCK] = NAMES("__lockfile"),
	/* It takes its mutex again by a call of its own. */
	.waits_in[PRIMITIVE_COUNTED_CONDVAR] = NAMES("pthread_cond_*"),
	.waits_in[PRIMITIVE_SEMAPHORE] = NAMES("sem_wait", "sem_timedwait", "sem_post"),
	.waits_in[PRIMITIVE_BARRIER] = NAMES("pthread_barrier_*"),
	.waits_in[PRIMITIVE_JOIN] = NAMES("pthread_join", "pthread_timedjoin_np"),
	.locking_code = locking_code,
	.marker = "init_libc",
	.lies_in = lies_in,
	.unwind = unwind,
	.entry_point = entry_point,
	.lock_address = lock_address,
	.name_variable = name_variable,
	.name_allocated = name_allocated,
	.owner = owner,
};
