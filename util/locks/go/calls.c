// SPDX-License-Identifier: GPL-2.0
/*
 * What the parked goroutines of a trace wait for: a connection, or another goroutine.
 *
 * That takes more reading than a state does, and nobody knows yet which of them are holders. So it
 * is done only for a few in each look, whose parks have lasted since the look before.
 */
#include "base/intern.h"
#include "base/units.h"
#include "event/goroutines.h"
#include "locks/go/go.h"

#define MAX_PARKED 256
#define MAX_CONNECTIONS 16

static const struct pace pace = { 5 * NSEC_PER_MSEC, 0, 200, 4 * NSEC_PER_SEC };

struct caller {
	struct go_source *go;
	const struct go_process *process;
	u32 pid;
};

void go_tracee__note_park(struct go_tracee *tracee, const struct goroutine *goroutine,
			  enum cause_kind kind, const struct pool_use *use)
{
	if (tracee->new_parks.nr < MAX_PARKED && goroutine->status == GOROUTINE_IS_PARKED && use &&
	    !use->is_idle && !use->is_in_lender &&
	    (kind == CAUSE_NETWORK || kind == CAUSE_PIPE ||
	     (kind == CAUSE_CONDITION && goroutine->waiting)))
		vec__push(&tracee->new_parks, *goroutine);
}

/* False if it has moved on from the state that the window has. */
static bool state_of(const struct caller *c, const struct goroutine *goroutine,
		     struct goroutine_state *state)
{
	return window__goroutine_at(c->go->window, goroutine_id(c->pid, goroutine->addr), ~0ULL - 1,
				    state) &&
	       state->mark == goroutine__mark(goroutine) + goroutine->sp && !state->call.kind;
}

static void add_state(const struct caller *c, const struct goroutine *goroutine,
		      struct goroutine_state *state)
{
	state->stamp.time = now_ns();
	window__add_goroutine(c->go->window, goroutine_id(c->pid, goroutine->addr), state);
}

static void add_connection(const struct caller *c, const struct goroutine *goroutine)
{
	struct unwinder *unwinder = c->go->user.unwinder;
	struct goroutine_stack stack;
	struct goroutine_state state;
	struct connection connection;
	int fd;

	if (!state_of(c, goroutine, &state) ||
	    (state.stamp.kind != CAUSE_NETWORK && state.stamp.kind != CAUSE_PIPE) ||
	    !goroutine__unwind(c->process, &unwinder->namer, goroutine, 1, &stack))
		return;
	fd = goroutine__descriptor(c->process, goroutine, &stack);
	if (fd < 0)
		return;
	connection = ends__find(&unwinder->ends, c->pid, fd);
	if (!connection.kind || goroutine__has_run(c->process, goroutine))
		return;
	state.object = connection.name;
	state.peer = connection.peer;
	state.call.kind = connection.kind;
	if (connection.nr_threads == 1)
		state.call.callee = connection.peer;
	add_state(c, goroutine, &state);
}

static void add_server(const struct caller *c, const struct go_request *request)
{
	const struct goroutine *server = &request->server;
	struct goroutine_state state;

	if (!server->addr || !state_of(c, &request->asker, &state))
		return;
	state.call = (struct call_of_thread){ intern(CALL_ON_CHANNEL),
					      { goroutine__name(c->process->process, server->start),
						c->pid, goroutine_id(c->pid, server->addr) } };
	add_state(c, &request->asker, &state);
	add_connection(c, server);
}

static void follow(const struct caller *c, const struct go_tracee *tracee)
{
	struct go_request requests[MAX_GO_REQUESTS] = {};
	size_t nr = 0, nr_connections = 0;
	struct goroutine_state state;

	vec__for_each(goroutine, &tracee->parks) {
		u32 id = goroutine_id(c->pid, goroutine->addr);

		if (!state_of(c, goroutine, &state) || seen_waits__find(&c->go->pool_waits, id))
			continue;
		if (state.stamp.kind != CAUSE_CONDITION && nr_connections++ < MAX_CONNECTIONS)
			add_connection(c, goroutine);
		else if (state.stamp.kind == CAUSE_CONDITION && nr < MAX_GO_REQUESTS)
			requests[nr++].asker = *goroutine;
	}
	go_process__find_servers(c->process, &c->go->user.unwinder->namer, requests, nr);
	for (size_t i = 0; i < nr; i++)
		add_server(c, &requests[i]);
}

void go_tracee__follow_calls(struct go_source *go, struct go_tracee *tracee,
			     const struct go_process *process)
{
	u64 now = now_ns(), spent = thread_cpu_ns();

	if (tracee->parks.nr && now >= tracee->calls.next && !go->user.opts->keeps_rows) {
		follow(&(struct caller){ go, process, tracee->pid }, tracee);
		pacer__charge(&tracee->calls, &pace, now, thread_cpu_ns() - spent);
	}
	vec__free(&tracee->parks);
	tracee->parks = tracee->new_parks;
	tracee->new_parks = (goroutine_vec){};
}
