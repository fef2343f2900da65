// SPDX-License-Identifier: GPL-2.0
/*
 * Rust's standard library. A lock is a bare futex word, with no owner. The slow paths are never
 * inlined, but their modules have moved between releases. Before 1.62 it used the C library's
 * locks.
 */
#include "base/intern.h"
#include "base/text.h"
#include "runtime/runtime.h"

#include <string.h>

/* Readers sleep on an RwLock's state, and writers on the word after it. */
#define WRITERS_WORD_OFFSET 4

#define BARRIER_WAIT "std::sync::barrier::Barrier::wait"

#define OF_RWLOCK(method)                                                  \
	NAMES("std::sys::sync::rwlock::futex::RwLock::" method,            \
	      "std::sys::locks::rwlock::futex::RwLock::" method,           \
	      "std::sys::pal::unix::locks::futex_rwlock::RwLock::" method, \
	      "std::sys::unix::locks::futex_rwlock::RwLock::" method)

static const char *const mutex_waits[] = {
	"std::sys::sync::mutex::futex::Mutex::lock_contended",
	"std::sys::locks::mutex::futex::Mutex::lock_contended",
	"std::sys::pal::unix::locks::futex_mutex::Mutex::lock_contended",
	"std::sys::unix::locks::futex_mutex::Mutex::lock_contended",
	"std::sys::unix::locks::futex::Mutex::lock_contended",
	NULL,
};

static const char *const once_waits[] = {
	"std::sys::sync::once::futex::Once::call",
	"std::sys::sync::once::futex::Once::wait",
	"std::sys_common::once::futex::Once::call",
	NULL,
};

static const char *const parked_once_waits[] = {
	"std::sync::once::Once::call_inner",
	"std::sync::once::wait",
	NULL,
};

static const char *const idle_waits[] = {
	"std::sys::sync::condvar::*",
	"std::sync::poison::condvar::*",
	"std::sync::condvar::*",
	"std::sys::sync::thread_parking::*",
	"std::thread::park*",
	"std::thread::functions::park*",
	"std::thread::Thread::park*",
	"std::thread::thread::Thread::park*",
	"std::sync::mpmc::*",
	"std::sync::mpsc::blocking::*",
	"std::sys::locks::condvar::*",
	"std::sys::pal::unix::locks::futex_condvar::*",
	"std::sys::unix::locks::futex::Condvar::*",
	"std::sys::unix::locks::futex_condvar::*",
	"std::sys_common::thread_parker::*",
	"std::sys_common::thread_parking::*",
	NULL,
};

static const char *const locking_code[] = {
	"std::sys::sync::*",
	"std::sys::futex::*",
	"std::sys::pal::unix::futex::*",
	"std::sys::pal::unix::locks::*",
	"std::sys::locks::*",
	"std::sys::unix::futex::*",
	"std::sys::unix::locks::*",
	"std::sys_common::mutex::*",
	"std::sys_common::rwlock::*",
	"std::sys_common::remutex::*",
	"std::sys_common::condvar::*",
	"std::sys_common::once::*",
	"std::sync::*",
	"core::ptr::drop_in_place<std::sync::*",
	"core::ptr::drop_in_place::<std::sync::*",
	"std::io::stdio::*",
	"&std::io::stdio::*",
	"std::sys::thread::unix::Thread::join",
	"std::sys::pal::unix::thread::Thread::join",
	"std::sys::unix::thread::Thread::join",
	"std::thread::JoinInner<*",
	"std::thread::JoinHandle<*",
	"std::thread::lifecycle::JoinInner<*",
	"std::thread::join_handle::JoinHandle<*",
	NULL,
};

/* The paths in its panic messages survive stripping. In one piece, our own file would have one. */
static bool is_rust(struct binary *program)
{
	return binary__section_has(program, ".rodata", internf("%s/std/src/", "library"));
}

static bool has_known_mutex(struct binary *program)
{
	size_t nr;
	const struct binary_symbol *symbols = binary__symbols(program, &nr);

	for (size_t i = 0; i < nr; i++) {
		if (strstr(symbols[i].name, "lock_contended") &&
		    function_is_listed(demangle(symbols[i].name), mutex_waits))
			return true;
	}
	return false;
}

/* Where std is a library of its own, that has the symbols. */
static bool recognise(struct binary *program)
{
	vec__for_each(name, &binary__links(program)->needed) {
		if (starts_with(*name, "libstd-"))
			return false;
	}
	return is_rust(program) && !has_known_mutex(program);
}

static bool is_in(const struct user_frame *frame, const char *const *functions)
{
	return frame->function && function_is_listed(frame->function, functions);
}

/* A Barrier is made of a Condvar. Before 1.66, a Once parked its waiters. */
static enum primitive overrule(enum primitive primitive, const struct user_frame *const *frames,
			       size_t nr)
{
	size_t i = 0;

	while (i < nr && is_in(frames[i], idle_waits))
		i++;
	if (primitive != PRIMITIVE_CONDVAR || i == nr)
		return primitive;
	if (is_in(frames[i], NAMES(BARRIER_WAIT)))
		return PRIMITIVE_BARRIER;
	if (is_in(frames[i], parked_once_waits))
		return PRIMITIVE_PARKED_ONCE;
	return primitive;
}

static u64 lock_address(enum primitive primitive, u32 call_type __maybe_unused, u64 futex)
{
	return primitive == PRIMITIVE_WRITE_LOCK ? futex - WRITERS_WORD_OFFSET : futex;
}

static bool is_library(const char *function)
{
	function += *function == '<';
	return starts_with(function, "std::") || starts_with(function, "core::") ||
	       starts_with(function, "alloc::");
}

const struct runtime rust_runtime = {
	.is_library = is_library,
	.name = "rust",
	.waits_in[PRIMITIVE_MUTEX] = mutex_waits,
	.waits_in[PRIMITIVE_READ_LOCK] = OF_RWLOCK("read_contended"),
	.waits_in[PRIMITIVE_WRITE_LOCK] = OF_RWLOCK("write_contended"),
	.waits_in[PRIMITIVE_ONCE] = once_waits,
	.waits_in[PRIMITIVE_PARKED_ONCE] = parked_once_waits,
	.waits_in[PRIMITIVE_CONDVAR] = idle_waits,
	.waits_in[PRIMITIVE_BARRIER] = NAMES(BARRIER_WAIT),
	.locking_code = locking_code,
	.writers_go_first = true,
	.writers_word_offset = WRITERS_WORD_OFFSET,
	.idle_in = NAMES("std::thread::scoped::scope*", "rayon_core::*"),
	.event_loops = NAMES("tokio::runtime::*", "async_io::*"),
	.recognise = recognise,
	.blind_spot = "written in Rust, and stripped or of a release that is not known: "
		      "its waits in std, even idle ones, can be shown only as futex",
	.overrule = overrule,
	.lock_address = lock_address,
};
