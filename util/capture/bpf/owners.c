// SPDX-License-Identifier: GPL-2.0
/* A program's lock has only the id of its owner, and that in the program's own pid namespace. */
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/lock_contention.h"

#define MAX_OWN_IDS 65536
#define LONGEST_PAUSE_NS (500 * NSEC_PER_MSEC)
/* Short of that, listing a process's threads takes one part in so many of the time. */
#define LISTING_SHARE 100

struct own_id {
	u32 pid, id; /* for id 0, the value is when the process's threads may next be listed */
};

static u64 *entry_of(struct lock_contention *con, u32 pid, u32 own_id)
{
	return map__get(&con->own_ids, &(struct own_id){ pid, own_id }, sizeof(struct own_id),
			sizeof(u64));
}

static bool knows_itself_as(u32 id, u32 own_id)
{
	struct task_status status;

	return id && proc__status(id, &status) && status.own_id == own_id;
}

static u32 our_id(struct lock_contention *con, u32 pid, u32 own_id)
{
	struct task_status status;
	u64_vec ids = {};
	u64 spent;

	if (map__size(&con->own_ids) > MAX_OWN_IDS)
		map__clear(&con->own_ids);
	if (knows_itself_as(*entry_of(con, pid, own_id), own_id))
		return *entry_of(con, pid, own_id);
	*entry_of(con, pid, own_id) = 0;
	if (now_ns() < *entry_of(con, pid, 0))
		return 0;
	spent = thread_cpu_ns();
	proc__list(pid, &ids);
	vec__for_each(id, &ids) {
		if (proc__status(*id, &status))
			*entry_of(con, pid, status.own_id) = *id;
	}
	vec__free(&ids);
	spent = thread_cpu_ns() - spent;
	*entry_of(con, pid, 0) = now_ns() + MIN(spent * LISTING_SHARE, LONGEST_PAUSE_NS);
	return *entry_of(con, pid, own_id);
}

struct thread lock_contention__owner(struct lock_contention *con, const struct fact_record *fact)
{
	const struct own_id key = { fact->flags & FACT_HAS_OWN_ID ? fact->waiter_pid : 0,
				    fact->other.tid };
	struct thread *owner = map__find(&con->owners, &key, sizeof(key));
	struct task_stat stat;

	if (owner)
		return *owner;
	owner = map__add(&con->owners, &key, sizeof(key), sizeof(*owner));
	if (fact->flags & FACT_HAS_OWN_ID)
		owner->id = key.pid ? our_id(con, key.pid, key.id) : 0;
	else
		owner->id = key.id;
	if (owner->id) {
		owner->pid = proc__process_of(owner->id);
		owner->comm = proc__stat(owner->id, &stat) ? intern(stat.comm) : NULL;
		if (con->ops->name_thread)
			owner->comm =
				con->ops->name_thread(con, owner->pid, owner->id) ?: owner->comm;
	}
	return *owner;
}
