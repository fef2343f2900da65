/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The families of locks. Each is a folder in util/locks/, with a NAME_source for traces and a
 * NAME_finder for snapshots.
 */
#ifndef PERF_LOCKS_CAPTURE_FAMILIES_H
#define PERF_LOCKS_CAPTURE_FAMILIES_H

#include "model/lock_type.h"
#include "model/stack.h"

/* A snapshot asks them in this order, until one knows the thread's wait. */
#define LOCK_FAMILIES(X)             \
	X(postgres, SOURCE_POSTGRES) \
	X(mysql, SOURCE_MYSQL)       \
	X(kernel, SOURCE_KERNEL)     \
	X(file, SOURCE_FILE)         \
	X(futex, SOURCE_PTHREAD)     \
	X(go, SOURCE_PTHREAD)

#define DECLARE_FAMILY(name, source)                  \
	extern const struct source_ops name##_source; \
	extern const struct lock_finder name##_finder;
LOCK_FAMILIES(DECLARE_FAMILY)

struct lock_family {
	enum lock_source source; /* under which users know it */
	const struct source_ops *live;
	const struct lock_finder *finder;
};

/* It ends with one that has no finder. */
extern const struct lock_family lock_families[];

/* @sources has bits of enum lock_source. */
#define for_each_family(family, sources)                                                 \
	for (const struct lock_family *family = lock_families; family->finder; family++) \
		if ((sources)&BIT(family->source))

/* What a server's thread sleeps for, where its system call does not tell. */
enum awaited {
	AWAITS_UNKNOWN,
	AWAITS_CLIENT, /* for its next statement */
	AWAITS_LOCK,
	AWAITS_DISK, /* for a read that another process does */
	AWAITS_TIMER,
};

enum awaited families__awaited(const struct stack *stack);
/* The address of the client that such a thread of @pid awaits. Interned, or NULL. */
const char *families__client(const struct stack *stack, u32 pid);

#endif
