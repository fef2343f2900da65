/* SPDX-License-Identifier: GPL-2.0 */
/* From a file lock to the thread that holds it. */
#ifndef PERF_LOCKS_LOCKS_FILE_SHARERS_H
#define PERF_LOCKS_LOCKS_FILE_SHARERS_H

#include "base/map.h"
#include "bpf_skel/file/file_data.h"
#include "event/interval.h"

struct bpf_link;

/* What the kernel knows of a lock that is held. */
struct held_file {
	u64 file;
	u32 taker_pid; /* the kernel's id */
	bool is_of_process;
	struct thread taker; /* if it was seen to take the lock */
};

struct sharers {
	/* Those of bpf_skel/file/sharers.bpf.h. */
	const struct bpf_link *link;
	int sought_fd;
	bool is_for_moment; /* the answers need not stay true while short commands come and go */
	bool has_guessed;   /* at a thread */
	struct map by_file;
};

#define GUESSED_THREAD                                                                         \
	"a file lock from before we came names only its process, so which of its threads has " \
	"it is a guess"

/* Goes through every descriptor of the machine, and replaces what was known. */
void sharers__search(struct sharers *sharers, const u64_vec *files);
bool sharers__were_sought(const struct sharers *sharers, u64 file);
/* By the last search. Its id is 0 if no process in sight has the file. */
struct thread sharers__holder(struct sharers *sharers, const struct held_file *held);
void sharers__release(struct sharers *sharers);

#endif
