// SPDX-License-Identifier: GPL-2.0
/*
 * libstdc++ and libc++. Their plain mutexes are the C library's, whose frames tell the kind of
 * lock, and so are the others of libstdc++. libc++ makes those of a mutex and condition variables.
 *
 * Limit: on musl, libc++'s timed and shared mutexes look like plain condition variables. The
 * verdict is then cannot_tell.
 */
#include "base/text.h"
#include "runtime/parking.h"

/* The largest of them, recursive_timed_mutex and shared_mutex, fit in this. */
#define HAS_FUTEX_INSIDE .object.argument = 1, .witness = WITNESS_IS_FUTEX, .witness_span = 160

static const struct parking_site sites[] = {
	{ NAMES("std::%__shared_mutex_base::lock_shared", "std::%shared_timed_mutex::lock_shared",
		"std::%shared_timed_mutex::try_lock_shared_*"),
	  PRIMITIVE_READ_LOCK, HAS_FUTEX_INSIDE },
	{ NAMES("std::%__shared_mutex_base::lock", "std::%shared_timed_mutex::lock",
		"std::%shared_timed_mutex::try_lock_*"),
	  PRIMITIVE_WRITE_LOCK, HAS_FUTEX_INSIDE },
	{ NAMES("std::%timed_mutex::lock", "std::%timed_mutex::try_lock_*",
		"std::%recursive_timed_mutex::lock", "std::%recursive_timed_mutex::try_lock_*"),
	  PRIMITIVE_MUTEX, HAS_FUTEX_INSIDE },
	/* libc++ has one condition variable for all flags, and one for all guards of statics. */
	{ NAMES("std::%__call_once", "cxa_guard_acquire"), PRIMITIVE_ONCE, .object.argument = 1,
	  .shares_its_queue = true },
	{},
};

/* Templates and inline functions lie in the program's own file. */
static const char *const locking_code[] = {
	"gthread_*",
	"gthrw_*",
	"glibcxx_rwlock_*",
	"std::__glibcxx_rwlock_*",
	"cxa_guard_*",
	"std::%mutex::*",
	"std::%recursive_mutex::*",
	"std::%timed_mutex::*",
	"std::%recursive_timed_mutex::*",
	"std::__timed_mutex_impl<*",
	"std::%shared_mutex::*",
	"std::%shared_timed_mutex::*",
	"std::%__shared_mutex_*",
	"std::%lock_guard<*",
	"std::%unique_lock<*",
	"std::%shared_lock<*",
	"std::%scoped_lock<*",
	"std::%lock<*",
	"std::__detail::__lock_impl<*",
	"std::%condition_variable*",
	"std::_V2::condition_variable_any::*",
	"std::__condvar::*",
	"std::%call_once<*",
	"std::__detail::__platform_wait*",
	"std::__detail::__waiter*",
	"std::__atomic_wait_address*",
	"std::__atomic_semaphore::*",
	"std::%counting_semaphore<*",
	"std::%latch::*",
	"std::__tree_barrier<*",
	"std::%barrier<*",
	"std::__atomic_futex_unsigned<*",
	"std::__future_base::_State_baseV2::wait*",
	"std::__basic_future<*",
	"std::%future<*",
	"std::%shared_future<*",
	"std::%thread::join",
	"std::%__call_once",
	"std::%__libcpp_*",
	"std::%__cxx_atomic_*",
	"std::%__atomic_base<*",
	"std::%__atomic_semaphore_base::*",
	"std::%__barrier_base<*",
	"std::%__assoc_*",
	NULL,
};

/* Rust's has the same name. */
static bool is_library(const char *function)
{
	return starts_with(function, "std::") || starts_with(function, "__gnu_cxx::");
}

const struct runtime cxx_runtime = {
	.is_library = is_library,
	.name = "c++",
	.other_files = NAMES("libstdc++.so*", "libc++.so*", "libc++abi.so*"),
	.waits_in[PRIMITIVE_CONDVAR] = NAMES("std::__atomic_futex_unsigned_base::*"),
	.locking_code = locking_code,
	.sites = sites,
};
