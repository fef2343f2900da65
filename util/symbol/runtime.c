// SPDX-License-Identifier: GPL-2.0
#include "symbol/runtime.h"
#include "base/text.h"
#include "bpf_skel/pthread/pthread_data.h"

#include <string.h>

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

const char *const primitive_names[] = { "futex",   "mutex",	"rwlock:R", "rwlock:W",
					"condvar", "semaphore", "barrier",  "join" };

/* The futex call alone does not tell these apart: a barrier and a mutex can make the same one. */
static const char *const *const waits_in[] = {
	[PRIMITIVE_MUTEX] = LIST("pthread_mutex_*", "GI___pthread_mutex_*"),
	[PRIMITIVE_READ_LOCK] = LIST("pthread_rwlock_rdlock*", "pthread_rwlock_timedrdlock",
				     "pthread_rwlock_clockrdlock"),
	[PRIMITIVE_WRITE_LOCK] = LIST("pthread_rwlock_wrlock*", "pthread_rwlock_timedwrlock",
				      "pthread_rwlock_clockwrlock"),
	[PRIMITIVE_CONDVAR] = LIST(
		"pthread_cond_*", "condvar_*", "std::sys::sync::condvar::*",
		"std::sync::poison::condvar::*", "std::sys::sync::thread_parking::*",
		"std::thread::park*", "std::thread::functions::park*", "std::thread::Thread::park*",
		"std::thread::thread::Thread::park*", "std::sync::mpmc::*",
		"std::sys::unix::locks::futex::Condvar::*",
		"std::sys::unix::locks::futex_condvar::*", "std::sys_common::thread_parker::*",
		"std::__atomic_futex_unsigned_base::*", "parking_lot::condvar::*", "runtime.futex"),
	[PRIMITIVE_SEMAPHORE] = LIST("sem_*", "new_sem_wait*", "do_futex_wait"),
	[PRIMITIVE_BARRIER] =
		LIST("pthread_barrier_*", "GOMP_barrier*", "gomp_barrier_*", "gomp_team_barrier_*"),
	[PRIMITIVE_JOIN] = LIST("pthread_join", "pthread_timedjoin_np", "pthread_clockjoin_*"),
};

/* In a static program, libc's frames can be told only by name. */
static const char *const other_locking_code[] = {
	"lll_*",
	"futex_*",
	"pthread_*",
	"GI___*",
	"syscall*",
	"internal_syscall_cancel",
	"libc_cleanup_*",
	"mtx_*",
	"cnd_*",
	"thrd_join",
	"call_once",
	"IO_*",
	"int_malloc",
	"int_free",
	"int_realloc",
	"arena_get*",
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
	"std::sys::sync::*",
	"std::sys::pal::unix::futex::*",
	"std::sys::locks::*",
	"std::sys::unix::futex::*",
	"std::sys::unix::locks::*",
	"std::sys_common::mutex::*",
	"std::sync::*",
	"core::ptr::drop_in_place<std::sync::*",
	"parking_lot*",
	"runtime.futex*",
	NULL,
};

static enum primitive primitive_of(const char *function)
{
	for (size_t i = 0; function && i < ARRAY_SIZE(waits_in); i++) {
		if (waits_in[i] && function_is_listed(function, waits_in[i]))
			return i;
	}
	return PRIMITIVE_FUTEX;
}

bool runtime__is_locking(const char *function)
{
	return primitive_of(function) != PRIMITIVE_FUTEX ||
	       function_is_listed(function, other_locking_code);
}

bool runtime__is_libc(const char *file)
{
	return function_is_listed(file, LIST("libc.so*", "libc-2.*", "libpthread*"));
}

bool runtime__is_internal(const struct user_frame *frame)
{
	if (frame->file &&
	    (runtime__is_libc(frame->file) ||
	     function_is_listed(frame->file, LIST("ld-linux*", "libstdc++.so*", "libc++.so*"))))
		return true;
	return frame->function && runtime__is_locking(frame->function);
}

/* Without its debug symbols, glibc's pthread_mutex_timedlock() is a jump to a nameless function. */
const char *runtime__entry_point(const struct mapped_file *file, u64 addr)
{
	u64 start = runtime__is_libc(file->name) ? binary__function_start(file->binary, addr) : 0;
	size_t nr;
	const struct binary_symbol *symbols = binary__symbols(file->binary, &nr);

	for (size_t i = 0; start && i < nr; i++) {
		if (symbols[i].is_function &&
		    function_is_listed(symbols[i].name, LIST("pthread_*", "sem_*")) &&
		    binary__jumps_to(file->binary, &symbols[i], start))
			return symbols[i].name;
	}
	return NULL;
}

size_t runtime__find_caller(const struct user_frame *const *frames, size_t nr,
			    enum primitive *primitive)
{
	size_t i;

	*primitive = PRIMITIVE_FUTEX;
	for (i = 0; i < nr && runtime__is_internal(frames[i]); i++) {
		if (*primitive == PRIMITIVE_FUTEX)
			*primitive = primitive_of(frames[i]->function ?: frames[i]->entry_point);
	}
	return i;
}

enum primitive runtime__settle(enum primitive primitive, u32 call_type, u64 *addr)
{
	/* All but a rare few of an rwlock's waits are on its two futex words. */
	if ((primitive == PRIMITIVE_READ_LOCK || primitive == PRIMITIVE_WRITE_LOCK) &&
	    (call_type & CALL_SMALL))
		*addr = (*addr - RWLOCK_FUTEX_OFFSET) & ~7ULL;
	/* A condition wait ends by taking its mutex again, and that is contention. */
	return primitive == PRIMITIVE_CONDVAR && (call_type & CALL_LIKE_MUTEX) ? PRIMITIVE_MUTEX :
										 primitive;
}
