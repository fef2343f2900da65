/* SPDX-License-Identifier: GPL-2.0 */
/* The layout of sample records, and of the ids behind other records: see perf_event_open(2). */
#ifndef PERF_LOCKS_INPUT_PERFDATA_SAMPLE_H
#define PERF_LOCKS_INPUT_PERFDATA_SAMPLE_H

#include "input/perfdata/header.h"

#define NO_CPU 0xffffffffU

struct sample {
	struct event_type *type; /* NULL if its id is unknown */
	u32 pid, tid, cpu;
	u64 time, cgroup;
	struct cursor callchain, raw;
};

/* False if the record is shorter than its event says. */
bool sample__parse(struct sample *sample, const struct header *header, struct cursor body);
/* The event and the time of any other of the kernel's records, as far as it has them. */
void sample__parse_trailer(struct sample *sample, const struct header *header, struct cursor body);
/* The lock, and the flags or result. False if they are not what such an event can hold. */
bool sample__lock_fields(const struct sample *sample, u64 *lock, u32 *value);
/* What lockdep calls the lock, interned; NULL if the sample does not say. */
const char *sample__lock_name(const struct sample *sample);

#endif
