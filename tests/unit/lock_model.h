/* SPDX-License-Identifier: GPL-2.0 */
/* Threads that fight for one made-up lock. It reports what the probes would, and keeps the truth.
 */
#ifndef PERF_LOCKS_TESTS_UNIT_LOCK_MODEL_H
#define PERF_LOCKS_TESTS_UNIT_LOCK_MODEL_H

#include "event/window.h"

enum lock_style {
	FUTEX_MUTEX,	 /* a release is seen only if it wakes; a newcomer can take a free lock */
	KERNEL_MUTEX,	 /* a release is seen if anyone is queued; one wait may sleep many times */
	QUEUED_SPINLOCK, /* it goes straight to the next in line */
	NR_LOCK_STYLES,
};

struct model_opts {
	enum lock_style style;
	bool names_owner;
	u32 timeout_percent; /* of the waits; for FUTEX_MUTEX */
	u32 drop_percent;    /* of the facts */
};

struct true_hold {
	u64 begin, end;
	u32 id;
};

struct lock_model {
	VEC(struct true_hold) holds;
	u64 end;
};

/* A new history on each call, and the same ones on every run. */
void lock_model__run(struct lock_model *model, const struct model_opts *opts,
		     struct window *window);
/* Whether that thread held the lock all this time. */
bool lock_model__held(const struct lock_model *model, u32 id, u64 begin, u64 end);
void lock_model__release(struct lock_model *model);

#endif
