/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What is known at a call, whichever way a function has come there.
 *
 * Every path is followed from the function's entry. Where paths meet, only what they agree on is
 * kept. Jump tables and landing pads are not followed: a call that only they lead to has no answer.
 */
#ifndef PERF_LOCKS_ARCH_FLOW_H
#define PERF_LOCKS_ARCH_FLOW_H

#include "arch/capstone.h"

/* Where an instruction may lead. */
struct exits {
	u64 target; /* of a direct jump; else 0 */
	bool goes_on, is_call;
};

struct flow_ops {
	size_t state_size;
	struct exits (*execute)(void *state, const cs_insn *raw);
	/* Returns whether @known has lost anything. */
	bool (*keep_common)(void *known, const void *other);
};

/* Takes @state from the entry to the return to @return_address; to all zeros if nothing does. */
void flow__follow(const struct flow_ops *ops, struct code function, struct code cold,
		  u64 return_address, void *state);

#endif
