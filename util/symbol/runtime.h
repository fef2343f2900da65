/* SPDX-License-Identifier: GPL-2.0 */
/* What we know of the locking code in glibc, libstdc++, and the runtimes of Rust and Go. */
#ifndef PERF_LOCKS_SYMBOL_RUNTIME_H
#define PERF_LOCKS_SYMBOL_RUNTIME_H

#include "symbol/user_stack.h"

enum primitive {
	PRIMITIVE_FUTEX, /* none that we know */
	PRIMITIVE_MUTEX,
	PRIMITIVE_READ_LOCK,
	PRIMITIVE_WRITE_LOCK,
	/* Waiting for these is being idle. */
	PRIMITIVE_CONDVAR,
	PRIMITIVE_SEMAPHORE,
	PRIMITIVE_BARRIER,
	PRIMITIVE_JOIN,
};

extern const char *const primitive_names[];

/* By its name: whether this library has glibc's pthread functions. */
bool runtime__is_libc(const char *file);
bool runtime__is_locking(const char *function);
bool runtime__is_internal(const struct user_frame *frame);
/* For struct user_namer. */
const char *runtime__entry_point(const struct mapped_file *file, u64 addr);
/* The index of the program's own frame, or @nr; and what the frames above it wait for. */
size_t runtime__find_caller(const struct user_frame *const *frames, size_t nr,
			    enum primitive *primitive);
/* Corrects @primitive by how the futex was called, and gives the address of the lock itself. */
enum primitive runtime__settle(enum primitive primitive, u32 call_type, u64 *addr);

#endif
