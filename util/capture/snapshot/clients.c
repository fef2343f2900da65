// SPDX-License-Identifier: GPL-2.0
/* The clients of event loops that are away, which join a snapshot as if they were threads. */
#include "capture/snapshot/inspector.h"

static void add_client(struct inspector *in, const struct loop *loop, const struct client *client)
{
	struct thread_snapshot *thread = snapshot__add(&in->snapshot, client->id);

	thread->party.comm = client__thread(client, loop).comm;
	thread->party.pid = loop->thread.pid;
	thread->state = 'S';
	thread->is_target = thread->is_wanted = true;
	thread->is_steady = client->since < in->snapshot.time;
	thread->wait =
		(struct snapshot_wait){ loop__key(loop), client->since, .holder = loop->thread.id };
	vec__push(&in->all_details, (struct thread_details){ .record.call = -1 });
}

void inspector__find_clients(struct inspector *in)
{
	const struct loop *loop;

	vec__for_each(thread, &in->snapshot.threads) {
		const struct thread_details *details = inspector__details(in, thread);

		if (thread->is_target)
			loops__meet(&in->loops, &details->record, details->stack.named.hints, true);
	}
	loops__read(&in->loops, in->snapshot.time, true);
	map__for_each(loop, &in->loops.loops) {
		for (size_t i = 0; loop->is_long && i < loop->clients.nr; i++)
			add_client(in, loop, &loop->clients.at[i]);
	}
}
