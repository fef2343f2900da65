/* SPDX-License-Identifier: GPL-2.0 */
/* A thread that writes for one that must never block: to a pipe that nobody reads, or a hung disk.
 */
#ifndef PERF_LOCKS_BASE_ASYNC_WRITER_H
#define PERF_LOCKS_BASE_ASYNC_WRITER_H

#include "base/types.h"

struct async_writer;

struct write_job {
	char *name; /* may be NULL */
	char *data;
	size_t size;
};

/* Runs in the writer's thread. Returns 0 or a negative errno. */
typedef int write_function(const struct write_job *job, void *context);

/* @context must last as long as the program, since the thread may never come back. */
int async_writer__start(write_function *deliver, void *context, size_t max_bytes,
			struct async_writer **out);
/*
 * Takes the job's memory over, and waits at most @patience_ns for an idle writer to deliver it.
 * Returns what that gave, 0 if it is still on its way, or -ENOBUFS if too much is waiting already.
 */
int async_writer__send(struct async_writer *writer, struct write_job job, u64 patience_ns);
/* How many jobs were refused or have failed so far; and why the last did. */
u64 async_writer__failures(struct async_writer *writer, int *err);
/* Waits at most so long for the rest, and returns all that were not delivered. It takes NULL too.
 */
u64 async_writer__finish(struct async_writer *writer, u64 patience_ns);

/* For a write_function: writes all of the job. Returns 0 or a negative errno. */
int write_job__write(const struct write_job *job, int fd);

#endif
