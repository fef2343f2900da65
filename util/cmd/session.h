/* SPDX-License-Identifier: GPL-2.0 */
/* One live trace: the sources, the target, and the signals and clocks that end it. */
#ifndef PERF_LOCKS_CMD_SESSION_H
#define PERF_LOCKS_CMD_SESSION_H

#include "analysis/analysis.h"
#include "capture/source.h"

#include <poll.h>

struct session {
	struct evlist evlist;
	VEC(struct source *) sources;
	struct analysis analysis; /* the sources count into its profile */
	struct source_context context;
	struct budget budget;
	struct probe_chain chain;
	struct source *looker; /* the source of cycles, or NULL */
	size_t nr_recorded_notes;
	bool may_rest;
	bool has_handed_over; /* to the looks, or has had them from the start */
	bool has_savings;     /* see budget__start() */
	int signal_fd;
	u64 start, end; /* monotonic; end is 0 for no limit */
	u64 taken, last_read, last_check;
	u32 nr_early_wakes;
	u64 nr_waits, nr_lost; /* in profiles already taken */
	bool stopped;
	bool by_keyboard; /* Ctrl-C ended it */
	bool show_status;
};

enum session_event {
	SESSION_DEADLINE,
	SESSION_INPUT,
	SESSION_ENDED,
};

/* Before all else. session__finish() follows, whatever fails. */
void session__init(struct session *session, struct trace_opts *opts);
/* After evlist__create_maps() on its evlist: loads and attaches each source. */
int session__prepare(struct session *session, const struct trace_opts *opts);
/* Before session__prepare(), since to open a pipe may block. It does nothing if @path is NULL. */
int session__record(struct session *session, const char *path);
/* The first event, once the setup is complete. Else session__start() records it. */
void session__record_setup(struct session *session);
/* Starts the sources, and then the command. @duration is 0 for no limit. */
int session__start(struct session *session, u64 duration);
/* All of the above. */
int session__open(struct session *session, struct trace_opts *opts, const struct target *target,
		  u64 duration);
/*
 * Traces until @deadline (0 for none), until @fd (-1 for none) can be read, or until the trace
 * ends. Returns enum session_event, or a negative errno.
 */
int session__run(struct session *session, u64 deadline, int fd);
/* Answers the window's new requests. False if there were none. */
bool session__answer(struct session *session);
/* Moves all that was counted since the last call into @into, which it clears first. */
int session__take(struct session *session, struct profile *into);
/* Fails if a recording is not whole, which spoils nothing else. */
int session__finish(struct session *session);

#endif
