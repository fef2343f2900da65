/* SPDX-License-Identifier: GPL-2.0 */
/* The system calls that threads sleep in. */
#ifndef PERF_LOCKS_SOURCE_THREADS_CALLS_H
#define PERF_LOCKS_SOURCE_THREADS_CALLS_H

#include "bpf_skel/threads/threads_data.h"

struct call {
	const char *name; /* NULL if it is none that we know */
	enum call_class class;
};

/* By their numbers on this architecture. */
extern const struct call calls[MAX_CALLS];

#endif
