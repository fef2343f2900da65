/* SPDX-License-Identifier: GPL-2.0 */
/* Learns the frame sizes that bpf_skel/kernel/kernel_stack.bpf.h walks by. */
#ifndef PERF_LOCKS_LOCKS_KERNEL_FRAMES_H
#define PERF_LOCKS_LOCKS_KERNEL_FRAMES_H

#include "bpf_skel/kernel/frame_data.h"
#include "locks/kernel/orc.h"
#include "symbol/kernel.h"

#define NR_DOUBTS 64

/* How many words above a return address the next one may lie, by all samples so far. */
struct frame_doubt {
	u64 ip;
	bool distances[SAMPLE_WORDS + 1];
};

struct frame_learner {
	volatile struct frame_table *table;
	struct kernel_symbols *kernel;
	struct orc_table orc;
	u64 entry_start, entry_end; /* the code that interrupts and exceptions enter by */
	u64 nr_changes;		    /* changes to the table */
	bool ready;
	struct frame_doubt doubts[NR_DOUBTS];
};

/* Adds to the table what the sample shows beyond doubt. */
void frame_learner__learn(struct frame_learner *learner, const struct frame_sample *sample);
/* The flags and size that the table has for a return address, or 0. */
u32 frame_learner__entry(const struct frame_learner *learner, u64 ip);

#endif
