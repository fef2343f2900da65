/* SPDX-License-Identifier: GPL-2.0 */
/* The system calls that threads sleep in. */
#ifndef PERF_LOCKS_CAPTURE_SCHED_CALLS_H
#define PERF_LOCKS_CAPTURE_SCHED_CALLS_H

#include "base/types.h"
#include "bpf_skel/sched/sched_data.h"

struct call {
	const char *name; /* NULL if it is none that we know */
	enum call_class class;
	bool is_idle; /* it waits for a client, a child or a signal, and never for a lock */
	bool reads, awaits_child;
};

/* By their numbers on this architecture. */
extern const struct call calls[MAX_CALLS];

/* These take any number. The name is interned, or NULL. */
const struct call *call__of(int number);
const char *call__name(int number);

#endif
