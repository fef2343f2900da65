// SPDX-License-Identifier: GPL-2.0
#include "capture/loops.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/lock_contention.h"
#include "capture/sched/calls.h"
#include "runtime/hints.h"
#include "runtime/native/libuv.h"

#include <stdlib.h>
#include <sys/syscall.h>

#define MAX_LOOPS 4096
#define MAX_THREADS 65536
#define MAX_CLIENTS 256
#define READS_FOR_A_CHECK 256
#define LONG_NS (30 * NSEC_PER_MSEC)
#define LONG_FOR_A_GUESS_NS (90 * NSEC_PER_MSEC)

/* In place of a descriptor. */
#define OF_WORKERS (~0U)

struct known_thread {
	struct task_entry task;
	u32 fd; /* of the set that it was last seen to poll */
	bool has_polled, has_guessed, has_guessed_by_stack;
	bool is_worker, is_at_rest;
};

static struct loop *find_loop(struct loops *all, u32 pid, u32 fd)
{
	return map__find(&all->loops, (u32[]){ pid, fd }, 2 * sizeof(u32));
}

static struct known_thread *thread_of(struct loops *all, u32 tid)
{
	struct known_thread *thread;

	task_cache__limit(&all->threads, MAX_THREADS - 1);
	thread = map__get(&all->threads.map, &tid, sizeof(tid), sizeof(*thread));
	thread->task = (struct task_entry){ .id = tid };
	return thread;
}

static void end_absence(struct loops *all, struct loop *loop)
{
	for (size_t i = 0; all->on_served && i < loop->clients.nr; i++)
		all->on_served(all, loop, &loop->clients.at[i]);
	loop->clients.nr = 0;
	loop->has_listener = loop->is_long = false;
}

static struct loop *claim(struct loops *all, const struct task_record *task, u32 fd, bool is_guess)
{
	const struct task_name *name = &task->name;
	struct loop *loop = find_loop(all, name->pid, fd);

	if (!loop && map__size(&all->loops) >= MAX_LOOPS)
		return NULL;
	if (loop && (loop->thread.id == name->tid || is_guess > loop->is_guess)) {
		loop->is_guess &= is_guess;
		return loop;
	}
	if (loop)
		end_absence(all, loop);
	else
		loop = map__add(&all->loops, (u32[]){ name->pid, fd }, 2 * sizeof(u32),
				sizeof(*loop));
	loop->is_shared = loop->thread.id && loop->is_guess == is_guess;
	loop->is_guess = is_guess;
	loop->thread = task_name__thread(name);
	loop->args = (struct loop_args){ task->address, task->kernel_id, fd };
	return loop;
}

/* A loop that hangs is never seen in its poll. Its thread is known by its stack, or is the main
 * one. */
static void guess(struct loops *all, const struct task_record *task, bool is_in_loop,
		  bool is_target)
{
	const struct loop_args args = { task->address, task->kernel_id, ANY_EPOLL_SET };

	program__run_with(all->program, -1, &args, sizeof(args));
	if (!is_in_loop && all->reading->nr_threads != 1 && task->state != 'R')
		return;
	for (u64 sets = all->reading->sets; sets; sets &= sets - 1) {
		struct loop *loop = claim(all, task, __builtin_ctzll(sets), true);

		if (loop && loop->thread.id == task->name.tid)
			loop->is_target = is_target;
	}
}

void loops__meet_worker(struct loops *all, struct thread thread, bool is_target)
{
	struct loop *pool = find_loop(all, thread.pid, OF_WORKERS);

	if (!all->program || thread_of(all, thread.id)->is_worker ||
	    (!pool && map__size(&all->loops) >= MAX_LOOPS))
		return;
	thread_of(all, thread.id)->is_worker = true;
	if (!pool) {
		pool = map__add(&all->loops, (u32[]){ thread.pid, OF_WORKERS }, 2 * sizeof(u32),
				sizeof(*pool));
		pool->args.fd = OF_WORKERS;
		pool->thread = thread;
		libuv__find_queues(processes__get(all->processes, process__space(thread.pid)),
				   &pool->queues);
	}
	pool->is_target = is_target;
	if (pool->workers.nr < MAX_CLIENTS)
		vec__push(&pool->workers, thread);
}

void loops__meet(struct loops *all, const struct task_record *task, u32 hints, bool is_target)
{
	bool polls = call__of(task->call)->class == CALL_EPOLL, is_in_loop = hints & HINT_IN_LOOP;
	u32 tid = task->name.tid;
	struct known_thread *thread = map__find(&all->threads.map, &tid, sizeof(tid));
	struct loop *loop;

	if (hints & HINT_WORKER)
		loops__meet_worker(all, task_name__thread(&task->name), is_target);
	if (thread)
		thread->is_at_rest = thread->is_worker && task->call == SYS_futex &&
				     task->state == 'S' &&
				     (!(hints & HINT_WORKER) || (hints & HINT_IDLE));
	if (!all->program || !task->address || !task->space ||
	    (!thread && !polls && !is_in_loop && tid != task->name.pid))
		return;
	thread = thread ?: thread_of(all, tid);
	loop = thread->has_polled ? find_loop(all, task->name.pid, thread->fd) : NULL;
	if (loop)
		loop->is_at_rest = false;
	loop = polls ? claim(all, task, task->args[0], false) : NULL;
	if (loop) {
		loop->is_target = is_target;
		loop->is_at_rest = task->state != 'R';
		thread->fd = task->args[0];
		thread->has_polled = true;
	}
	/* The set that it polls may be that of a call within its loop. */
	if (thread->has_guessed && (thread->has_guessed_by_stack || !is_in_loop))
		return;
	thread->has_guessed = true;
	thread->has_guessed_by_stack = is_in_loop;
	if (!polls || tid == task->name.pid)
		guess(all, task, is_in_loop, is_target);
}

bool loops__has_seen_polling(const struct loops *all, u32 tid)
{
	const struct known_thread *thread = map__find(&all->threads.map, &tid, sizeof(tid));

	return thread && thread->has_polled;
}

static void list_tokens(const struct loop_reading *reading, struct map *tokens, bool *has_listener)
{
	for (size_t i = 0; i < MIN(reading->nr_ready, MAX_READY); i++) {
		const struct ready_socket *socket = &reading->ready[i];

		*has_listener |= socket->queued;
		for (u64 k = 0; k < MIN(socket->queued ?: 1, MAX_CLIENTS); k++)
			map__get(tokens, &(u64){ socket->token + k * GOLDEN_RATIO }, sizeof(u64),
				 sizeof(bool));
	}
}

/* Those that are not among the tokens have been served, and the new ones begin to wait. */
static void update_clients(struct loops *all, struct loop *loop, struct map *tokens, u64 time)
{
	bool *is_known;
	size_t nr = 0;

	vec__for_each(client, &loop->clients) {
		is_known = map__find(tokens, &client->token, sizeof(client->token));
		if (is_known) {
			*is_known = true;
			loop->clients.at[nr++] = *client;
		} else if (all->on_served) {
			all->on_served(all, loop, client);
		}
	}
	loop->clients.nr = nr;
	map__for_each(is_known, tokens) {
		if (!*is_known && loop->clients.nr < MAX_CLIENTS)
			vec__push(&loop->clients,
				  (struct client){ *(const u64 *)map__key(is_known), time,
						   client_id(all->nr_clients++) });
	}
	map__clear(tokens);
	loop->seen_at = time;
}

static bool has_resting_worker(const struct loops *all, const struct loop *pool)
{
	vec__for_each(worker, &pool->workers) {
		const struct known_thread *thread =
			map__find(&all->threads.map, &worker->id, sizeof(u32));

		if (thread && thread->is_at_rest)
			return true;
	}
	return false;
}

static void read_queues(struct loops *all, struct loop *pool, u64 time)
{
	u64_vec requests = {};
	struct map tokens = {};

	if (!processes__is_locked(all->processes, pool->thread.pid, pool->thread.id)) {
		vec__for_each(head, &pool->queues)
			libuv__list_requests(pool->thread.pid, *head, &requests, MAX_READY);
	}
	vec__for_each(request, &requests)
		map__get(&tokens, request, sizeof(*request), sizeof(bool));
	vec__free(&requests);
	update_clients(all, pool, &tokens, time);
	pool->is_long = pool->clients.nr && time - pool->clients.at->since >= LONG_NS;
	pool->thread = pool->workers.at[rand_r(&all->seed) % pool->workers.nr];
}

static void take_reading(struct loops *all, struct loop *loop, u64 time)
{
	bool has_listener = false;
	struct map tokens = {};

	list_tokens(all->reading, &tokens, &has_listener);
	vec__for_each(client, &loop->clients) {
		if (!map__find(&tokens, &client->token, sizeof(client->token)))
			end_absence(all, loop);
	}
	update_clients(all, loop, &tokens, time);
	loop->has_listener |= has_listener;
	/* A single connection may be the one that it is serving. */
	loop->is_long =
		loop->clients.nr && (loop->clients.nr > 1 || loop->has_listener) &&
		time - loop->clients.at->since >= (loop->is_guess ? LONG_FOR_A_GUESS_NS : LONG_NS);
}

static void forget(struct loops *all, struct loop *loop)
{
	vec__free(&loop->clients);
	vec__free(&loop->workers);
	vec__free(&loop->queues);
	map__remove(&all->loops, loop);
}

/* False if it is gone. */
static bool read_loop(struct loops *all, struct loop *loop, u64 time, bool reads_all)
{
	if (loop->workers.nr) {
		if (reads_all || !has_resting_worker(all, loop))
			read_queues(all, loop, time);
		else
			end_absence(all, loop);
		return true;
	}
	if (loop->is_shared || (loop->is_at_rest && !reads_all)) {
		end_absence(all, loop);
		return true;
	}
	program__run_with(all->program, -1, &loop->args, sizeof(loop->args));
	if (all->reading->nr_threads)
		take_reading(all, loop, time);
	return all->reading->nr_threads;
}

void loops__read(struct loops *all, u64 time, bool reads_all)
{
	struct loop *loop, *next;
	size_t turn = all->nr_reads++;

	map__for_each_safe(loop, next, &all->loops) {
		if (read_loop(all, loop, time, reads_all) &&
		    (++turn % READS_FOR_A_CHECK || !proc__is_gone(loop->thread.id)))
			continue;
		end_absence(all, loop);
		forget(all, loop);
	}
}

struct row_key loop__key(const struct loop *loop)
{
	if (loop->workers.nr)
		return (struct row_key){ .source = SOURCE_PTHREAD,
					 .type = lock_kind__type(KIND_PTHREAD_POOL),
					 .lock = intern("libuv's thread pool"),
					 .mode = internf("%zu in use", loop->workers.nr) };
	return (struct row_key){ .source = SOURCE_PTHREAD,
				 .type = lock_kind__type(KIND_PTHREAD_LOOP),
				 .lock = intern("event loop"),
				 .mode = internf("%zu%s ready", loop->clients.nr,
						 loop->clients.nr >= MAX_READY ? " or more" : "") };
}

struct thread client__thread(const struct client *client, const struct loop *loop)
{
	return (struct thread){ intern(loop->workers.nr ? REQUEST_WAITER : CLIENT_WAITER),
				loop->thread.pid, client->id };
}

void loops__release(struct loops *all)
{
	struct loop *loop;

	while ((loop = map__next(&all->loops, NULL)))
		forget(all, loop);
	map__clear(&all->threads.map);
}
