// SPDX-License-Identifier: GPL-2.0
#include "model/loss.h"

#define WAIT LOST_WAIT, "wait", "lost"
#define CALLER LOST_CALLER, "wait", "with no caller"

const struct loss_info loss_info[NR_LOSSES] = {
	[LOSS_NO_SLOT] = { "no_slot", WAIT, "too many waits were open at once; raise -M" },
	[LOSS_MAP_FULL] = { "map_full", WAIT, "the statistics map had no room; raise -M" },
	[LOSS_SKIPPED] = { "skipped", WAIT,
			   "the kernel skipped a probe that was already running on that CPU" },
	[LOSS_NO_STACK] = { "no_stack", CALLER,
			    "the stack could not be read, or there was no room for it" },
	[LOSS_NO_CALLER] = { "no_caller", CALLER,
			     "no frame of the stack is known to lie outside the locking code" },
	[LOSS_NO_KIND] = { "no_kind", WAIT,
			   "without its stack, a wait for a lock cannot be told from an idle one" },
	[LOSS_RECORDER] = { "recorder", WAIT, "the begin or the end is not in the recording" },
	[LOSS_NOT_RECORDED] = { "not_recorded", CALLER,
				"the recording has no call chain for them" },
	[LOSS_UNSAID] = { "other", WAIT, "the saved run does not say why" },
	[LOSS_HOLD] = { "holds", LOST_OTHER, "hold", "lost",
			"there was no room for it, or the kernel skipped a probe" },
	[LOSS_EVENT] = { "unprinted", LOST_OTHER, "event", "not printed",
			 "they came too fast; the report includes them" },
	[LOSS_SUMMED] = { "summed", LOST_OTHER, "wait", "with an unknown holder",
			  "they came too fast to follow, so they were only counted" },
	[LOSS_FACT] = { "hand_overs", LOST_OTHER, "hand-over step", "missed",
			"they came too fast to follow; the time around them has an unknown holder" },
	[LOSS_SHORT_SPIN] = { "trifling", CALLER,
			      "why only times spinlock waits while there is hardly any waiting" },
	[LOSS_SHED] = { "shed", CALLER, "their stacks were given up for --max-overhead" },
};

static u64 sum(const struct losses *lost, enum loss_effect effect)
{
	u64 total = 0;

	for (int i = 0; i < NR_LOSSES; i++) {
		if (loss_info[i].effect == effect)
			total += lost->count[i];
	}
	return total;
}

u64 losses__events(const struct losses *lost)
{
	return sum(lost, LOST_WAIT);
}

u64 losses__stacks(const struct losses *lost)
{
	return sum(lost, LOST_CALLER);
}

void losses__add(struct losses *into, const struct losses *from)
{
	for (int i = 0; i < NR_LOSSES; i++)
		into->count[i] += from->count[i];
}
