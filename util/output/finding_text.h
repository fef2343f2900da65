/* SPDX-License-Identifier: GPL-2.0 */
/* Findings in words. */
#ifndef PERF_LOCKS_OUTPUT_FINDING_TEXT_H
#define PERF_LOCKS_OUTPUT_FINDING_TEXT_H

#include "model/finding.h"

#include <stdio.h>

/* One sentence, not escaped, which the caller frees. With @is_now it is in the present tense. */
char *finding__summary(const struct finding *finding, bool is_now);
/* Completes "the holder was ...". */
const char *finding__doing(const struct finding *finding);
/* That with its call and its file; or where there is no holder, the state of the lock. */
void finding__put_state(FILE *text, const struct finding *finding);
/* The last holder's stacks, statement and peer, indented by the width of @lead. */
void finding__write_details(const struct finding *finding, const char *lead, bool verbose,
			    FILE *out);
/* Only the last holder, and what it does. */
void finding__write_root(const struct finding *finding, bool verbose, FILE *out);
/* Its stacks and its statement, on lines that are indented by the width of @lead. */
/* Its container is named if that of @above, which may be NULL, is another. */
void party__write_place(const struct party *party, const struct party *above, const char *lead,
			bool verbose, FILE *out);
/* These do not escape. The first is for @nr threads, of which @party is one. */
void party__put_many(FILE *text, const struct party *party, u32 nr, bool has_mixed_names);
void party__put(FILE *text, const struct party *party);
void link__put_lock(FILE *text, const struct link *link, bool with_type);
/* A lock that has no name goes by the function that takes it, and a row by its table. */
void finding__put_lock(FILE *text, const struct finding *finding, u32 link, bool with_type);
/* What to call the lock of a link; the caller frees it. */
char *link__lock_name(const struct link *link);
/* As opposed to one transaction that its client has left open. */
bool finding__waits_for_round_trips(const struct finding *finding);
bool finding__is_of_prepared_transaction(const struct finding *finding);
bool finding__is_of_frozen_file_system(const struct finding *finding);

#endif
