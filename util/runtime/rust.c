// SPDX-License-Identifier: GPL-2.0
/* Rust's standard library. A lock is a bare futex word, with no owner. Paths differ by release. */
#include "runtime/runtime.h"

static const char *const idle_waits[] = {
	"std::sys::sync::condvar::*",
	"std::sync::poison::condvar::*",
	"std::sys::sync::thread_parking::*",
	"std::thread::park*",
	"std::thread::functions::park*",
	"std::thread::Thread::park*",
	"std::thread::thread::Thread::park*",
	"std::sync::mpmc::*",
	"std::sys::unix::locks::futex::Condvar::*",
	"std::sys::unix::locks::futex_condvar::*",
	"std::sys_common::thread_parker::*",
	NULL,
};

static const char *const locking_code[] = {
	"std::sys::sync::*",
	"std::sys::pal::unix::futex::*",
	"std::sys::locks::*",
	"std::sys::unix::futex::*",
	"std::sys::unix::locks::*",
	"std::sys_common::mutex::*",
	"std::sync::*",
	"core::ptr::drop_in_place<std::sync::*",
	NULL,
};

const struct runtime rust_runtime = {
	.name = "rust",
	.waits_in[PRIMITIVE_CONDVAR] = idle_waits,
	.locking_code = locking_code,
};
