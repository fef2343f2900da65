/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where a lock lives, and what kind it is.
 *
 * Code names a kind by enum lock_kind. A row has the kind's name instead, its "type": grouping cuts
 * the mode off that, and a run saved by a later release may have types that this one lacks.
 */
#ifndef PERF_LOCKS_MODEL_LOCK_TYPE_H
#define PERF_LOCKS_MODEL_LOCK_TYPE_H

#include "base/types.h"

enum lock_source {
	SOURCE_KERNEL,
	SOURCE_PTHREAD,
	SOURCE_POSTGRES,
	SOURCE_FILE,
	SOURCE_MYSQL,
	NR_SOURCES,
};

#define ALL_SOURCES (BIT(NR_SOURCES) - 1)

/* Their locks are a server's, on named objects, and their threads are backends with statements. */
#define DATABASE_SOURCES (BIT(SOURCE_POSTGRES) | BIT(SOURCE_MYSQL))
/* They have no probes, and so no exact counts for the tables. */
#define SAMPLED_SOURCES BIT(SOURCE_MYSQL)

static inline bool source__is_database(enum lock_source source)
{
	return DATABASE_SOURCES & BIT(source);
}

extern const char *const source_names[NR_SOURCES];

/* -1 if there is none of that name. */
int source__by_name(const char *name);

/* In the order in which -Y lists them. */
enum lock_kind {
	KIND_KERNEL_SEMAPHORE,
	KIND_KERNEL_SPINLOCK,
	KIND_KERNEL_RWLOCK_READ,
	KIND_KERNEL_RWLOCK_WRITE,
	KIND_KERNEL_RWSEM_READ,
	KIND_KERNEL_RWSEM_WRITE,
	KIND_KERNEL_RT_MUTEX,
	KIND_KERNEL_RT_RWLOCK_READ,
	KIND_KERNEL_RT_RWLOCK_WRITE,
	KIND_KERNEL_PERCPU_READ,
	KIND_KERNEL_PERCPU_WRITE,
	KIND_KERNEL_MUTEX,
	KIND_KERNEL_FOLIO,
	KIND_KERNEL_VMA,
	KIND_KERNEL_UNKNOWN, /* flags that are none of the above */

	KIND_PTHREAD_MUTEX,
	KIND_PTHREAD_RWLOCK_READ,
	KIND_PTHREAD_RWLOCK_WRITE,
	KIND_PTHREAD_ONCE,
	KIND_PTHREAD_GIL,
	KIND_PTHREAD_GVL,
	KIND_PTHREAD_MONITOR,
	KIND_PTHREAD_POOL, /* anything that lets in N at a time */
	KIND_PTHREAD_LOOP, /* an event loop that stays away from its poll */
	KIND_PTHREAD_CLASS_INIT,
	KIND_PTHREAD_CALL,  /* no lock: a holder waits for an answer */
	KIND_PTHREAD_SPIN,  /* its waiters yield, or nap, between their tries */
	KIND_PTHREAD_FUTEX, /* of no primitive that we know */
	KIND_PTHREAD_CONDVAR,
	KIND_PTHREAD_SEMAPHORE,
	KIND_PTHREAD_BARRIER,
	KIND_PTHREAD_JOIN,
	KIND_PTHREAD_SAFEPOINT,
	KIND_PTHREAD_PINNED, /* a virtual thread that has parked the thread that carries it */

	KIND_POSTGRES_LWLOCK_READ,
	KIND_POSTGRES_LWLOCK_WRITE,
	KIND_POSTGRES_LWLOCK, /* in a mode that the probe did not see */
	KIND_POSTGRES_HEAVYWEIGHT,

	KIND_FILE_FLOCK,
	KIND_FILE_POSIX,
	KIND_FILE_OFD,
	KIND_FILE_LEASE,

	KIND_MYSQL_ROW, /* or the gap before one */
	KIND_MYSQL_METADATA,
	KIND_MYSQL_BACKUP,
	NR_LOCK_KINDS,
};

enum lock_property {
	LOCK_SHARED = 1 << 0, /* several threads can hold it at once */
	LOCK_IDLE =
		1 << 1, /* its waiters wait for work, not for a holder: shown only with --idle */
	LOCK_UNLISTED = 1 << 2,	      /* it is not among the choices of -Y */
	LOCK_MATERIAL = 1 << 3,	      /* a program may make a lock of its own out of it */
	LOCK_OF_TRANSACTION = 1 << 4, /* its server keeps a queue, which tells who blocks whom */
};

struct lock_kind_info {
	const char *name; /* a family, and after a colon its mode, if it has one */
	enum lock_source source;
	u32 properties;	  /* bits of enum lock_property */
	u32 kernel_flags; /* those of lock:contention_begin */
};

extern const struct lock_kind_info lock_kinds[NR_LOCK_KINDS];
/* Of the kinds that --hold --hist also sums up by themselves. */
extern const char *const histogram_titles[NR_LOCK_KINDS];

/* Its interned name, for row_key.type. */
const char *lock_kind__type(enum lock_kind kind);
bool lock_kind__is_idle(enum lock_kind kind);

/* The interned type for the flags of lock:contention_begin, such as "rwsem:W". */
const char *lock_type__of_kernel_flags(u32 flags);
/* The interned type without its mode: "rwsem". */
const char *lock_type__family(const char *type);
/* Whether several threads can hold such a lock at once. */
bool lock_type__can_be_shared(const char *type);
bool lock_type__only_spins(const char *type, enum lock_source source);
bool lock_type__is_of_transaction(const char *type, enum lock_source source);
/* Whether -Y @wanted selects kinds of these @sources, and only those that are always idle. */
bool lock_type__is_idle(const char *wanted, u32 sources);
/* The interned type or family that -Y means by @word, or NULL if no source in @sources has it. */
const char *lock_type__parse(const char *word, u32 sources);
/* Whether @type is @wanted, or one of its modes. */
bool lock_type__matches(const char *type, const char *wanted);
/* All the names that -Y takes for these sources; the caller frees it. */
char *lock_type__list(u32 sources);

#endif
