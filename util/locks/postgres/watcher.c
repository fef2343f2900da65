// SPDX-License-Identifier: GPL-2.0
/*
 * The probes see a holder only when it lets go, which the worst ones never do. And they do not see
 * the queue, in which a backend that holds nothing can stop all the others.
 *
 * The server's memory tells both. So it is looked at a few dozen times a second, for the waits that
 * have lasted a while. That costs the server nothing, and us a bounded share of our time.
 *
 * Limit: the queues are read 50 times a second, and less often if hundreds wait. So who was ahead
 * of a wait of under about 30 ms is unknown.
 */
#include "locks/postgres/watcher.h"
#include "base/units.h"

#define LEAST_AGE_NS (10 * NSEC_PER_MSEC)

static const struct pace pace = { 20 * NSEC_PER_MSEC, 500 * NSEC_PER_MSEC, 50, 0 };

void pg_watcher__add_wait(struct pg_queues *q, struct pg_servers *all, const struct pg_wait *wait,
			  struct window *window)
{
	const struct blocking *last = window__last_blocking(window, wait->pid);
	struct pg_member member = pg_queues__blocker(q, wait);
	struct blocking blocking = { .stamp.time = q->time, .first = q->time, .wait_id = wait->id };

	if (member.is_prepared) {
		blocking.stamp.kind = CAUSE_GONE;
	} else if (member.pid) {
		blocking.blocker = (struct party){ .comm = q->server->comm,
						   .pid = member.pid,
						   .tid = member.pid };
		blocking.since = pg_queues__describe(q, member.pid, &blocking.blocker.backend);
	} else {
		return;
	}
	if (last && last->wait_id == wait->id)
		blocking.waiter = last->waiter;
	else
		pg_queues__describe(q, wait->pid, &blocking.waiter);
	blocking.waiter.transaction_ns = 0;
	blocking.object = pg_queues__object(q, all, wait);
	window__add_blocking(window, wait->pid, &blocking);
}

void pg_watcher__poll(struct pg_watcher *watcher, struct pg_servers *all, pid_t postmaster,
		      struct window *window)
{
	u64 start = now_ns(), spent;
	const struct pg_wait *wait;
	struct pg_server *server;
	struct pg_queues q;

	if (start < watcher->pacer.next)
		return;
	server = pg_servers__find(all, postmaster);
	if (!server)
		return;
	spent = thread_cpu_ns();
	pg_queues__read(&q, server, start - LEAST_AGE_NS);
	map__for_each(wait, &q.waits)
		pg_watcher__add_wait(&q, all, wait, window);
	watcher->problem = q.problem ?: watcher->problem;
	pg_queues__release(&q);
	pacer__charge(&watcher->pacer, &pace, start, thread_cpu_ns() - spent);
}
