/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who has the other end of a connection or a pipe.
 *
 * The thread that ends a sleep shows itself. For a sleep that has not ended, an iterator lists the
 * descriptors of all processes, in a bounded share of our time. That list grows old, so each end is
 * checked against /proc before it is believed.
 */
#ifndef PERF_LOCKS_CAPTURE_ENDS_H
#define PERF_LOCKS_CAPTURE_ENDS_H

#include "base/pacer.h"
#include "bpf_skel/common/ends_data.h"
#include "bpf_skel/common/task_data.h"
#include "event/interval.h"

struct bpf_link;
struct bpf_program;

/* All zeros is one that finds nothing. */
struct ends {
	struct bpf_program *program;
	struct bpf_link *link;
	VEC(struct end_record) list; /* by their ids */
	struct map by_descriptor;    /* to the index in that */
	struct pacer pacer;
};

/* One end, and who has the other. */
struct connection {
	u64 id, peer_id;    /* 0 if there is none */
	const char *kind;   /* CALL_ON_SOCKET or CALL_ON_PIPE */
	const char *name;   /* may be NULL */
	struct thread peer; /* the one process of this machine that has the other end, if any */
	u32 nr_threads;	    /* of that */
	bool has_timeout, is_unread;
};

struct connection ends__find(struct ends *ends, u32 pid, u32 fd);
/* That of a sleeper's system call, if it is about one descriptor. */
struct connection ends__of_sleeper(struct ends *ends, const struct task_record *task);
/* That on which a server's thread awaits its client: if it polls several files, its only socket. */
struct connection ends__of_client(struct ends *ends, const struct task_record *task);
/* The next search lists them again, whatever that costs. */
void ends__forget(struct ends *ends);
void ends__release(struct ends *ends);

/* Whether a sleep in that system call is for data to read. */
bool task__awaits_input(const struct task_record *task);
/* The child that a sleeper waits for, as the peer of a connection with no id. */
struct connection task__find_child(const struct task_record *task);

#endif
