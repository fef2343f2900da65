// SPDX-License-Identifier: GPL-2.0
/* libstdc++ and libc++. Their mutexes are the C library's, whose frames tell the kind of lock. */
#include "runtime/runtime.h"

/* Templates and inline functions lie in the program's own file. */
static const char *const locking_code[] = {
	"gthread_*",
	"gthrw_*",
	"glibcxx_rwlock_*",
	"std::__glibcxx_rwlock_*",
	"cxa_guard_*",
	"std::mutex::*",
	"std::recursive_mutex::*",
	"std::timed_mutex::*",
	"std::recursive_timed_mutex::*",
	"std::__timed_mutex_impl<*",
	"std::shared_mutex::*",
	"std::shared_timed_mutex::*",
	"std::__shared_mutex_*",
	"std::lock_guard<*",
	"std::unique_lock<*",
	"std::shared_lock<*",
	"std::scoped_lock<*",
	"std::lock<*",
	"std::__detail::__lock_impl<*",
	"std::condition_variable*",
	"std::_V2::condition_variable_any::*",
	"std::__condvar::*",
	"std::call_once<*",
	"std::__detail::__platform_wait*",
	"std::__detail::__waiter*",
	"std::__atomic_wait_address*",
	"std::__atomic_semaphore::*",
	"std::counting_semaphore<*",
	"std::latch::*",
	"std::__tree_barrier<*",
	"std::barrier<*",
	"std::__atomic_futex_unsigned<*",
	"std::__future_base::_State_baseV2::wait*",
	"std::__basic_future<*",
	"std::future<*",
	"std::shared_future<*",
	"std::thread::join",
	NULL,
};

const struct runtime cxx_runtime = {
	.name = "c++",
	.other_files = NAMES("libstdc++.so*", "libc++.so*"),
	.waits_in[PRIMITIVE_CONDVAR] = NAMES("std::__atomic_futex_unsigned_base::*"),
	.locking_code = locking_code,
};
