// SPDX-License-Identifier: GPL-2.0
/*
 * The server's table of heavyweight locks, read without the locks that guard it.
 *
 * A backend that waits says so in its PGPROC, which points to the LOCK. That has a ring of
 * PROCLOCKs, one for each backend with the modes that it holds, and a ring of the PGPROCs that
 * wait. Whatever conflicts with a waiter is in there: the server moves it from the fast path first.
 *
 * The rings may change while they are walked. Each member points back to its lock, so a walk that
 * strays is noticed, and is done again. Nothing is reported that has not passed those checks, and a
 * server whose memory keeps failing them is said to be not understood.
 *
 * Limits:
 * - A version other than 14 to 19, or a fork with another PGPROC, is not read, and a note says so.
 *   Its waits are still traced.
 * - The server does not record who holds an LWLock, so stuck cannot name that holder.
 */
#include "locks/postgres/queues.h"
#include "base/intern.h"
#include "base/units.h"
#include "bpf_skel/postgres/postgres_data.h"
#include "locks/postgres/activity.h"

/* These offsets are the same in all versions that layout.c has a layout for. */
#define GLOBAL_PROCS 0
#define GLOBAL_NR_PROCS 32
#define REQUEST_MODE 8
#define REQUEST_START 16
#define REQUEST_BYTES 24
#define LOCK_HOLDERS 24
#define LOCK_QUEUE 40
#define LOCK_BYTES 56
#define PROCLOCK_PROC 8
#define PROCLOCK_GROUP 16
#define PROCLOCK_MODES 24
#define PROCLOCK_LINK 32
#define PROCLOCK_BYTES 48
#define LINK_NEXT 8

#define IS_WAITING 1
#define WAIT_CLASS_LOCK 0x03
#define NR_MODES 8
#define MAX_PROCS (1 << 19)
#define PROCS_AT_ONCE 256
#define TRIES 3

/* By mode, from AccessShareLock at 1: the modes that it cannot be granted beside. */
static const u16 conflicts[NR_MODES + 1] = { 0,	    0x100, 0x180, 0x1e0, 0x1f0,
					     0x1d8, 0x1f8, 0x1fc, 0x1fe };

static bool is_proc(const struct pg_queues *q, u64 addr)
{
	u64 offset = addr - q->procs, size = q->server->layout->size;

	return offset % size == 0 && offset / size < MAX_PROCS;
}

/* A prepared transaction has the id 0. */
static bool read_pid(struct pg_queues *q, u64 proc, u32 *pid)
{
	u32 own_id;

	if (!is_proc(q, proc) ||
	    !pg_server__read(q->server, proc + q->server->layout->pid, &own_id, sizeof(own_id)))
		return false;
	*pid = pg_server__our_id(q->server, own_id);
	return true;
}

static bool add_member(struct pg_queues *q, struct pg_lock *lock, const u8 *proclock, u32 modes,
		       bool is_queued)
{
	struct pg_member member = { .proc = u64_at(proclock + PROCLOCK_PROC),
				    .group = u64_at(proclock + PROCLOCK_GROUP),
				    .modes = modes,
				    .is_queued = is_queued };

	if (modes & ~conflicts[NR_MODES] || !read_pid(q, member.proc, &member.pid))
		return false;
	member.group_pid = member.pid;
	member.is_prepared = member.proc >= q->procs + q->nr_procs * q->server->layout->size;
	if (member.group != member.proc && !read_pid(q, member.group, &member.group_pid))
		return false;
	vec__push(&lock->members, member);
	return true;
}

static bool read_proclock(const struct pg_queues *q, u64 addr, u64 lock, u8 bytes[PROCLOCK_BYTES])
{
	return pg_server__read(q->server, addr, bytes, PROCLOCK_BYTES) && u64_at(bytes) == lock;
}

/* Whether the PGPROC at @addr, of which @proc is a copy, waits; then @proclock is its own. */
static bool read_request(const struct pg_queues *q, u64 addr, const u8 *proc,
			 u8 proclock[PROCLOCK_BYTES])
{
	const u8 *request = proc + q->server->layout->wait_request;
	u64 lock = u64_at(proc + q->server->layout->wait_lock);

	return lock && u32_at(request + REQUEST_MODE) - 1 < NR_MODES &&
	       read_proclock(q, u64_at(request), lock, proclock) &&
	       u64_at(proclock + PROCLOCK_PROC) == addr;
}

static bool walk_holders(struct pg_queues *q, u64 addr, u64 link, struct pg_lock *lock)
{
	u8 proclock[PROCLOCK_BYTES];

	for (size_t steps = 0; link != addr + LOCK_HOLDERS; steps++) {
		u32 modes;

		/* There may be more prepared transactions than backends. */
		if (steps > q->nr_procs + UINT16_MAX ||
		    !read_proclock(q, link - PROCLOCK_LINK, addr, proclock))
			return false;
		modes = u32_at(proclock + PROCLOCK_MODES);
		if (modes && !add_member(q, lock, proclock, modes, false))
			return false;
		link = u64_at(proclock + PROCLOCK_LINK + LINK_NEXT);
	}
	return true;
}

static bool walk_queue(struct pg_queues *q, u64 addr, u64 link, struct pg_lock *lock)
{
	const struct pg_layout *layout = q->server->layout;
	u8 proc[PG_MAX_PROC_BYTES], proclock[PROCLOCK_BYTES];
	const u8 *mode = proc + layout->wait_request + REQUEST_MODE;

	for (size_t steps = 0; link != addr + LOCK_QUEUE; steps++) {
		u64 at = link - layout->wait_link;

		if (steps > q->nr_procs || !pg_server__read(q->server, at, proc, layout->size) ||
		    u64_at(proc + layout->wait_lock) != addr ||
		    !read_request(q, at, proc, proclock) ||
		    !add_member(q, lock, proclock, BIT(u32_at(mode)), true))
			return false;
		link = u64_at(proc + layout->wait_link + LINK_NEXT);
	}
	return true;
}

static const struct pg_lock *lock_at(struct pg_queues *q, u64 addr)
{
	struct pg_lock *lock = map__find(&q->locks, &addr, sizeof(addr));
	u8 bytes[LOCK_BYTES];

	if (lock)
		return lock;
	lock = map__add(&q->locks, &addr, sizeof(addr), sizeof(*lock));
	for (int i = 0; i < TRIES && pg_server__read(q->server, addr, bytes, sizeof(bytes)); i++) {
		memcpy(&lock->tag, bytes, sizeof(lock->tag));
		if (walk_holders(q, addr, u64_at(bytes + LOCK_HOLDERS + LINK_NEXT), lock) &&
		    walk_queue(q, addr, u64_at(bytes + LOCK_QUEUE + LINK_NEXT), lock))
			return lock;
		lock->members.nr = 0;
	}
	return lock;
}

/* Whether nothing has happened to the wait of which @proc is a copy. */
static bool still_waits(const struct pg_queues *q, u64 addr, const u8 *proc)
{
	const struct pg_layout *layout = q->server->layout;
	u8 again[PG_MAX_PROC_BYTES];

	return pg_server__read(q->server, addr, again, layout->size) &&
	       u32_at(again + layout->wait_status) == IS_WAITING &&
	       u64_at(again + layout->wait_lock) == u64_at(proc + layout->wait_lock) &&
	       !memcmp(again + layout->wait_request, proc + layout->wait_request, REQUEST_BYTES);
}

/* False if it makes no sense. */
static bool add_wait(struct pg_queues *q, u64 addr, const u8 *proc, u64 latest)
{
	const struct pg_layout *layout = q->server->layout;
	const u8 *request = proc + layout->wait_request;
	u32 event = u32_at(proc + layout->wait_event);
	bool is_buffer = is_buffer_lock_event(event);
	struct pg_wait wait = { .proc = addr, .tranche = is_buffer ? BUFFER_TRANCHE : (u16)event };
	u8 proclock[PROCLOCK_BYTES];

	if (u32_at(proc + layout->wait_status) == IS_WAITING) {
		wait.id = u64_at(request + REQUEST_START);
		wait.since = pg_timestamp__to_ns((s64)wait.id);
		if (latest && (!wait.since || wait.since > latest))
			return true;
		if (read_request(q, addr, proc, proclock))
			wait.lock = lock_at(q, u64_at(proc + layout->wait_lock));
		/* Else the lock may have been given to another object in between. */
		if (!still_waits(q, addr, proc))
			wait.lock = NULL;
		else if (!wait.lock)
			return false;
	}
	if (wait.lock || event >> 24 == WAIT_CLASS_LOCK) {
		wait.mode = u32_at(request + REQUEST_MODE);
		if (wait.mode - 1 >= NR_MODES)
			return true;
	} else if (event >> 24 != WAIT_CLASS_LWLOCK && !is_buffer) {
		return true;
	}
	if (latest && !wait.lock)
		return true;
	wait.pid = pg_server__our_id(q->server, u32_at(proc + layout->pid));
	if (wait.pid)
		*(struct pg_wait *)map__get(&q->waits, &wait.pid, sizeof(u32), sizeof(wait)) = wait;
	return true;
}

static bool add_waits(struct pg_queues *q, u64 latest)
{
	const struct pg_layout *layout = q->server->layout;
	u8 *procs = xzalloc(PROCS_AT_ONCE, layout->size);
	bool makes_sense = true;

	for (u64 i = 0; i < q->nr_procs; i++) {
		const u8 *proc = procs + i % PROCS_AT_ONCE * layout->size;
		u64 addr = q->procs + i * layout->size;
		u32 pid, owner;

		if (proc == procs &&
		    !pg_server__read(q->server, addr, procs,
				     MIN(q->nr_procs - i, PROCS_AT_ONCE) * layout->size)) {
			makes_sense = false;
			break;
		}
		/* A process owns its latch for as long as it has the PGPROC. */
		pid = u32_at(proc + layout->pid);
		owner = u32_at(proc + layout->latch_owner);
		if (owner)
			makes_sense &= owner == pid && add_wait(q, addr, proc, latest);
	}
	free(procs);
	return makes_sense;
}

static const char *problem_of(const struct pg_server *server, const char *why)
{
	return internf("the blockers in PostgreSQL at pid %d are unknown: %s", server->postmaster,
		       why);
}

static void drop_waits(struct pg_queues *q, const char *why)
{
	map__clear(&q->waits);
	q->problem = problem_of(q->server, why);
}

/* A lock on a catalog could hold up a connection of ours, which would then outlast us. */
static bool has_blocked_catalog(const struct pg_queues *q)
{
	const struct pg_lock *lock;

	map__for_each(lock, &q->locks) {
		if (pg_tag__is_catalog(&lock->tag))
			return true;
	}
	return false;
}

void pg_queues__read(struct pg_queues *q, struct pg_server *server, u64 latest)
{
	u64 global, prepared;
	bool fits;

	*q = (struct pg_queues){ .server = server, .time = now_ns() };
	if (!server->layout) {
		drop_waits(q, "only the memory of versions " PG_KNOWN_VERSIONS " is understood");
		return;
	}
	/* After a crash the server makes its shared memory anew, so none of this is kept. */
	if (!pg_server__read(server, server->proc_global, &global, sizeof(global))) {
		if (process__space(server->postmaster) == server->space)
			drop_waits(q, "we may not read its memory; run it as root");
		return;
	}
	prepared = pg_server__number(server, server->prepared_procs, sizeof(u64));
	if (!global || !prepared)
		return;
	q->procs = pg_server__number(server, global + GLOBAL_PROCS, sizeof(u64));
	q->nr_procs = pg_server__number(server, global + GLOBAL_NR_PROCS, sizeof(u32));
	fits = q->nr_procs < MAX_PROCS && prepared - q->procs == q->nr_procs * server->layout->size;
	/* A backend that is caught in the middle of a change makes no sense for a moment. */
	if (fits && add_waits(q, latest))
		server->nr_doubts = 0;
	else if (!fits || ++server->nr_doubts > 1)
		drop_waits(q, internf("its memory is not laid out as that of version %u",
				      server->layout->major));
	server->catalog.is_blocked = has_blocked_catalog(q);
}

void pg_queues__release(struct pg_queues *q)
{
	struct pg_lock *lock;

	map__for_each(lock, &q->locks)
		vec__free(&lock->members);
	map__clear(&q->locks);
	map__clear(&q->waits);
	map__clear(&q->activities);
}

void pg_wait__blockers(const struct pg_wait *wait, pg_member_vec *blockers)
{
	const struct pg_member *self = NULL;

	if (!wait->lock)
		return;
	vec__for_each(member, &wait->lock->members) {
		if (member->is_queued && member->proc == wait->proc)
			self = member;
	}
	for (const struct pg_member *at = wait->lock->members.at; self && at != self; at++) {
		if (at->group != self->group && (at->modes & conflicts[wait->mode]))
			vec__push(blockers, *at);
	}
}

static struct pg_activity *activity_of(struct pg_queues *q, u32 pid)
{
	struct pg_activity *activity = map__find(&q->activities, &pid, sizeof(pid));

	if (activity)
		return activity;
	activity = map__add(&q->activities, &pid, sizeof(pid), sizeof(*activity));
	if (pid)
		pg_activity__read(activity, q->server, pid);
	return activity;
}

void pg_queues__spare(struct pg_queues *q, u32 pid)
{
	map__get(&q->activities, &pid, sizeof(pid), sizeof(struct pg_activity));
}

/* A holder before one that only waits. One outside any transaction, or else the oldest. */
struct pg_member pg_queues__blocker(struct pg_queues *q, const struct pg_wait *wait)
{
	pg_member_vec blockers = {};
	struct pg_member chosen = {};

	pg_wait__blockers(wait, &blockers);
	if (blockers.nr)
		chosen = blockers.at[0];
	for (size_t i = 1; i < blockers.nr && !blockers.at[i].is_queued; i++) {
		if (activity_of(q, blockers.at[i].pid)->transaction_start <
		    activity_of(q, chosen.pid)->transaction_start)
			chosen = blockers.at[i];
	}
	vec__free(&blockers);
	return chosen;
}

struct row_key pg_queues__key(struct pg_queues *q, const struct pg_wait *wait)
{
	struct pg_server *server = q->server;
	u32 tag_type = wait->lock ? wait->lock->tag.type : wait->tranche;
	struct row_key key = { .source = SOURCE_POSTGRES };

	if (!wait->mode) {
		key.type = lock_kind__type(KIND_POSTGRES_LWLOCK);
		key.lock = pg_names__tranche(&server->names, server->reader, 0, wait->tranche) ?:
				   internf("tranche:%u", wait->tranche);
		return key;
	}
	key.type = lock_kind__type(KIND_POSTGRES_HEAVYWEIGHT);
	key.mode = pg_lock_mode_name(wait->mode);
	key.lock = pg_names__lock_tag(&server->names, server->reader, tag_type) ?:
			   internf("locktag:%u", tag_type);
	return key;
}

const char *pg_queues__object(struct pg_queues *q, struct pg_servers *all,
			      const struct pg_wait *wait)
{
	u64 waited_ns = wait->since ? q->time - MIN(wait->since, q->time) : 0;

	return pg_object__name(all, q->server, pg_queues__key(q, wait).lock, &wait->lock->tag,
			       waited_ns);
}

const char *pg_queues__statement(struct pg_queues *q, u32 pid, u64 *since)
{
	struct pg_activity *activity = activity_of(q, pid);

	pg_activity__read_query(activity, q->server, pid);
	*since = activity->state_start;
	return activity->query;
}

u64 pg_queues__describe(struct pg_queues *q, u32 pid, struct backend *backend)
{
	struct pg_activity *activity = activity_of(q, pid);

	pg_activity__describe(activity, q->server, pid, backend);
	return activity->state_start;
}
