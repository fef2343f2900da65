/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the event loops that stay away from their polls while clients are ready.
 *
 * No thread waits for such a loop. Its waiters are sockets with unread data, and connections that
 * have not been accepted. A look lists those of each epoll set whose thread is elsewhere. For as
 * long as none of them has been served, the loop has not turned:
 *
 *   look      1      2        3          4
 *   ready     a      a b      a b c      c        an absence from 1 to 3, with three waiters
 *
 * So a loop that is merely busy, and turns quickly, has no waiters.
 *
 * A loop may also have a pool of threads. The requests in that one's queue are no threads either,
 * and are listed in the same way. While there are any, all its workers are busy, and so its
 * holders.
 *
 * Limits:
 * - Only an epoll set tells what is ready, so a loop on poll(), select() or io_uring is not
 *   followed.
 * - Node has only its native frames.
 */
#ifndef PERF_LOCKS_CAPTURE_LOOPS_H
#define PERF_LOCKS_CAPTURE_LOOPS_H

#include "base/task_cache.h"
#include "bpf_skel/common/loop_data.h"
#include "bpf_skel/common/task_data.h"
#include "event/interval.h"

struct bpf_program;
struct processes;

struct client {
	u64 token, since;
	u32 id; /* see is_client() */
};

struct loop {
	struct thread thread;
	struct loop_args args;
	bool is_target;
	bool is_guess;	/* its thread has not been seen to poll this set */
	bool is_shared; /* among threads, so that none of them is to blame */
	bool is_at_rest;
	/* Only of a pool of threads. Its thread is then one of its workers, drawn at each look. */
	VEC(struct thread) workers;
	u64_vec queues;
	/* Of its present absence. */
	VEC(struct client) clients;
	u64 seen_at;
	bool has_listener, is_long;
};

/* Set the first four; the rest is all zeros at first. Without a program it does nothing. */
struct loops {
	const struct bpf_program *program;
	const struct loop_reading *reading;
	struct processes *processes;
	/* Optional: a client's wait has ended, at the time when its loop was last read. */
	void (*on_served)(struct loops *all, const struct loop *loop, const struct client *client);
	struct map loops;	   /* by process and descriptor */
	struct task_cache threads; /* see loops.c */
	u32 nr_clients, nr_reads, seed;
};

/* @hints are those of the thread's stack, if that was read. */
void loops__meet(struct loops *all, const struct task_record *task, u32 hints, bool is_target);
/* For a thread whose stack has HINT_WORKER. */
void loops__meet_worker(struct loops *all, struct thread thread, bool is_target);
bool loops__has_seen_polling(const struct loops *all, u32 tid);
/* A loop that was last met in its poll is taken to be there still, unless @reads_all. */
void loops__read(struct loops *all, u64 time, bool reads_all);
/* Of the waits of its clients. */
struct row_key loop__key(const struct loop *loop);
struct thread client__thread(const struct client *client, const struct loop *loop);
void loops__release(struct loops *all);

#endif
