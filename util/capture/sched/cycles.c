// SPDX-License-Identifier: GPL-2.0
/* Names the records of what threads did, and settles the kind of each sleep. */
#include "base/intern.h"
#include "base/text.h"
#include "capture/sched/calls.h"
#include "capture/sched/doing.h"
#include "capture/sched/threads.h"
#include "runtime/hints.h"
#include "event/goroutines.h"
#include "runtime/runtime.h"

#define MAX_CLIENTS 16384

struct backend_client {
	struct task_entry backend;
	const char *address;
};

/* What a kernel stack tells that the system call does not. The first that matches counts. */
static const struct {
	enum cause_kind kind;
	const char *const *functions;
} telling_functions[] = {
	{ CAUSE_MEMORY, NAMES("try_to_free_pages", "try_to_free_mem_cgroup_pages",
			      "mem_cgroup_handle_over_high", "reclaim_throttle", "node_reclaim",
			      "try_to_compact_pages", "alloc_pages_direct_compact") },
	{ CAUSE_PAGE_FAULT,
	  NAMES("handle_mm_fault", "do_user_addr_fault", "exc_page_fault", "do_page_fault") },
	{ CAUSE_PIPE, NAMES("fifo_open", "wait_for_partner") },
	{ CAUSE_OTHER, NAMES("synchronize_rcu*", "wait_rcu_gp", "synchronize_srcu*") },
};

/* Its kind is the enum cause_kind that it tells, or CAUSE_UNKNOWN. */
struct named_stack threads__name_kernel_stack(struct lock_contention *con, const u64 *words,
					      size_t nr)
{
	struct threads_source *ts = container_of(con, struct threads_source, con);
	const struct stack *whole = kernel_symbols__stack(
		ts->symbols, words, trace_opts__depth(ts->opts) > 1 ? nr : MIN(nr, 1));
	struct named_stack named = { .stack = stack__top(whole, trace_opts__depth(ts->opts)) };

	for (size_t k = 0; !named.kind && k < ARRAY_SIZE(telling_functions); k++) {
		for (size_t i = 0; !named.kind && i < stack__depth(whole); i++) {
			if (function_is_listed(function_of(whole->frames[i].name),
					       telling_functions[k].functions))
				named.kind = telling_functions[k].kind;
		}
	}
	return named;
}

static enum cause_kind kind_of_activity(const struct cycle_record *record,
					const struct named_stack *user)
{
	switch (doing__activity(record->activity, record->call, user->hints)) {
	case ACTIVITY_DISK:
		return CAUSE_DISK;
	case ACTIVITY_FAULT:
		return CAUSE_PAGE_FAULT;
	case ACTIVITY_STOPPED:
		return CAUSE_STOPPED;
	case ACTIVITY_SOCKET:
		return CAUSE_NETWORK;
	case ACTIVITY_PIPE:
		return CAUSE_PIPE;
	case ACTIVITY_TERMINAL:
		return CAUSE_TERMINAL;
	case ACTIVITY_TIMER:
		return CAUSE_SLEEP;
	case ACTIVITY_EVENT:
		return CAUSE_CONDITION;
	case ACTIVITY_FUTEX:
		/* A wait for a lock has a record of its own, which the analysis goes by. */
		return primitive__cause(user->kind);
	case ACTIVITY_POLL:
		if (record->flags & CYCLE_TIMED_OUT)
			return CAUSE_SLEEP;
		if (record->flags & CYCLE_WAS_CALLED)
			return CAUSE_CONDITION;
		/* Only a packet wakes it from an interrupt, but for the rare device. */
		return record->flags & CYCLE_IS_OPEN ? CAUSE_OTHER : CAUSE_NETWORK;
	default:
		return CAUSE_OTHER;
	}
}

/* "write" for glibc's "__GI___libc_write". */
static const char *call_of(const struct named_stack *user, int number)
{
	const char *name = user->call;

	for (const char *before = NULL; name && name != before;) {
		before = name;
		name += strspn(name, "_");
		name += starts_with(name, "GI_") ? strlen("GI_") : 0;
		name += starts_with(name, "libc_") ? strlen("libc_") : 0;
	}
	if (name && strcmp(name, "syscall") != 0)
		return name == user->call ? name : intern(name);
	return call__name(number);
}

static const char *client_of(struct threads_source *ts, const struct stack *stack, u32 pid)
{
	struct backend_client *client;

	task_cache__limit(&ts->clients, MAX_CLIENTS);
	client = map__get(&ts->clients.map, &pid, sizeof(pid), sizeof(*client));
	client->backend = (struct task_entry){ .id = pid };
	client->address = client->address ?: families__client(stack, pid);
	return client->address;
}

static struct evidence evidence_of(const struct named_stack *user)
{
	return (struct evidence){ ACTIVITY_RUNNING,	.call = -1,
				  .stack = user->stack, .primitive = user->kind,
				  .hints = user->hints, .own_frame = user->own_frame };
}

static struct doing doing_in_sleep(const struct cycle_record *record,
				   const struct named_stack *user)
{
	struct evidence evidence = evidence_of(user);
	bool polls_many = record->flags & CYCLE_POLLS_MANY;

	/* A poll gets the activity of the file that ended it. */
	evidence.activity = doing__activity(polls_many ? ACTIVITY_POLL : record->activity,
					    record->call, user->hints);
	evidence.call = record->call;
	evidence.polls_one_file = !polls_many;
	evidence.slept_ns = record->woken - record->left;
	evidence.has_ended = !(record->flags & CYCLE_IS_OPEN);
	evidence.runs_no_program = record->flags & CYCLE_IS_OF_KERNEL;
	return doing__of(&evidence);
}

static void name_sleep(struct threads_source *ts, const struct cycle_record *record,
		       const struct named_stack *user, struct cycle *cycle)
{
	struct named_stack kernel = lock_contention__stack(&ts->con, record->kernel_stack);
	enum cause_kind kind = kind_of_activity(record, user);
	enum awaited awaited = record->activity >= FIRST_IDLE_ACTIVITY ?
				       families__awaited(user->stack) :
				       AWAITS_UNKNOWN;
	bool names_mapping = record->flags & CYCLE_NAMES_MAPPING;

	if (kernel.kind && kind != CAUSE_STOPPED)
		kind = kernel.kind;
	if ((kind == CAUSE_PAGE_FAULT) == names_mapping && kind != CAUSE_MEMORY)
		cycle->object = lock_contention__object(&ts->con, record->object, record->task.pid);
	if (awaited == AWAITS_CLIENT) {
		kind = CAUSE_CLIENT;
		cycle->object = client_of(ts, user->stack, record->task.pid) ?: cycle->object;
	} else if (awaited == AWAITS_DISK && (record->flags & CYCLE_POLLS_MANY)) {
		kind = CAUSE_DISK;
	} else if (awaited == AWAITS_TIMER) {
		kind = CAUSE_SLEEP;
	}
	if (cause_info[kind].peer)
		cycle->waker = task_name__thread(&record->waker);
	cycle->stamp.kind = kind;
	cycle->doing = doing_in_sleep(record, user);
	/* With goroutines, a thread's sleep on a futex is their scheduler's. */
	cycle->doing.is_understood |= record->activity == ACTIVITY_FUTEX && !user->stack &&
				      window__has_goroutines(ts->con.window, record->task.pid);
	cycle->place.kernel_stack = kernel.stack;
	threads__name_call(ts, record, user, cycle);
	/* A poll on behalf of a read would only mislead. */
	if (kind != CAUSE_DISK || !(record->flags & CYCLE_POLLS_MANY))
		cycle->place.call = call_of(user, record->call);
}

/*
 * The part that a look has met stands for the whole gap since the look before. A weight is a whole
 * number, so what is left over goes to the next.
 */
static void weigh(struct threads_source *ts, const struct cycle_record *record, struct cycle *cycle)
{
	bool is_queued = record->woken == record->arrived;
	u64 ns = (is_queued ? record->end : record->woken) - record->arrived;
	u32 weight;

	if (!ns || ns >= record->gap)
		return;
	ts->fraction += (double)(record->gap - ns) / ns;
	weight = ts->fraction;
	ts->fraction -= weight;
	if (is_queued)
		cycle->runnable_weight = weight;
	else
		cycle->weight = weight;
}

struct cycle threads__name_cycle(struct threads_source *ts, const struct cycle_record *record)
{
	const struct met_sleep *sleep = threads__sleep_of(ts, record);
	struct named_stack user = lock_contention__stack(&ts->con, record->user_stack);
	struct cycle cycle = {
		.stamp.time = record->end,
		.since = record->since,
		.arrived = record->arrived,
		.left = record->left,
		.woken = record->woken,
		.throttled = record->throttled,
		.cgroup = lock_contention__object(&ts->con, record->cgroup, 0),
		.comm = intern_n(record->task.comm, COMM_LEN),
		.rival = task_name__thread(&record->rival),
	};

	if (!user.stack && sleep)
		user = sleep->stack;
	weigh(ts, record, &cycle);
	cycle.place.stack = user.stack;
	cycle.takes_read_lock = primitive_kinds[user.kind] == KIND_PTHREAD_RWLOCK_READ;
	if (record->woken > record->left)
		name_sleep(ts, record, &user, &cycle);
	if (sleep && !cycle.object && cycle.stamp.kind != CAUSE_MEMORY)
		cycle.object = sleep->path;
	return cycle;
}

static struct named_stack kernel_stack_of(struct threads_source *ts,
					  const struct sample_record *record)
{
	const struct named_stack *known;
	struct named_stack named;
	u64 ip = record->kernel_ip;

	/* Stacks are kept for good, and watch would in time meet every instruction. */
	if (ip && ts->opts->resting_period)
		ip = kernel_symbols__first_sample(ts->symbols, ip);
	known = lock_contention__find_sample(&ts->con, record->kernel_stack, ip);
	if (!known || !known->stack)
		return (struct named_stack){};
	named = *known;
	named.stack = kernel_symbols__move_top(ts->symbols, named.stack, ip);
	return named;
}

void threads__add_sample(struct threads_source *ts, const struct sample_record *record,
			 const struct named_stack *stack)
{
	const struct named_stack user = *stack;
	const struct named_stack kernel = kernel_stack_of(ts, record);
	const struct cpu_sample sample = {
		.stamp = { record->time,
			   kernel.kind == CAUSE_MEMORY ? CAUSE_MEMORY : CAUSE_RUNNING },
		.place = { user.stack, kernel.stack, call_of(&user, -1) },
		.weight = record->weight,
		.takes_read_lock = primitive_kinds[user.kind] == KIND_PTHREAD_RWLOCK_READ,
	};

	if (user.stack || kernel.stack)
		window__add_sample(ts->con.window, record->task.tid, &sample);
	threads__see_runner(ts, record, &user);
	if (user.hints & HINT_WORKER)
		loops__meet_worker(&ts->loops, task_name__thread(&record->task), record->is_target);
	if (record->is_of_look)
		return;
	if (user.stack && window__has_goroutines(ts->con.window, record->task.pid))
		window__add_sample(ts->con.window, record->goroutine, &sample);
	if (ts->counts_time && record->is_target) {
		const struct evidence evidence = evidence_of(&user);
		struct time_group part = { .who = thread__party(task_name__thread(&record->task)),
					   .doing = doing__of(&evidence),
					   .ns = record->weight };

		part.who.place = sample.place;
		window__add_time(ts->con.window, &part);
	}
}

void threads__add_time(struct threads_source *ts, const struct cycle_record *record,
		       const struct cycle *cycle)
{
	struct thread thread = task_name__thread(&record->task);
	/* The kernel keeps only the first 15 characters. */
	const char *name = vm__thread_name(vms__of_pid(&ts->unwinder->vms, thread.pid), thread.id);

	if (thread.id == ts->gated_pid && cycle->woken > cycle->left) {
		ts->gated_pid = 0;
		if (record->waker.pid == ts->con.window->own_pid)
			return;
	}
	thread.comm = name ? name : thread.comm;
	if (cycle->woken > cycle->left)
		window__add_sleep(
			ts->con.window,
			&(struct target_sleep){ thread, *cycle, record->flags & CYCLE_IS_OPEN });
}

void threads__take_record(struct lock_contention *con, const struct stream_record *record)
{
	struct threads_source *ts = container_of(con, struct threads_source, con);
	struct met_sleep *sleep;
	struct cycle cycle;

	if (record->kind == STREAM_SAMPLE) {
		const struct named_stack user =
			lock_contention__stack(con, record->sample.user_stack);

		threads__add_sample(ts, &record->sample, &user);
		return;
	}
	cycle = threads__name_cycle(ts, &record->cycle);
	if (record->cycle.flags & CYCLE_ENDS_THREAD)
		pools__forget(&ts->unwinder->pools, task_name__thread(&record->cycle.task));
	sleep = threads__sleep_of(ts, &record->cycle);
	/* The run before a sleep may be a record of its own, which has left at the same time. */
	if (sleep && record->cycle.end > record->cycle.left)
		map__remove(&ts->sleeps.map, sleep);
	ts->nr_exact_cycles += !!record->cycle.user_stack;
	threads__end_sleep(ts, &record->cycle);
	threads__note_poll(ts, &record->cycle);
	window__add_cycle(con->window, record->cycle.task.tid, &cycle);
	if (ts->counts_time && (record->cycle.flags & CYCLE_IS_OF_TARGET))
		threads__add_time(ts, &record->cycle, &cycle);
}
