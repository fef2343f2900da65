/* SPDX-License-Identifier: GPL-2.0 */
/* From events to answers, in the same way for a live trace and for a recording. */
#ifndef PERF_LOCKS_ANALYSIS_ANALYSIS_H
#define PERF_LOCKS_ANALYSIS_ANALYSIS_H

#include "analysis/stalls.h"

struct analysis {
	struct setup setup; /* its filter's lists are not its own */
	struct window window;
	struct profile profile; /* since the last report */
	struct chains chains;
	struct thread_times times;
	struct stalls stalls; /* FOR_STALLS; the caller sets the log of its repeats */
};

/* It must not move after this. */
void analysis__init(struct analysis *analysis, const struct setup *setup, bool draws_timeline);
/* The dry run before a step: see event/requests.c. */
void analysis__request(struct analysis *analysis, const struct step *step);
void analysis__step(struct analysis *analysis, const struct step *step);
/* Moves all that was found since the last call into @into, which it clears first. */
void analysis__report(struct analysis *analysis, const struct totals *totals, struct profile *into);
void analysis__release(struct analysis *analysis);

#endif
