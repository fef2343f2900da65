// SPDX-License-Identifier: GPL-2.0
/* Rust's parking_lot crate. Each thread sleeps on a word of its own, which is not the lock. */
#include "runtime/runtime.h"

const struct runtime parking_lot_runtime = {
	.name = "parking_lot",
	.waits_in[PRIMITIVE_CONDVAR] = NAMES("parking_lot::condvar::*"),
	.locking_code = NAMES("parking_lot*"),
};
