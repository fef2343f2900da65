// SPDX-License-Identifier: GPL-2.0
/*
 * The waits that were open already when a trace began, which no source's probes have seen.
 *
 * A snapshot finds them, once the trace has run for long enough that they matter. Each is timed
 * from the trace's start until its thread runs again, which a probe tells. It is there only for as
 * long as such a wait is.
 *
 * older_queues.h tells their holders, unless the lock's own source does.
 *
 * Limits:
 * - A wait that ends before the first snapshot is missed.
 * - The ends of the first 131,072 are seen. The rest are timed to the end of the trace as
 *   unfinished, and a note counts them.
 * - A wait's age is that of its present sleep, by the scheduler's clock: earlier sleeps of the same
 *   wait leave no record.
 * - An idle wait that is older than the trace counts in hidden_ns only if it lasts to the end, and
 *   not with -I. Idle threads get no probe.
 */
#include "analysis/blame.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/snapshot/inspector.h"
#include "capture/snapshot/older_queues.h"

#include <bpf/libbpf.h>

#include "blocked.skel.h"

#include <bpf/bpf.h>
#include <unistd.h>

#define FIRST_LOOK_NS (20 * NSEC_PER_MSEC)
#define BETWEEN_LOOKS_NS (200 * NSEC_PER_MSEC)

struct preexisting {
	struct thread_snapshot thread;
	struct thread holder;
	struct older_queue *queue; /* NULL if the lock's own source follows it */
	u64 lock;
	struct wake_record wake;
	u32 kernel_id;
};

struct preexisting_source {
	struct source source;
	struct inspector inspector;
	struct window *window;
	u64 start, stop, nr_resumed;
	struct map waits; /* of struct preexisting, by their threads' ids */
	struct older_queues queues;
	struct profile ended;
	bool is_listening;
	bool has_idlers;  /* that are older than the trace */
	bool awaits_look; /* to tell whether a wait that spans sleeps has ended */
};

static struct preexisting_source *preexisting_of(struct source *src)
{
	return container_of(src, struct preexisting_source, source);
}

/* Only a database server is there before the command that is the target. */
static bool has_past(const struct trace_opts *opts, const struct evlist *evlist)
{
	return !evlist->cpus.nr &&
	       (evlist->pids.nr != 1 || evlist->pids.at[0] != (u64)evlist->workload.pid ||
		(opts->sources & DATABASE_SOURCES));
}

static int preexisting__prepare(const struct trace_opts *opts, const struct evlist *evlist,
				struct source_context *context, struct source **out)
{
	struct preexisting_source *s;

	if (!has_past(opts, evlist))
		return 0;
	s = xzalloc(1, sizeof(*s));
	*out = &s->source;
	inspector__init(&s->inspector, opts, evlist, context);
	s->inspector.is_for_trace = true;
	s->ended = trace_opts__empty_profile(opts);
	return 0;
}

/* The command is then a load on the server, and should not have to share the CPUs with this. */
static int preexisting__attach(struct source *src, const struct evlist *evlist,
			       struct source_context *context __maybe_unused)
{
	struct inspector *in = &preexisting_of(src)->inspector;

	if (evlist->workload.pid && (in->opts->sources & DATABASE_SOURCES))
		inspector__open(in);
	return 0;
}

static void preexisting__start(struct source *src, struct window *window)
{
	preexisting_of(src)->window = window;
	preexisting_of(src)->start = now_ns();
}

static bool is_older(const struct preexisting_source *s, const struct thread_snapshot *thread)
{
	const struct trace_opts *opts = s->inspector.opts;

	/* Only the looks can tell its holders, and they take it over. */
	if ((thread->wait.key.type == lock_kind__type(KIND_PTHREAD_POOL) ||
	     (thread->wait.flags & WAIT_NEEDS_LOOKS)) &&
	    opts->chain && !opts->keeps_rows)
		return false;
	return thread->is_wanted && thread->wait.key.type && thread->wait.since < s->start &&
	       (thread__is_blocked(thread) || s->inspector.opts->idle);
}

static bool is_hidden(const struct preexisting_source *s, const struct thread_snapshot *thread)
{
	return thread->is_target && (thread->wait.flags & WAIT_IS_IDLE) &&
	       thread->wait.since < s->start && !s->inspector.opts->idle;
}

static int wakes_fd(const struct preexisting_source *s)
{
	return bpf_map__fd(s->inspector.skel->maps.wakes);
}

/* Fails if the map is full. */
static int listen_for(const struct preexisting_source *s, u32 kernel_id)
{
	return bpf_map_update_elem(wakes_fd(s), &kernel_id, &(struct wake_record){}, BPF_ANY);
}

static bool attach(struct preexisting_source *s)
{
	struct probe_chain *chain = s->inspector.opts->chain;
	struct blocked_bpf *skel = s->inspector.skel;

	s->is_listening = true;
	if (chain)
		return !probe_chain__link(chain, skel->obj, (const void *)&skel->rodata->cfg);
	skel->links.on_wakeup = bpf_program__attach(skel->progs.on_wakeup);
	skel->links.on_switch = bpf_program__attach(skel->progs.on_switch);
	return skel->links.on_wakeup && skel->links.on_switch;
}

static void detach(struct preexisting_source *s)
{
	struct blocked_bpf *skel = s->inspector.skel;

	s->is_listening = false;
	probe_chain__leave(s->inspector.opts->chain, (const void *)&skel->rodata->cfg);
	bpf_link__destroy(skel->links.on_wakeup);
	bpf_link__destroy(skel->links.on_switch);
	skel->links.on_wakeup = skel->links.on_switch = NULL;
}

/* False if there is no such wait. */
static bool listen_for_all(struct preexisting_source *s)
{
	struct blocked_bpf *skel = s->inspector.skel;
	bool has_any = false;
	size_t nr_unheard = 0;

	vec__for_each(thread, &s->inspector.snapshot.threads) {
		if (skel && is_older(s, thread)) {
			nr_unheard += !!listen_for(
				s, inspector__details(&s->inspector, thread)->record.kernel_id);
			has_any = true;
		}
	}
	if (nr_unheard)
		profile__note(&s->ended,
			      internf("there was no room to watch %zu waits from before the trace; "
				      "they are timed to its end, but may have ended sooner",
				      nr_unheard));
	if (!has_any || attach(s))
		return has_any;
	detach(s);
	profile__note_gap(
		&s->ended,
		"the waits that began before the trace cannot be timed, and are left out");
	return false;
}

static struct thread holder_of(const struct preexisting_source *s,
			       const struct thread_snapshot *waiter)
{
	u32 id = waiter->wait.holder;
	const struct thread_snapshot *holder = snapshot__thread(&s->inspector.snapshot, id);

	return holder ? party__thread(&holder->party) : (struct thread){ .id = id };
}

static void adopt(struct preexisting_source *s, const struct thread_snapshot *thread)
{
	struct preexisting *wait =
		map__add(&s->waits, &thread->party.tid, sizeof(u32), sizeof(*wait));

	wait->thread = *thread;
	wait->kernel_id = inspector__details(&s->inspector, thread)->record.kernel_id;
	wait->holder = holder_of(s, thread);
	if (thread->wait.stream_lock)
		wait->lock = window__lock_id(thread->wait.key.source, thread->wait.stream_lock);
	else
		wait->queue = older_queues__join(&s->queues, thread, wait->holder, &wait->lock);
	if (!(s->inspector.opts->capture & CAPTURE_CAUSES))
		return;
	window__follow(s->window, wait->holder.pid);
	if (thread->is_target)
		window__add_blocked(s->window, thread->party.tid, s->start);
}

/* For a table, -p has only the children that come from now on. */
static void count_children(struct preexisting_source *s)
{
	const struct inspector *in = &s->inspector;
	size_t nr = 0;

	vec__for_each(thread, &in->snapshot.threads) {
		const struct task_record *record = &inspector__details(in, thread)->record;

		nr += thread->party.tid == thread->party.pid && !thread->is_target &&
		      thread->state != 'Z' && record->started < s->start &&
		      thread->party.pid != (u32)getpid() &&
		      u64_vec__has(&in->evlist->pids, record->parent);
	}
	if (nr && in->evlist->watched.nr && !in->evlist->with_children &&
	    (in->opts->sources & ~DATABASE_SOURCES))
		profile__note(&s->ended,
			      internf("-p leaves out %zu child process%s from before the trace; "
				      "add %s to -p, or use -G",
				      nr, nr == 1 ? "" : "es", nr == 1 ? "it" : "them"));
}

static void take_snapshot(struct preexisting_source *s)
{
	struct inspector *in = &s->inspector;

	inspector__look(in);
	count_children(s);
	/* The second look shows that they still slept when the probes were in place. */
	if (listen_for_all(s))
		inspector__look(in);
	vec__for_each(thread, &in->snapshot.threads) {
		s->has_idlers |= is_hidden(s, thread);
		if (thread->is_steady && is_older(s, thread))
			adopt(s, thread);
	}
	pr_debug("%zu waits are older than the trace", map__size(&s->waits));
	vec__for_each(note, &in->snapshot.notes)
		profile__note_gap(&s->ended, *note);
}

static enum outcome outcome_of(const struct preexisting *wait)
{
	if (!wait->wake.resumed)
		return OUTCOME_UNFINISHED;
	/* One that spans sleeps goes on through other signals, such as a latch's. */
	if (wait->wake.is_told_to_end && (wait->thread.wait.flags & WAIT_SPANS_SLEEPS))
		return OUTCOME_FAILED;
	/* A kernel lock may well be let go in an interrupt, as when a read ends. */
	if (wait->wake.waker.tid || wait->thread.wait.key.source == SOURCE_KERNEL)
		return wait->wake.has_signal && !(wait->thread.wait.flags & WAIT_SPANS_SLEEPS) ?
			       OUTCOME_FAILED :
			       OUTCOME_ACQUIRED;
	return OUTCOME_FAILED;
}

static struct wait wait_of(struct preexisting_source *s, const struct preexisting *preexisting,
			   u64 end)
{
	struct wait wait = inspector__wait(&s->inspector, &preexisting->thread, s->start, end);

	wait.outcome = outcome_of(preexisting);
	wait.lock = preexisting->lock;
	if (!preexisting->queue)
		wait.traits |= SHOWS_EVERY_TAKER;
	else if (s->inspector.opts->capture & CAPTURE_HOLDER)
		window__add_owner(s->window, &wait, preexisting->holder);
	return wait;
}

static void end_wait(struct preexisting_source *s, struct preexisting *preexisting, u64 end)
{
	u32 capture = s->inspector.opts->capture;
	struct wait wait = wait_of(s, preexisting, end);

	if (capture & CAPTURE_CAUSES) {
		window__add_past_wait(s->window, &wait);
		window__add_unblocked(s->window, wait.waiter.id, end);
	}
	if (wait.is_counted && (capture & CAPTURE_HOLDER))
		window__add_wait(s->window, &wait);
	else if (wait.is_counted)
		blame__add_whole_wait(&s->ended, &wait);
	bpf_map_delete_elem(wakes_fd(s), &preexisting->kernel_id);
	map__remove(&s->waits, preexisting);
}

static void add_hand_over(const struct preexisting *wait, hand_over_vec *hand_overs)
{
	const struct task_name *waker = &wait->wake.waker;
	bool hides_release = wait->thread.wait.flags & WAIT_HIDES_RELEASE;
	struct thread from = hides_release ? (struct thread){} : task_name__thread(waker);

	if (wait->queue && waker->tid && outcome_of(wait) == OUTCOME_ACQUIRED &&
	    (!hides_release || wait->holder.id))
		vec__push(hand_overs,
			  (struct hand_over){ wait->queue, from, party__thread(&wait->thread.party),
					      wait->wake.woken, wait->wake.resumed });
}

/* After a look that is later than its wake-up. */
static bool goes_on(const struct preexisting_source *s, const struct preexisting *wait)
{
	const struct thread_snapshot *now =
		snapshot__thread(&s->inspector.snapshot, wait->thread.party.tid);

	return now && now->wait.since < s->start &&
	       snapshot_wait__has_same_lock(&now->wait, &wait->thread.wait);
}

/* Whether it has ended. One that spans sleeps may need another look to tell. */
static bool take_wake(struct preexisting_source *s, struct preexisting *wait)
{
	struct inspector *in = &s->inspector;

	if (bpf_map_lookup_elem(wakes_fd(s), &wait->kernel_id, &wait->wake) || !wait->wake.resumed)
		return false;
	if (!(wait->thread.wait.flags & WAIT_SPANS_SLEEPS))
		return true;
	if (in->snapshot.time < wait->wake.resumed &&
	    (s->stop || now_ns() - in->snapshot.time >= BETWEEN_LOOKS_NS))
		inspector__look(in);
	if (in->snapshot.time < wait->wake.resumed) {
		s->awaits_look = true;
	} else if (goes_on(s, wait)) {
		listen_for(s, wait->kernel_id);
	} else {
		return true;
	}
	wait->wake = (struct wake_record){};
	return false;
}

/* No release will tell who has had the lock since it last changed hands. */
static void find_last_holders(struct preexisting_source *s)
{
	struct inspector *in = &s->inspector;
	struct preexisting *wait;

	map__for_each(wait, &s->waits) {
		const struct thread_snapshot *now;

		if (wait->wake.resumed || !wait->queue || !older_queue__has_moved(wait->queue))
			continue;
		if (in->snapshot.time < s->stop)
			inspector__look(in);
		now = snapshot__thread(&in->snapshot, wait->thread.party.tid);
		if (now && now->wait.holder && goes_on(s, wait))
			older_queue__see_holder(wait->queue, s->window, holder_of(s, now));
	}
}

static void end_waits(struct preexisting_source *s)
{
	struct preexisting *wait, *next;
	hand_over_vec hand_overs = {};

	s->awaits_look = false;
	s->nr_resumed = s->inspector.skel->bss->nr_resumed;
	map__for_each(wait, &s->waits) {
		if (take_wake(s, wait) && (s->inspector.opts->capture & CAPTURE_HOLDER))
			add_hand_over(wait, &hand_overs);
	}
	hand_overs__report(&hand_overs, s->window);
	vec__free(&hand_overs);
	if (s->stop)
		find_last_holders(s);
	map__for_each_safe(wait, next, &s->waits) {
		if (s->stop && wait->wake.resumed > s->stop)
			wait->wake.resumed = 0;
		if (wait->wake.resumed || s->stop)
			end_wait(s, wait, wait->wake.resumed ?: s->stop);
	}
}

static void preexisting__poll(struct source *src)
{
	struct preexisting_source *s = preexisting_of(src);

	if (!s->inspector.snapshot.time && !s->stop && now_ns() - s->start >= FIRST_LOOK_NS)
		take_snapshot(s);
	if (!s->is_listening)
		return;
	if (s->stop || s->awaits_look || s->inspector.skel->bss->nr_resumed != s->nr_resumed)
		end_waits(s);
	if (!map__size(&s->waits))
		detach(s);
}

static int preexisting__read(struct source *src, struct profile *into)
{
	struct preexisting_source *s = preexisting_of(src);

	preexisting__poll(src);
	profile__merge(into, &s->ended);
	profile__clear(&s->ended);
	return 0;
}

static void preexisting__look_at(struct source *src, u32 id, struct present *present)
{
	struct preexisting_source *s = preexisting_of(src);
	const struct preexisting *preexisting = map__find(&s->waits, &id, sizeof(id));

	if (preexisting)
		present->wait = wait_of(s, preexisting, now_ns());
}

/* Idle threads are not worth a probe. Those that have slept through the trace are seen by a look.
 */
static void preexisting__stop(struct source *src)
{
	struct preexisting_source *s = preexisting_of(src);

	s->stop = now_ns();
	if (!s->has_idlers || s->inspector.opts->has_intervals)
		return;
	inspector__look(&s->inspector);
	vec__for_each(thread, &s->inspector.snapshot.threads)
		s->ended.hidden_ns += is_hidden(s, thread) ? s->stop - s->start : 0;
}

static void preexisting__finish(struct source *src)
{
	struct preexisting_source *s = preexisting_of(src);

	inspector__release(&s->inspector);
	map__clear(&s->waits);
	older_queues__release(&s->queues);
	profile__clear(&s->ended);
	free(s);
}

const struct source_ops preexisting_source = {
	.prepare = preexisting__prepare,
	.attach = preexisting__attach,
	.start = preexisting__start,
	.poll = preexisting__poll,
	.read = preexisting__read,
	.look_at = preexisting__look_at,
	.stop = preexisting__stop,
	.finish = preexisting__finish,
};
