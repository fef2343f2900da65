// SPDX-License-Identifier: GPL-2.0
/*
 * The locks that glibc takes for itself. Most machines lack its debug symbols, so the locks have
 * no names there, and their places differ with each build. But an exported function or variable
 * gives each away: tzset() begins with a compare-and-swap of the time zone's lock, and stdout
 * points to its own.
 *
 * A name goes by the lock's address and not by the waiter's stack, so one lock has one name.
 */
#include "runtime/native/libc.h"

#include <pthread.h>
#include <string.h>

/* Each arena but the first lies after the header of a heap. That grew in 2.35. */
#define HEAP_ALIGNMENT (64ULL << 20)
#define OLD_HEAP_HEADER 32
#define HEAP_HEADER 48

#define FILE_LOCK_OFFSET 136 /* of the pointer to it */
#define STREAM_OWNER_OFFSET 8

#define MUTEX_SIZE sizeof(pthread_mutex_t)

struct known_lock {
	const char *symbol, *name;
};

/* The first lock that each of these takes. */
static const struct known_lock by_function[] = {
	{ "mallopt", "main_arena" }, { "tzset", "tzset_lock" }, { "IO_list_lock", "list_all_lock" },
	{ "random", "random_lock" }, { "unsetenv", "envlock" }, { "closelog", "syslog_lock" },
};

static const struct known_lock by_stream[] = {
	{ "_IO_2_1_stdin_", "stdin" },
	{ "_IO_2_1_stdout_", "stdout" },
	{ "_IO_2_1_stderr_", "stderr" },
};

/* In the order in which the loader's state has them. */
static const char *const loader_locks[] = { "dl_load_lock", "dl_load_write_lock",
					    "dl_load_tls_lock" };

static u64 lock_of_stream(struct binary *binary, const char *symbol)
{
	const struct binary_symbol *stream = binary__symbol_named(binary, symbol);

	return stream ? binary__word(binary, stream->start + FILE_LOCK_OFFSET) : 0;
}

static bool starts_as_recursive_mutex(struct binary *binary, u64 addr)
{
	static const u8 initial[MUTEX_SIZE] = { [MUTEX_KIND_OFFSET] = MUTEX_RECURSIVE };
	const u8 *bytes = binary__bytes(binary, addr, MUTEX_SIZE);

	return bytes && !memcmp(bytes, initial, MUTEX_SIZE);
}

/* They are the only recursive mutexes there that lie side by side. */
static const char *name_loader_lock(struct binary *binary, u64 addr)
{
	const struct binary_symbol *state = binary__symbol_at(binary, addr);
	size_t index = 0;

	if (!state || strcmp(state->name, "_rtld_global") ||
	    !starts_as_recursive_mutex(binary, addr))
		return NULL;
	while (index < ARRAY_SIZE(loader_locks) &&
	       starts_as_recursive_mutex(binary, addr - (index + 1) * MUTEX_SIZE))
		index++;
	if (index == ARRAY_SIZE(loader_locks) ||
	    (!index && !starts_as_recursive_mutex(binary, addr + MUTEX_SIZE)))
		return NULL;
	return loader_locks[index];
}

const char *glibc__name_variable(struct binary *binary, u64 addr)
{
	for (size_t i = 0; i < ARRAY_SIZE(by_function); i++) {
		if (binary__find_insn(binary, by_function[i].symbol, INSN_LOCK_VARIABLE, 0)
			    .operand == addr)
			return by_function[i].name;
	}
	for (size_t i = 0; i < ARRAY_SIZE(by_stream); i++) {
		if (lock_of_stream(binary, by_stream[i].symbol) == addr)
			return by_stream[i].name;
	}
	return name_loader_lock(binary, addr);
}

const char *glibc__name_allocated(enum primitive primitive, u64 addr)
{
	if (primitive != PRIMITIVE_INNER_MUTEX && primitive != PRIMITIVE_STREAM_LOCK)
		return NULL;
	/* First, since stdio's functions allocate too. */
	if (addr % HEAP_ALIGNMENT == HEAP_HEADER || addr % HEAP_ALIGNMENT == OLD_HEAP_HEADER)
		return "malloc_arena";
	return primitive == PRIMITIVE_STREAM_LOCK ? STREAM_LOCK_NAME : NULL;
}

/* Before 2.34 it is not exported. tzset() passes it the lock, and then does so to wake a waiter. */
u64 glibc__inner_wait(struct binary *library)
{
	struct insn swap = binary__find_insn(library, "tzset", INSN_LOCK_VARIABLE, 0);
	struct insn pass = binary__find_insn(library, "tzset", INSN_TAKE_ADDRESS, swap.addr);

	while (pass.size && pass.operand != swap.operand)
		pass = binary__find_insn(library, "tzset", INSN_TAKE_ADDRESS, pass.addr + 1);
	return pass.size ? binary__find_insn(library, "tzset", INSN_CALL, pass.addr).operand : 0;
}

/* The lock has a pointer to its owner's descriptor. That has its node in a list, and then its id.
 */
u32 glibc__stream_owner(const struct futex_wait *wait)
{
	u64 thread = process__read_number(wait->tid, wait->lock + STREAM_OWNER_OFFSET, sizeof(u64));
	u64 node = thread + GLIBC_THREAD_HEADER_BYTES,
	    next = thread ? process__read_number(wait->tid, node, sizeof(u64)) : 0;

	if (!next || process__read_number(wait->tid, next + sizeof(u64), sizeof(u64)) != node)
		return 0;
	return process__read_number(wait->tid, node + 2 * sizeof(u64), sizeof(u32)) % MAX_PIDS;
}
