/* SPDX-License-Identifier: GPL-2.0 */
/* Everything that can keep a wait, or its caller, out of a report. */
#ifndef PERF_LOCKS_MODEL_LOSS_H
#define PERF_LOCKS_MODEL_LOSS_H

#include "base/types.h"
#include "bpf_skel/common/lock_data.h"

enum loss_effect {
	LOST_WAIT,   /* it is in no row */
	LOST_CALLER, /* it is in a row whose caller is unknown */
	LOST_OTHER,
};

struct loss_info {
	const char *name; /* in JSON */
	enum loss_effect effect;
	const char *noun, *fate; /* "wait", "lost" */
	const char *reason;
};

extern const struct loss_info loss_info[NR_LOSSES];

struct losses {
	u64 count[NR_LOSSES];
};

/* Waits that are in no row. */
u64 losses__events(const struct losses *lost);
/* Waits in a row whose caller is unknown. */
u64 losses__stacks(const struct losses *lost);
void losses__add(struct losses *into, const struct losses *from);

#endif
