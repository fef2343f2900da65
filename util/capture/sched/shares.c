// SPDX-License-Identifier: GPL-2.0
/* Keeps the census of capture/pools.h up to date from a trace's looks and samples. */
#include "capture/sched/threads.h"
#include "event/goroutines.h"

static struct thread named(struct threads_source *ts, const struct task_name *task)
{
	struct thread thread = task_name__thread(task);

	thread.comm = vm__thread_name(vms__of_pid(&ts->unwinder->vms, thread.pid), thread.id) ?:
			      thread.comm;
	return thread;
}

/* The threads of a Go program are no holders: its own source sees to its goroutines. */
static bool has_threads_that_share(struct threads_source *ts, u32 pid)
{
	return vms__of_pid(&ts->unwinder->vms, pid);
}

void threads__see_sleeper(struct threads_source *ts, const struct task_name *task, u64 time,
			  const struct named_stack *stack)
{
	if (has_threads_that_share(ts, task->pid))
		pools__see(&ts->unwinder->pools,
			   &(struct sighting){ named(ts, task), time, stack->stack, stack->pool,
					       false });
}

void threads__see_runner(struct threads_source *ts, const struct sample_record *sample,
			 const struct named_stack *stack)
{
	struct sighting sighting = { { NULL, sample->task.pid, sample->goroutine },
				     sample->time,
				     stack->stack,
				     stack->pool,
				     true };

	if (!map__size(&ts->unwinder->pools.pools) || !stack->stack)
		return;
	if (has_threads_that_share(ts, sample->task.pid))
		sighting.thread = named(ts, &sample->task);
	else if (!window__has_goroutines(ts->con.window, sample->task.pid) || sample->is_of_look)
		return;
	pools__see(&ts->unwinder->pools, &sighting);
}

void threads__see_waker(struct threads_source *ts, u64 pool, const struct cycle_record *cycle,
			const struct named_stack *stack)
{
	pools__wake(&ts->unwinder->pools, pool,
		    &(struct sighting){ named(ts, &cycle->waker), cycle->woken, stack->stack,
					stack->pool, true });
}
