// SPDX-License-Identifier: GPL-2.0
/* Turns the kernel's keys and data into rows. */
#include "base/intern.h"
#include "base/proc.h"
#include "capture/bpf/lock_contention.h"
#include "target/cgroup.h"

#include <bpf/bpf.h>

struct thread task_name__thread(const struct task_name *name)
{
	if (!name->tid)
		return (struct thread){};
	return (struct thread){ intern_n(name->comm, COMM_LEN), name->pid, name->tid };
}

const char *lock_contention__comm(struct lock_contention *con, const struct task_name *task)
{
	const char *name =
		con->ops->name_thread ? con->ops->name_thread(con, task->pid, task->tid) : NULL;

	if (is_goroutine(task->tid) && con->ops->name_goroutine)
		return con->ops->name_goroutine(con, task);
	return name ?: intern_n(task->comm, COMM_LEN);
}

bool lock_contention__describe(struct lock_contention *con, const struct contention_key *key,
			       const struct task_name *task, struct row *row)
{
	struct named_stack stack = lock_contention__stack(con, key->stack);

	*row = (struct row){
		.key = { .source = con->ops->source,
			 .stack = stack.stack,
			 .user_stack = lock_contention__stack(con, key->user_stack).stack,
			 .object = lock_contention__object(con, key->object, task->pid),
			 .addr = key->lock,
			 .pid = key->pid,
			 .tid = key->tid },
		.comm = con->cfg->by_thread ? lock_contention__comm(con, task) : NULL,
	};
	if (con->capture & CAPTURE_CGROUP)
		row->key.cgroup = cgroup__path(key->cgroup);
	return con->ops->describe(con, key, &stack, row);
}

static struct longest longest_of(struct lock_contention *con, const struct contention_data *data,
				 const struct row_key *key)
{
	struct longest longest = {
		.comm = lock_contention__comm(con, &data->task),
		.pid = data->task.pid,
		.tid = visible_id(data->task.tid),
		.addr = key->addr ?: data->lock,
		.lock = key->lock,
	};

	if (!longest.lock && con->ops->name_lock)
		longest.lock = con->ops->name_lock(con, data->lock);
	return longest;
}

bool lock_contention__admit(struct lock_contention *con, const struct contention_key *key,
			    const struct contention_data *data, struct row *row)
{
	bool is_wait = key->measure == MEASURE_WAIT;
	const struct named_stack *stack;

	if (!data->count || !lock_contention__describe(con, key, &data->task, row))
		return false;
	if (!row->key.type) {
		con->lost.count[LOSS_NO_KIND] += is_wait ? data->count : 0;
		return false;
	}
	stack = lock_contention__find_stack(con, key->stack);
	if (key->is_short_spin)
		con->lost.count[LOSS_SHORT_SPIN] += data->count;
	else if (key->stack == STACK_WAS_SHED)
		con->lost.count[LOSS_SHED] += data->count;
	else if ((con->capture & CAPTURE_CALLER) && is_wait && !(stack && stack->has_caller))
		con->lost.count[stack ? LOSS_NO_CALLER : LOSS_NO_STACK] += data->count;
	row->comm_time = data->time;
	if ((con->capture & CAPTURE_HOLDS) && row__longest(row, key->measure))
		*row__longest(row, key->measure) = longest_of(con, data, &row->key);
	return true;
}

void lock_contention__add_entry(struct lock_contention *con, const struct contention_key *key,
				const struct contention_data *data, struct profile *into)
{
	struct timing *timing;
	struct row part;

	if (!lock_contention__admit(con, key, data, &part)) {
		lock_contention__hide(
			con, &(struct hidden_wait){ .record.timed.key = *key, .data = *data });
		return;
	}
	/* Where holders are asked for, only the waits that were not streamed come here. */
	if (con->cfg->by_holder && key->measure == MEASURE_WAIT) {
		con->lost.count[LOSS_SUMMED] += key->is_short_spin ? 0 : data->count;
		if (con->cfg->by_cause) {
			con->spun_ns += key->is_short_spin ? data->total : 0;
			window__add_sum(con->window,
					&(struct wait_sum){ data->time, part.key, data->count,
							    data->total, data->min, data->max,
							    key->outcome, key->is_short_spin,
							    part.comm, part.backend });
			return;
		}
		part.key.blame = BLAME_UNKNOWN;
	}
	timing = row__timing(&part, key->measure);
	timing__add_bucket(timing, data->count, data->total, data->min, data->max);
	timing->failed = key->outcome == OUTCOME_FAILED ? data->count : 0;
	timing->unfinished = key->outcome == OUTCOME_UNFINISHED ? data->count : 0;
	into->nr_waits += part.wait.count;
	row__merge(profile__row(into, &part.key), &part);
	row__release(&part);
}

void lock_contention__add_open_holds(struct lock_contention *con, struct profile *into)
{
	int fd = lock_contention__map_fd(con, "holds");
	struct hold_key key, *previous = NULL;
	struct open_hold hold;

	for (; fd >= 0 && !bpf_map_get_next_key(fd, previous, &key); previous = &key) {
		struct contention_data data;
		u64 ns;

		if (bpf_map_lookup_elem(fd, &key, &hold) || hold.unsure || !hold.begin ||
		    hold.begin > con->stop_time)
			continue;
		/* A thread that is gone holds nothing any more, and we cannot tell since when. */
		if (proc__is_gone(hold.timed.task.tid)) {
			into->lost.count[LOSS_HOLD]++;
			continue;
		}
		ns = con->stop_time - hold.begin;
		data = (struct contention_data){
			1, ns, ns, ns, hold.begin, hold.timed.lock, hold.timed.task
		};
		hold.timed.key.outcome = OUTCOME_UNFINISHED;
		lock_contention__add_entry(con, &hold.timed.key, &data, into);
	}
}
