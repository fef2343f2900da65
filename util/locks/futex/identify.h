/* SPDX-License-Identifier: GPL-2.0 */
/* Which lock a sleep on a futex is for, if any. The probes, looks and snapshots all ask here. */
#ifndef PERF_LOCKS_LOCKS_FUTEX_IDENTIFY_H
#define PERF_LOCKS_LOCKS_FUTEX_IDENTIFY_H

#include "capture/user/unwinder.h"

struct futex_sleep {
	const struct named_stack *stack; /* named by futex_locking_code */
	struct parked parked;		 /* what its runtime's own structures tell */
	u64 word;			 /* the futex's address */
	u32 call_type;			 /* see futex_call_type() */
};

struct futex_lock {
	enum primitive primitive;
	const struct runtime *runtime; /* or NULL */
	u64 addr;		       /* 0 if it is not known */
	u32 traits;		       /* bits of enum lock_trait */
};

extern const struct locking_code futex_locking_code;

/* The part of the next that is for a sleep in a virtual machine: see vm__settle(). */
enum primitive futex__settle_in_vm(const struct futex_sleep *sleep, u64 *addr);
struct futex_lock futex__identify(const struct futex_sleep *sleep);
/* Interned; or NULL. A monitor's name is not found here, but in its virtual machine. */
const char *futex__name(const struct futex_sleep *sleep, const struct futex_lock *lock,
			struct process *process);
/* Whether a thread that sleeps there waits for work, and for no holder. */
bool futex__is_idle(const struct turns *turns, const struct named_stack *stack,
		    enum primitive primitive);
/* A table has every other wait. A finding names a culprit, and needs a sign that it is a lock. */
bool futex__is_lock(const struct turns *turns, const struct futex_sleep *sleep,
		    enum primitive primitive);
/* Whether the code of a waker's stack has let go of a lock. A fellow waiter wakes others too. */
bool futex__is_release(const struct named_stack *stack);

#endif
