// SPDX-License-Identifier: GPL-2.0
/*
 * Abseil's Mutex. Each thread sleeps on a semaphore of its own. Readers, writers and the waiters
 * for a Condition all come by one function, so only its SynchWaitParams tell them apart.
 */
#include "base/text.h"
#include "runtime/parking.h"

/* In SynchWaitParams; and in the MuHowS that it points to, the bit that an acquisition sets. */
#define HOW_OFFSET 0
#define CONDITION_OFFSET 8
#define FAST_OR_OFFSET 8
#define READER_BIT 0x1
#define WRITER_BIT 0x8

static const struct parking_site sites[] = {
	{ NAMES("absl::%Mutex::LockSlowLoop"), PRIMITIVE_MUTEX, .object.argument = 1,
	  .mode = { 2, 2, { HOW_OFFSET, FAST_OR_OFFSET } },
	  .condition = { 2, 1, { CONDITION_OFFSET } }, .exclusive_mode = WRITER_BIT,
	  .shared_mode = READER_BIT },
	/* These sleep only once they have had the lock, and have found a Condition false. */
	{ NAMES("absl::%Mutex::LockSlowWithDeadline", "absl::%Mutex::AwaitCommon"),
	  PRIMITIVE_CONDVAR, .object.argument = 1 },
	/* A signal moves its waiters to the mutex's queue. */
	{ NAMES("absl::%CondVar::WaitCommon"), PRIMITIVE_CONDVAR, .object.argument = 1,
	  .lock.argument = 2 },
	{ NAMES("absl::%CondVar::Signal*"), .only_wakes = true },
	{ .functions = NAMES("absl::%base_internal::SpinLock*", "AbslInternalSpinLock*") },
	{},
};

static const char *const locking_code[] = {
	"absl::%Mutex::*",
	"absl::%MutexLock*",
	"absl::%ReaderMutexLock::*",
	"absl::%WriterMutexLock::*",
	"absl::%ReleasableMutexLock::*",
	"absl::%CondVar::*",
	"absl::%Notification::*",
	"absl::%BlockingCounter::*",
	"absl::%Barrier::*",
	"absl::%synchronization_internal::*",
	"absl::%base_internal::SpinLock*",
	"AbslInternalPerThreadSem*",
	"AbslInternalSpinLock*",
	NULL,
};

/* GCC moves the code that sleeps to a part of its own, which has no name in a stripped library. */
static const char *entry_point(struct binary *library, u64 addr)
{
	const struct binary_symbol *function = binary__jumping_function(library, addr);

	return function ? demangle(function->name) : NULL;
}

const struct runtime abseil_runtime = {
	.name = "abseil",
	.other_files = NAMES("libabsl_synchronization.so*", "libabsl_spinlock_wait.so*",
			     "libabsl_base.so*"),
	.locking_code = locking_code,
	.sites = sites,
	.entry_point = entry_point,
};
