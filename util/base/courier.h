/* SPDX-License-Identifier: GPL-2.0 */
/* A thread that writes for one that must never block: to a pipe that nobody reads, or a hung disk.
 */
#ifndef PERF_LOCKS_BASE_COURIER_H
#define PERF_LOCKS_BASE_COURIER_H

#include "base/types.h"

struct courier;

struct parcel {
	char *name; /* may be NULL */
	char *data;
	size_t size;
};

/* Runs in the courier's thread. Returns 0 or a negative errno. */
typedef int courier_deliver(const struct parcel *parcel, void *context);

/* @context must last as long as the program, since the thread may never come back. */
int courier__start(courier_deliver *deliver, void *context, size_t max_bytes, struct courier **out);
/*
 * Takes the parcel's memory over, and waits at most @patience_ns for an idle courier to deliver it.
 * Returns what that gave, 0 if it is still on its way, or -ENOBUFS if too much is waiting already.
 */
int courier__send(struct courier *courier, struct parcel parcel, u64 patience_ns);
/* How many parcels were refused or have failed so far; and why the last did. */
u64 courier__failures(struct courier *courier, int *err);
/* Waits at most so long for the rest, and returns all that were not delivered. It takes NULL too.
 */
u64 courier__finish(struct courier *courier, u64 patience_ns);

/* For a courier_deliver: writes all of the parcel. Returns 0 or a negative errno. */
int parcel__write(const struct parcel *parcel, int fd);

#endif
