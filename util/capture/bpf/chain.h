/* SPDX-License-Identifier: GPL-2.0 */
/* The reader's half of bpf_skel/common/marks.bpf.h. */
#ifndef PERF_LOCKS_CAPTURE_BPF_CHAIN_H
#define PERF_LOCKS_CAPTURE_BPF_CHAIN_H

#include "base/types.h"
#include "bpf_skel/common/marks_data.h"

struct bpf_object;

#define NR_CHAIN_MAPS 3

/* All zeros is one that no object has joined yet. */
struct probe_chain {
	int fds[NR_CHAIN_MAPS];
	struct thread_marks *marks;
	u32 taken;	/* a bit for each slot */
	bool is_ending; /* all its objects are about to go, and the maps with them */
};

/* Before the object is loaded. Only the first in the chain, which is attached, takes no slot. */
int probe_chain__join(struct probe_chain *chain, struct bpf_object *object,
		      struct trace_config *cfg, bool is_first);
/* In place of attaching the object's on_switch and on_wakeup, and of detaching them. */
int probe_chain__link(struct probe_chain *chain, struct bpf_object *object,
		      const struct trace_config *cfg);
void probe_chain__leave(struct probe_chain *chain, const struct trace_config *cfg);
/* @id is the kernel's. */
void probe_chain__mark(struct probe_chain *chain, u32 id, enum mark mark);
void probe_chain__release(struct probe_chain *chain);

#endif
