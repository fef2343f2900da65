/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Locks whose waiters sleep on some other word: one of the thread's own, or a condition variable.
 *
 * The futex call does not name such a lock, but the slow path that made the call was given it, and
 * needs it again afterwards. So a runtime lists those functions as its *sites*, each with the
 * argument that is the lock. The machine code tells where the function keeps that argument, and the
 * unwind tables where the frames above have put it since:
 *
 *   syscall
 *   Waiter::Wait          saves rbx at its base - 48         the lock is the word there
 *   Mutex::Block          leaves rbx alone
 *   Mutex::LockSlowLoop   the site: has argument 0 in rbx
 *
 * That is a *route*: the same for every sleep under these frames, and simple enough for BPF to
 * follow. Where the runtime has a second source for the address, the two must agree at each sleep.
 * A lock that cannot be found, or fails its check, has no address and no holder.
 *
 * Limit: the lock is found in the frame of its slow path. If that is inlined or has no name, as in
 * any stripped Rust program, the lock has no address and no holder.
 */
#ifndef PERF_LOCKS_RUNTIME_PARKING_H
#define PERF_LOCKS_RUNTIME_PARKING_H

#include "bpf_skel/pthread/parking_data.h"
#include "runtime/runtime.h"

/* An argument of a site, or the futex word's address; and then the words at these offsets. */
struct word_source {
	u8 argument; /* from 1; 0 for no source */
	u8 nr_reads;
	s32 offsets[MAX_PATH_READS - 1];
};

#define FUTEX_ADDRESS 0xff

enum witness {
	WITNESS_NONE,
	WITNESS_IS_FUTEX,   /* the futex word is a part of the lock */
	WITNESS_NEAR_FUTEX, /* a field of the thread's structure, which also has the futex word */
};

/* The topmost frame that is a site decides, if only locking code lies above it. */
struct parking_site {
	const char *const *functions;
	/* PRIMITIVE_FUTEX for a function that the sites below it have nothing to do with. */
	enum primitive primitive;
	struct word_source object;
	struct word_source lock; /* only for a condition: the lock that its waiters are handed */
	enum witness witness;
	u8 witness_span; /* how far into the object the witness may point */
	/* Where only memory tells how the lock is wanted. Any other mode fails the check. */
	struct word_source mode, condition;
	u8 exclusive_mode, shared_mode;
	bool only_wakes;       /* a thread that wakes another from here lets go of no lock */
	bool shares_its_queue; /* the release of any lock of the kind wakes the waiters of all */
};

/* A thread that sleeps in a futex call, or a copy of it. */
struct sleeper {
	struct process *process;
	const struct user_namer *namer;
	struct user_registers regs;
	const u64 *saved; /* the registers that calls keep; NULL if they are not known */
	u64 futex;
	u64 (*read)(u64 addr, void *context);
	void *context;
	const u64 *ips;
	size_t nr;
};

bool parking__is_site(const struct user_frame *frame);
/* The site that decides for this stack, or NULL. */
const struct parking_site *parking__site(const struct user_frame *const *frames, size_t nr);
const struct runtime *parking__runtime(const struct parking_site *site);
/* False if it has passed no site. @key is what BPF knows the route by. */
bool parking__find_route(const struct sleeper *sleeper, struct parking_route *route, u64 *key);
struct parked parking__follow(const struct sleeper *sleeper, const struct parking_route *route);
enum primitive parking__primitive(const struct parking_site *site, enum parked_as as);

#endif
