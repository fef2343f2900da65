/* SPDX-License-Identifier: GPL-2.0 */
/* For unwinder.c: unwinds the copies of stacks that the probes send, and gives them the rules. */
#ifndef PERF_LOCKS_CAPTURE_USER_COPIES_H
#define PERF_LOCKS_CAPTURE_USER_COPIES_H

#include "capture/user/unwinder.h"

/* The callback of the ring buffer. @context is the unwinder. */
int copies__take_record(void *context, void *data, size_t size);
void copies__release(struct unwinder *u);

#endif
