/* SPDX-License-Identifier: GPL-2.0 */
/* The functions that lock_hold.bpf.c probes. */
#ifndef PERF_LOCKS_BPF_SKEL_LOCK_HOLD_DATA_H
#define PERF_LOCKS_BPF_SKEL_LOCK_HOLD_DATA_H

#include "bpf_skel/common/lock_data.h"

enum lock_form {
	FORM_PLAIN,
	FORM_MAY_FAIL, /* returns 0 with the lock */
	FORM_TRY,      /* returns 0 without it */
	FORM_RELEASE,
	FORM_DOWNGRADE,
};

struct lock_function {
	__u32 type, form;
};

/*
 * Program, type, form, section, and the names that kernels have for it: debug kernels add
 * "_nested".
 */
/* clang-format off */
#define LOCK_FUNCTIONS(X) \
	X(on_unlock, LCB_F_MUTEX, FORM_RELEASE, "fentry", "mutex_unlock") \
	X(on_up_read, LCB_F_READ, FORM_RELEASE, "fentry", "up_read") \
	X(on_up_write, LCB_F_WRITE, FORM_RELEASE, "fentry", "up_write") \
	X(on_downgrade, LCB_F_WRITE, FORM_DOWNGRADE, "fentry", "downgrade_write") \
	X(on_lock, LCB_F_MUTEX, FORM_PLAIN, "fexit", "mutex_lock", "mutex_lock_nested") \
	X(on_lock_intr, LCB_F_MUTEX, FORM_MAY_FAIL, "fexit", "mutex_lock_interruptible", "mutex_lock_interruptible_nested") \
	X(on_lock_kill, LCB_F_MUTEX, FORM_MAY_FAIL, "fexit", "mutex_lock_killable", "mutex_lock_killable_nested", "_mutex_lock_killable") \
	X(on_trylock, LCB_F_MUTEX, FORM_TRY, "fexit", "mutex_trylock", "_mutex_trylock_nest_lock") \
	X(on_read, LCB_F_READ, FORM_PLAIN, "fexit", "down_read") \
	X(on_read_intr, LCB_F_READ, FORM_MAY_FAIL, "fexit", "down_read_interruptible") \
	X(on_read_kill, LCB_F_READ, FORM_MAY_FAIL, "fexit", "down_read_killable") \
	X(on_read_try, LCB_F_READ, FORM_TRY, "fexit", "down_read_trylock") \
	X(on_write, LCB_F_WRITE, FORM_PLAIN, "fexit", "down_write") \
	X(on_write_kill, LCB_F_WRITE, FORM_MAY_FAIL, "fexit", "down_write_killable") \
	X(on_write_try, LCB_F_WRITE, FORM_TRY, "fexit", "down_write_trylock") \
	X(on_lock_io, LCB_F_MUTEX, FORM_PLAIN, "fexit", "mutex_lock_io", "mutex_lock_io_nested") \
	X(on_lock_nest, LCB_F_MUTEX, FORM_PLAIN, "fexit", "_mutex_lock_nest_lock") \
	X(on_read_nested, LCB_F_READ, FORM_PLAIN, "fexit", "down_read_nested") \
	X(on_read_kill_n, LCB_F_READ, FORM_MAY_FAIL, "fexit", "down_read_killable_nested") \
	X(on_write_nested, LCB_F_WRITE, FORM_PLAIN, "fexit", "down_write_nested") \
	X(on_write_kill_n, LCB_F_WRITE, FORM_MAY_FAIL, "fexit", "down_write_killable_nested") \
	X(on_write_nest, LCB_F_WRITE, FORM_PLAIN, "fexit", "_down_write_nest_lock")
/* clang-format on */

#define NR_LOCK_FUNCTIONS 22
#define NR_RELEASE_FUNCTIONS 4 /* the first ones: without them, no hold would end */
#define NR_USUAL_FUNCTIONS 15  /* only some kernels have the rest */

#endif
