/* SPDX-License-Identifier: GPL-2.0 */
/* The entries of "watch", for people and as lines of JSON. */
#ifndef PERF_LOCKS_OUTPUT_STALL_LOG_H
#define PERF_LOCKS_OUTPUT_STALL_LOG_H

#include "model/stall_entry.h"
#include "model/view.h"

#include <stdio.h>

struct stall_report {
	const struct stall_entry *entry;
	const struct view *view; /* of the entry's run */
	const char *file;	 /* NULL if it is not saved */
	const char *problem;	 /* why it could not be, or NULL */
	u64 nr_lost;		 /* entries and long waits, since the entry before */
};

void stall_report__write_text(const struct stall_report *report, FILE *out);
void stall_report__write_json(const struct stall_report *report, FILE *out);

#endif
