/* SPDX-License-Identifier: GPL-2.0 */
/* Where the entries of "watch" go. Nothing here waits for long, and what cannot go out is counted.
 */
#ifndef PERF_LOCKS_CMD_JOURNAL_H
#define PERF_LOCKS_CMD_JOURNAL_H

#include "base/async_writer.h"
#include "cmd/options.h"
#include "model/stall_entry.h"

/* Set its options and nr_missed; the rest is all zeros at first. */
struct journal {
	const struct options *opts;
	const char *target; /* in words */
	struct async_writer *log, *files, *warnings;
	struct profile notes; /* those of the sources, which have been said */
	const u64 *nr_missed; /* stalls that did not come to an entry */
	u64 nr_told;	      /* of those, and of the entries that were lost */
};

int journal__open(struct journal *journal);
void journal__add(const struct stall_entry *entry, void *journal);
/* Once for each text. */
void journal__note(struct journal *journal, const char *note);
/* Whether the reader of the log has gone. */
bool journal__has_ended(const struct journal *journal);
/* Says what was lost. */
void journal__close(struct journal *journal);

#endif
