/* SPDX-License-Identifier: GPL-2.0 */
/* The reader's half of bpf_skel/common/stream.bpf.h. */
#ifndef PERF_LOCKS_CAPTURE_BPF_STREAM_H
#define PERF_LOCKS_CAPTURE_BPF_STREAM_H

#include "base/vec.h"
#include "bpf_skel/common/stream_data.h"

typedef VEC(struct stream_record) record_vec;

/* All zeros is one that is not open. */
struct stream {
	const struct stream_record *rings;
	struct stream_cursor *cursors;
	u32 ring_size;
	int nr_cpus;
	record_vec queue; /* it and the tails are under the collector's lock */
	/* Optional: the collector's thread calls it at each turn, however busy the main one is. */
	void (*on_tick)(struct stream *stream);
};

/* How many records each CPU's ring should have. */
u32 stream__ring_size(int nr_cpus, bool is_small);
int stream__open(struct stream *stream, int rings_fd, int cursors_fd, u32 ring_size, int nr_cpus);
/* Replaces @records by all that were sent before this call, and have not been taken yet. */
void stream__take(struct stream *stream, record_vec *records);
/* The collector's. It may be long while the main thread mostly takes the records on time. */
void streams__set_period(u64 period);
void stream__close(struct stream *stream);

#endif
