// SPDX-License-Identifier: GPL-2.0
/*
 * Rust's parking_lot crate. Each thread sleeps on a word of its own, beside the key that it is
 * queued by: the lock's address, or one more for a writer that waits for the readers to leave.
 */
#include "runtime/parking.h"

#define RWLOCK "parking_lot::raw_rwlock::RawRwLock::"
#define KEYED_BY_SELF .object.argument = 1, .witness = WITNESS_NEAR_FUTEX, .witness_span = 2

static const struct parking_site sites[] = {
	{ NAMES("parking_lot::raw_mutex::RawMutex::lock_slow"), PRIMITIVE_MUTEX, KEYED_BY_SELF },
	{ NAMES("parking_lot::once::Once::call_once_slow"), PRIMITIVE_ONCE, KEYED_BY_SELF },
	{ NAMES(RWLOCK "lock_shared_slow", RWLOCK "lock_upgradable_slow"), PRIMITIVE_READ_LOCK,
	  KEYED_BY_SELF },
	{ NAMES(RWLOCK "lock_exclusive_slow", RWLOCK "upgrade_slow", RWLOCK "wait_for_readers"),
	  PRIMITIVE_WRITE_LOCK, KEYED_BY_SELF },
	/* A notification moves its waiters to the mutex's queue. */
	{ NAMES("parking_lot::condvar::Condvar::wait_until_internal"), PRIMITIVE_CONDVAR,
	  KEYED_BY_SELF, .lock.argument = 2 },
	{ NAMES("parking_lot::condvar::Condvar::notify_*"), .only_wakes = true },
	/* The lock of a queue. */
	{ NAMES("parking_lot_core::word_lock::WordLock::lock_slow"), PRIMITIVE_MUTEX,
	  .object.argument = 1 },
	/* An initialiser may be inlined into these closures. */
	{ .functions = NAMES("parking_lot::once::Once::call_once::*",
			     "parking_lot::once::Once::call_once_force::*") },
	{},
};

const struct runtime parking_lot_runtime = {
	.name = "parking_lot",
	.waits_in[PRIMITIVE_CONDVAR] = NAMES("parking_lot::condvar::*"),
	.locking_code =
		NAMES("parking_lot*", "lock_api::*", "core::ptr::drop_in_place<lock_api::*"),
	.sites = sites,
};
