// SPDX-License-Identifier: GPL-2.0
/* Makes waits of the absences of event loops that a trace's looks have met: see capture/loops.h. */
#include "capture/sched/calls.h"
#include "capture/sched/threads.h"
#include "event/snapshot_wait.h"

#include "sched.skel.h"

static void on_served(struct loops *all, const struct loop *loop, const struct client *client)
{
	seen_waits__end(&container_of(all, struct threads_source, loops)->client_waits, client->id,
			loop->seen_at, OUTCOME_ACQUIRED);
}

void threads__open_loops(struct threads_source *ts)
{
	ts->loops = (struct loops){ ts->skel->progs.read_loop, &ts->skel->bss->loop_reading,
				    &ts->unwinder->processes, .on_served = on_served };
	ts->client_waits =
		(struct seen_waits){ ts->con.window, .lists_blocked = ts->con.lists_blocked };
}

static void add_clients(struct threads_source *ts, const struct loop *loop)
{
	struct thread thread = loop->thread;
	const u64 lock = window__lock_id(NR_SOURCES + 1, ((u64)thread.pid << 32) + loop->args.fd);

	thread.comm = vm__thread_name(vms__of_pid(&ts->unwinder->vms, thread.pid), thread.id) ?:
			      thread.comm;
	window__add_holder(ts->con.window, lock, loop->seen_at, thread);
	vec__for_each(client, &loop->clients) {
		struct wait *wait = seen_waits__find(&ts->client_waits, client->id);

		if (!wait)
			wait = seen_waits__begin(
				&ts->client_waits,
				&(struct wait){ .begin = client->since,
						.lock = lock,
						.waiter = client__thread(client, loop),
						.traits = HAS_SEEN_HOLDERS,
						.is_counted = true });
		wait->key = loop__key(loop);
	}
}

void threads__read_loops(struct threads_source *ts, u64 time)
{
	const struct loop *loop;

	/* A thread that is not skipped is not met by the looks. */
	loops__read(&ts->loops, time, !ts->sampling_since);
	map__for_each(loop, &ts->loops.loops) {
		if (!loop->is_long || !loop->is_target)
			continue;
		window__follow(ts->con.window, loop->thread.pid);
		add_clients(ts, loop);
	}
}

void threads__note_poll(struct threads_source *ts, const struct cycle_record *record)
{
	if (!ts->sampling_since && ts->loops.program && !ts->con.cfg->pid_ns &&
	    call__of(record->call)->class == CALL_EPOLL && record->woken > record->left &&
	    !loops__has_seen_polling(&ts->loops, record->task.tid))
		looks__revisit(&ts->looks, record->task.tid);
}
