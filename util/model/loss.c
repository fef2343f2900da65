// SPDX-License-Identifier: GPL-2.0
#include "model/loss.h"

const struct loss_info loss_info[NR_LOSSES] = {
	[LOSS_NO_SLOT] = { "no_slot", false, "too many waits were open at once; raise -M" },
	[LOSS_MAP_FULL] = { "map_full", false, "the statistics map had no room; raise -M" },
	[LOSS_SKIPPED] = { "skipped", false,
			   "the kernel skipped a probe that was already running on that CPU" },
	[LOSS_NO_STACK] = { "no_stack", true,
			    "the stack could not be read, or its map had no room; raise -M" },
	[LOSS_NO_CALLER] = { "no_caller", true,
			     "no frame of the stack is known to lie outside the locking code" },
	[LOSS_RECORDER] = { "recorder", false, "the begin or the end is not in the recording" },
	[LOSS_NOT_RECORDED] = { "not_recorded", true, "the recording has no call chain for them" },
};

static u64 sum(const struct losses *lost, bool stack_only)
{
	u64 total = 0;

	for (int i = 0; i < NR_LOSSES; i++) {
		if (loss_info[i].stack_only == stack_only)
			total += lost->count[i];
	}
	return total;
}

u64 losses__events(const struct losses *lost)
{
	return sum(lost, false);
}

u64 losses__stacks(const struct losses *lost)
{
	return sum(lost, true);
}

void losses__add(struct losses *into, const struct losses *from)
{
	for (int i = 0; i < NR_LOSSES; i++)
		into->count[i] += from->count[i];
}
