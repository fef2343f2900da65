// SPDX-License-Identifier: GPL-2.0
/*
 * A backend counts up before and after it changes its PgBackendStatus. So what was read between two
 * equal, even counts is of one moment.
 */
#include "locks/postgres/activity.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"
#include "bpf_skel/postgres/postgres_data.h"
#include "locks/postgres/client.h"
#include "capture/query.h"

#define STATUS_PID 4
#define STATUS_TRANSACTION_START 24
#define STATUS_STATE_START 40
#define STATUS_STATE 232
#define STATUS_BYTES 256
#define TRIES 3

static const char *state_name(const struct pg_server *server, u32 state)
{
	static const char *const names[] = {
		"starting",
		"idle",
		"active",
		"idle in transaction",
		"fastpath function call",
		"idle in transaction (aborted)",
		"disabled",
	};
	u32 index = state - server->layout->has_starting_state;

	return state && index < ARRAY_SIZE(names) ? intern(names[index]) : NULL;
}

static bool is_unchanged(const struct pg_server *server, u64 entry, u32 nr_changes)
{
	return nr_changes % 2 == 0 && pg_server__number(server, entry, sizeof(u32)) == nr_changes;
}

static bool is_status_of(const struct pg_server *server, const u8 *status, u32 pid)
{
	struct task_status task = { .own_id = pid };

	return (!server->has_own_pids || proc__status(pid, &task)) &&
	       u32_at(status + STATUS_PID) == task.own_id;
}

void pg_activity__read(struct pg_activity *activity, const struct pg_server *server, u32 pid)
{
	/* The array has no symbol, but each backend has a pointer to its own entry. */
	u64 entry = process__read_number(pid, server->my_status, sizeof(u64));
	u8 status[STATUS_BYTES];

	*activity = (struct pg_activity){};
	for (int i = 0; i < TRIES && pg_server__read(server, entry, status, sizeof(status)); i++) {
		if (!is_unchanged(server, entry, u32_at(status)) ||
		    !is_status_of(server, status, pid))
			continue;
		activity->state = state_name(server, u32_at(status + STATUS_STATE));
		activity->transaction_start =
			pg_timestamp__to_ns((s64)u64_at(status + STATUS_TRANSACTION_START));
		activity->state_start =
			pg_timestamp__to_ns((s64)u64_at(status + STATUS_STATE_START));
		activity->entry = entry;
		activity->query_at = u64_at(status + STATUS_QUERY);
		activity->nr_changes = u32_at(status);
		return;
	}
}

/* False if the backend has gone on to something else. */
static bool read_query(struct pg_activity *activity, const struct pg_server *server)
{
	u64 size = pg_server__number(server, server->query_size, sizeof(u32));
	char text[QUERY_BYTES] = "";

	if (!pg_server__read(server, activity->query_at, text, MIN(size, sizeof(text) - 1)) ||
	    !is_unchanged(server, activity->entry, activity->nr_changes))
		return false;
	activity->query = *text ? query__without_literals(text) : NULL;
	activity->query_at = 0;
	return true;
}

void pg_activity__read_query(struct pg_activity *activity, const struct pg_server *server, u32 pid)
{
	for (int i = 0; i < TRIES && activity->query_at && !read_query(activity, server); i++)
		pg_activity__read(activity, server, pid);
}

void pg_activity__describe(struct pg_activity *activity, const struct pg_server *server, u32 pid,
			   struct backend *backend)
{
	u64 now;

	pg_activity__read_query(activity, server, pid);
	now = now_ns();
	if (activity->state && !activity->client)
		activity->client = pg_client__address(pid);
	backend->state = activity->state;
	backend->query = activity->query;
	backend->client = activity->client;
	backend->transaction_ns =
		activity->transaction_start ? now - activity->transaction_start : 0;
}
