// SPDX-License-Identifier: GPL-2.0
/*
 * Who waits for whom, among threads that go on running while they are read.
 *
 * A look lists all threads, and then asks each source's finder about those of the target, and about
 * whoever holds them up. A thread's stack and lock are read later than its registers, so they may
 * be of another moment. But a thread that is off its CPU, with the same count of switches as at the
 * look before, has not run in between. Such a thread is steady, and all that was read of it fits.
 */
#include "capture/snapshot/inspector.h"
#include "base/units.h"
#include "event/snapshot_wait.h"
#include "target/cgroup.h"

#include <unistd.h>

#define MAX_OWN_IDS 262144
#define MAX_ROUNDS 16

void inspector__init(struct inspector *in, const struct trace_opts *opts,
		     const struct evlist *evlist, struct source_context *context)
{
	*in = (struct inspector){ .opts = opts,
				  .evlist = evlist,
				  .context = context,
				  .unwinder = unwinder__of(context, opts),
				  .own_pid = getpid() };
}

/* A trace's looks have the quick finders. If it has had them from its start, its snapshot has not.
 */
static bool uses(const struct inspector *in, const struct lock_finder *finder)
{
	if (in->window)
		return finder->take_wake_up;
	return !in->is_for_trace || !finder->take_wake_up || !in->opts->resting_period;
}

/* Only the looks of a trace follow its calls. */
static u32 sources_of(const struct inspector *in)
{
	return in->opts->sources | (in->window ? in->opts->called_sources : 0);
}

#define for_each_finder(family, in)             \
	for_each_family(family, sources_of(in)) \
		if (uses(in, family->finder))

struct thread_details *inspector__details(const struct inspector *in,
					  const struct thread_snapshot *thread)
{
	return &in->all_details.at[thread - in->snapshot.threads.at];
}

void inspector__learn_id(struct inspector *in, const struct task_record *record)
{
	const u32 key[] = { record->name.pid, record->own_id };

	if (record->own_id != record->name.tid)
		*(u32 *)map__get(&in->own_ids, key, sizeof(key), sizeof(u32)) = record->name.tid;
}

u32 inspector__our_id(struct inspector *in, const struct thread_snapshot *asker, u32 own_id)
{
	const u32 key[] = { asker->party.pid, own_id }, *id;

	if (inspector__details(in, asker)->record.own_id == asker->party.tid)
		return own_id;
	id = map__find(&in->own_ids, key, sizeof(key));
	return id ? *id : 0;
}

static bool is_asleep(const struct task_record *record)
{
	return record->state != 'R' && !(record->flags & TASK_IS_ON_CPU);
}

struct last_look {
	struct snapshot snapshot;
	details_vec all_details;
};

/* Takes over what was read of a thread that has not run since. */
static void recall(struct inspector *in, struct thread_snapshot *thread,
		   const struct last_look *last)
{
	const struct thread_snapshot *before = snapshot__thread(&last->snapshot, thread->party.tid);
	struct thread_details *details = inspector__details(in, thread);
	const struct task_record *record = &details->record;
	const struct thread_details *seen;

	details->since = record->since ?: in->snapshot.time;
	if (!before || !before->is_wanted)
		return;
	seen = &last->all_details.at[before - last->snapshot.threads.at];
	thread->is_steady = is_asleep(record) && is_asleep(&seen->record) &&
			    before->switches == thread->switches;
	if (thread->is_steady) {
		details->since = seen->since;
		details->kernel_stack = seen->kernel_stack;
		details->stack = seen->stack;
	}
}

static void settle_wait(struct inspector *in, struct thread_snapshot *thread,
			const struct snapshot *last)
{
	const struct thread_snapshot *before = snapshot__thread(last, thread->party.tid);
	struct snapshot_wait *wait = &thread->wait;
	bool goes_on = before && snapshot_wait__has_same_lock(wait, &before->wait);

	/* A finder that tells when a wait began also tells it from a later one for that lock. */
	if (wait->flags & WAIT_SPANS_SLEEPS)
		thread->is_steady = goes_on && wait->since <= last->time;
	if (!wait->since)
		wait->since = goes_on && thread->is_steady ? before->wait.since :
							     inspector__details(in, thread)->since;
}

static void read_stacks(struct inspector *in, struct thread_snapshot *thread)
{
	const struct row_key *key = &thread->wait.key;
	bool is_in_kernel = key->type && key->source == SOURCE_KERNEL;
	struct place *place = &thread->party.place;
	const struct thread_details *details = NULL;

	if (!thread__is_blocked(thread) && !in->wants_all_stacks && !thread->wait.holder)
		return;
	if (!is_in_kernel || (in->opts->capture & CAPTURE_USER_STACK))
		details = inspector__unwind(in, thread);
	if (details && !place->stack)
		place->stack = key->type && details->stack.named.stack ?
				       details->stack.named.stack :
				       details->stack.whole;
	if ((is_in_kernel || in->wants_all_stacks) && !place->kernel_stack)
		place->kernel_stack = inspector__kernel_stack(in, thread);
}

static void ask_finders(struct inspector *in, struct thread_snapshot *thread)
{
	for_each_finder(family, in)
	{
		if (thread->wait.key.type || !family->finder->explain)
			continue;
		family->finder->explain(in, in->finder_data[family->source], thread);
		inspector__details(in, thread)->finder = family->finder;
	}
}

static void name_thread(struct inspector *in, struct party *party)
{
	party->comm = vm__thread_name(vms__of_pid(&in->unwinder->vms, party->pid), party->tid) ?:
			      party->comm;
}

static void explain(struct inspector *in, struct thread_snapshot *thread,
		    const struct last_look *last)
{
	recall(in, thread, last);
	if (is_goroutine(thread->party.tid) ||
	    vm_waits__recall(in, thread, snapshot__thread(&last->snapshot, thread->party.tid))) {
		settle_wait(in, thread, &last->snapshot);
		return;
	}
	ask_finders(in, thread);
	if (!thread->wait.key.type && thread->state == 'D' && !in->is_for_trace) {
		thread->wait.key.type = lock_kind__type(KIND_KERNEL_UNKNOWN);
		thread->wait.flags = WAIT_IS_UNEXPLAINED;
		if (inspector__details(in, thread)->record.flags & TASK_AWAITS_IO)
			thread->wait.cause = CAUSE_DISK;
	}
	settle_wait(in, thread, &last->snapshot);
	read_stacks(in, thread);
	name_thread(in, &thread->party);
}

/* The thread at @index, its holder, that one's holder, and so on. */
static void explain_chain(struct inspector *in, size_t index, const struct last_look *last)
{
	struct thread_snapshot *thread = &in->snapshot.threads.at[index];

	while (thread && !thread->is_wanted) {
		u32 holder;

		thread->is_wanted = true;
		explain(in, thread, last);
		holder = thread->wait.holder;
		if (holder)
			thread_list__add(in, holder);
		thread = snapshot__thread(&in->snapshot, holder);
	}
}

void inspector__explain_chain(struct inspector *in, struct thread_snapshot *thread)
{
	explain_chain(in, thread - in->snapshot.threads.at, in->last);
}

static void explain_holders(struct inspector *in)
{
	for (size_t i = 0; i < in->snapshot.threads.nr; i++) {
		struct thread_snapshot *holder =
			snapshot__thread(&in->snapshot, in->snapshot.threads.at[i].wait.holder);

		if (holder)
			inspector__explain_chain(in, holder);
	}
}

/* These holders are told by other threads than their waiters, and each may lead to more. */
static void extend_chains(struct inspector *in)
{
	for (int round = 0; round < MAX_ROUNDS; round++) {
		size_t nr_examined = map__size(&in->examined_locks);

		if (!in->is_for_trace)
			inspector__find_sharers(in);
		if (!in->is_for_trace && !round)
			inspector__find_clients(in);
		if (in->opts->capture & CAPTURE_CAUSES)
			inspector__infer_holders(in, &in->last->snapshot);
		explain_holders(in);
		if ((in->is_for_trace || !in->skel || !inspector__follow_calls(in)) &&
		    nr_examined == map__size(&in->examined_locks))
			break;
	}
	if (!in->is_for_trace)
		inspector__find_endless(in);
}

bool inspector__is_untraced_server(const struct inspector *in, const struct task_record *thread)
{
	for_each_finder(family, in)
	{
		if (family->finder->is_untraced && family->finder->is_untraced(in, thread))
			return true;
	}
	return false;
}

bool inspector__has_no_request(const struct inspector *in, const struct task_record *thread)
{
	for_each_finder(family, in)
	{
		if (family->finder->has_no_request &&
		    family->finder->has_no_request(in->finder_data[family->source], thread))
			return true;
	}
	return false;
}

void inspector__open(struct inspector *in)
{
	if (in->is_open)
		return;
	in->is_open = true;
	if (!in->window)
		thread_list__open(in);
	for_each_finder(family, in)
	{
		if (family->finder->open)
			in->finder_data[family->source] = family->finder->open(in);
	}
}

void inspector__begin(struct inspector *in, u64 time)
{
	inspector__open(in);
	snapshot__release(&in->snapshot);
	in->snapshot = (struct snapshot){ .time = time };
	in->all_details.nr = in->met.nr = 0;
	if (!in->window || map__size(&in->own_ids) > MAX_OWN_IDS)
		map__clear(&in->own_ids);
	map__clear(&in->exit_futexes);
	map__clear(&in->spaces);
	map__clear(&in->owners);
	map__clear(&in->examined_locks);
	in->nr_asked = 0;
}

void inspector__survey(struct inspector *in)
{
	for_each_finder(family, in)
	{
		if (family->finder->survey)
			family->finder->survey(in, in->finder_data[family->source]);
	}
}

static void review(struct inspector *in)
{
	for_each_finder(family, in)
	{
		if (family->finder->review)
			family->finder->review(in);
	}
}

void inspector__explain_added(struct inspector *in)
{
	vec__for_each(thread, &in->snapshot.threads) {
		ask_finders(in, thread);
		if (!thread->wait.key.type)
			continue;
		thread->party.place.stack =
			thread->party.place.stack ?:
						    inspector__details(in, thread)->stack.named.stack;
		name_thread(in, &thread->party);
	}
	review(in);
}

void inspector__look(struct inspector *in)
{
	struct last_look last = { in->snapshot, in->all_details };
	struct processes *processes = &in->unwinder->processes;
	u64 patience_ns = processes->patience_ns;

	in->snapshot = (struct snapshot){};
	in->all_details = (details_vec){};
	inspector__open(in);
	inspector__begin(in, now_ns());
	/* Unlike a copied stack, a snapshot loses nothing for good by giving up on a process. */
	processes->patience_ns = 0;
	in->last = &last;
	if (!in->is_for_trace)
		ends__forget(&in->unwinder->ends);
	thread_list__take(in);
	inspector__survey(in);
	for (size_t i = 0; i < in->snapshot.threads.nr; i++) {
		if (in->snapshot.threads.at[i].is_target)
			explain_chain(in, i, &last);
	}
	review(in);
	extend_chains(in);
	in->last = NULL;
	processes->patience_ns = patience_ns;
	snapshot__release(&last.snapshot);
	vec__free(&last.all_details);
}

struct wait inspector__wait(const struct inspector *in, const struct thread_snapshot *thread,
			    u64 begin, u64 end)
{
	const struct place *place = &thread->party.place;
	struct wait wait = snapshot_wait__interval(thread, begin, end);
	bool is_kernel = wait.key.source == SOURCE_KERNEL;
	u32 capture = in->opts->capture;

	wait.key = thread->wait.key;
	wait.key.stack = stack__top(is_kernel ? place->kernel_stack : place->stack,
				    trace_opts__depth(in->opts));
	if (is_kernel && (capture & CAPTURE_USER_STACK))
		wait.key.user_stack = place->stack;
	if (capture & CAPTURE_THREAD) {
		wait.key.pid = thread->party.pid;
		wait.key.tid = thread->party.tid;
	}
	if (capture & CAPTURE_CGROUP)
		wait.key.cgroup = cgroup__of_task(thread->party.tid);
	if (capture & (CAPTURE_QUERY | CAPTURE_CAUSES))
		wait.key.query = thread->party.backend.query;
	return wait;
}

void inspector__verify(struct inspector *in)
{
	vec__for_each(thread, &in->snapshot.threads) {
		const struct thread_details *details = inspector__details(in, thread);

		if (is_client(thread->party.tid))
			continue;
		if (thread->is_target && !is_goroutine(thread->party.tid))
			inspector__find_doing(in, thread);
		if (thread__is_blocked(thread))
			thread->doing.is_understood = false;
		/* A goroutine is read twice in any case. */
		if (!thread->is_wanted || thread->is_steady || is_goroutine(thread->party.tid) ||
		    (!thread->wait.key.type && !thread->party.place.stack &&
		     !thread->party.place.kernel_stack))
			continue;
		if (is_asleep(&details->record) && !thread_list__has_run_since(details))
			continue;
		thread->wait = (struct snapshot_wait){};
		thread->party.place = (struct place){};
		thread->doing =
			(struct doing){ .activity = ACTIVITY_RUNNING, .is_understood = true };
		thread->state = 'R';
	}
}

u64 inspector__watch_ns(const struct inspector *in)
{
	u64 longest = 0;

	for_each_family(family, in->opts->sources)
		longest = MAX(longest, family->finder->watch_ns);
	return longest;
}

void inspector__release(struct inspector *in)
{
	for_each_family(family, ALL_SOURCES) {
		if (family->finder->close && in->finder_data[family->source])
			family->finder->close(in->finder_data[family->source]);
	}
	thread_list__close(in);
	snapshot__release(&in->snapshot);
	vec__free(&in->all_details);
	vec__free(&in->met);
	map__clear(&in->own_ids);
	map__clear(&in->exit_futexes);
	map__clear(&in->spaces);
	map__clear(&in->owners);
	map__clear(&in->spans);
	map__clear(&in->examined_locks);
	map__clear(&in->called);
	loops__release(&in->loops);
}
