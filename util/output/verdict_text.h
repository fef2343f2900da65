/* SPDX-License-Identifier: GPL-2.0 */
/* The evidence for a verdict in words, for why and for stuck. */
#ifndef PERF_LOCKS_OUTPUT_VERDICT_TEXT_H
#define PERF_LOCKS_OUTPUT_VERDICT_TEXT_H

#include "model/time_group.h"

#include <stdio.h>

/* Which of the ranked groups to write, and how. */
struct group_choice {
	bool is_understood;
	bool only_work, only_rest; /* the rest is the sleeps that may just be idleness */
	size_t most;
	u64 least_ns;
	u64 total_ns; /* that shares are of; 0 for a snapshot, which has only ages */
	bool verbose;
};

bool group_choice__has_any(const struct group_choice *choice, const group_list *groups);
void groups__write(const group_list *groups, const struct group_choice *choice, FILE *out);
/* What to make of those groups, and what to try. */
void groups__write_remedy(const group_list *groups, FILE *out);
/* What could not be read, each as a sentence after a blank. */
void gaps__put(FILE *text, const str_vec *gaps, bool verbose);

#endif
