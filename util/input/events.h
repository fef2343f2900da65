/* SPDX-License-Identifier: GPL-2.0 */
/* Runs the analysis over a recording of events. */
#ifndef PERF_LOCKS_INPUT_EVENTS_H
#define PERF_LOCKS_INPUT_EVENTS_H

#include "analysis/analysis.h"
#include "event/decoder.h"
#include "input/input.h"

struct event_replay {
	struct analysis analysis;
	struct snapshot snapshot; /* FOR_HANGS */
	u64 traced_from;	  /* the same */
	bool wants_lines;	  /* the caller's: it is warned if there are none */
	struct input *in;
	struct ZSTD_DCtx_s *zstd;
	VEC(u8) block;
	struct event_decoder decoder;
	struct step last_step;
	u64 reported; /* the time up to which a report has been made */
	u64 nr_in_step;
};

bool events__has_magic(struct input *in);
/*
 * Reads the setup, which must be for @purpose, and starts the analysis. event_replay__close()
 * follows, whatever fails.
 */
int event_replay__open(struct event_replay *r, struct input *in, enum purpose purpose,
		       bool draws_timeline);
/* Gives each report to @emit, which may be NULL. Of a file that is cut short, it makes the last. */
int event_replay__run(struct event_replay *r, int (*emit)(const struct profile *, void *),
		      void *context);
void event_replay__close(struct event_replay *r);

#endif
