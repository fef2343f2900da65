/* SPDX-License-Identifier: GPL-2.0 */
/* What the readers of the two sets of lock events share. */
#ifndef PERF_LOCKS_INPUT_PERFDATA_PAIRING_H
#define PERF_LOCKS_INPUT_PERFDATA_PAIRING_H

#include "bpf_skel/kernel/kernel_data.h"
#include "input/perfdata/recording.h"

/* Waits nest only as deep as interrupts do, and lockdep allows 48 holds; the rest lost their ends.
 */
#define MAX_OPEN_WAITS 64

struct pairing {
	struct recording recording;
	struct profile profile;
	const char *types[LCB_F_ALL + 1];
	u64_vec cpus;
	bool has_begun;
	u64 start, last; /* of this profile; of the latest sample */
	u64 nr_intervals;
	u64 no_end, no_begin;
};

bool pairing__is_target(const struct pairing *p, const struct queued_event *event,
			const struct recorded_thread *thread);
/* Adds the time from @wait's begin to @end to its row. */
void pairing__count(struct pairing *p, const struct recorded_thread *thread,
		    const struct begun_wait *wait, u64 end, enum outcome outcome);
/* Takes @wait off the thread's list. */
void pairing__remove(struct recorded_thread *thread, struct begun_wait *wait);
/* The same, and counts it as lost. */
void pairing__drop(struct pairing *p, struct recorded_thread *thread, struct begun_wait *wait);

void lockdep__add(struct pairing *p, const struct queued_event *event,
		  struct recorded_thread *thread);

#endif
