// SPDX-License-Identifier: GPL-2.0
/*
 * The waits that a source leaves out as idle. Their time is reported, so that nothing is hidden
 * silently. Those that may yet prove to be for a lock are kept for a while, and offered again.
 */
#include "capture/bpf/lock_contention.h"

#define MAX_DOUBTFUL 16384

void lock_contention__hide(struct lock_contention *con, const struct hidden_wait *wait)
{
	const struct contention_key *key = &wait->record.timed.key;
	struct named_stack stack = lock_contention__stack(con, key->stack);
	enum hiding hiding = con->ops->hiding ? con->ops->hiding(con, key, &stack) : NOT_HIDDEN;

	if (hiding == NOT_HIDDEN || key->measure != MEASURE_WAIT)
		return;
	con->hidden_ns += wait->data.total;
	if (hiding == HIDDEN_FOR_GOOD)
		return;
	/* A place that nobody wakes stays in doubt, so the oldest give way. */
	if (con->doubtful.nr < MAX_DOUBTFUL)
		vec__push(&con->doubtful, *wait);
	else
		con->doubtful.at[con->oldest_doubtful++ % MAX_DOUBTFUL] = *wait;
}

static void offer_again(struct lock_contention *con, struct profile *into)
{
	hidden_wait_vec waits = con->doubtful;

	con->doubtful = (hidden_wait_vec){};
	con->has_new_verdicts = false;
	vec__for_each(wait, &waits) {
		con->hidden_ns -= wait->data.total;
		if (wait->lock)
			lock_contention__add_wait(con, wait->lock, &wait->record);
		else
			lock_contention__add_entry(con, &wait->record.timed.key, &wait->data, into);
	}
	vec__free(&waits);
}

void lock_contention__report_hidden(struct lock_contention *con, struct profile *into)
{
	if (con->has_new_verdicts)
		offer_again(con, into);
	/* What is taken back may have been in an earlier report. */
	into->hidden_ns = MAX((s64)into->hidden_ns + con->hidden_ns, 0);
	into->has_filtered |= con->has_filtered;
	con->hidden_ns = 0;
	con->has_filtered = false;
}
