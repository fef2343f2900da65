// SPDX-License-Identifier: GPL-2.0
/*
 * A snapshot says who waits for whom, but nothing of the past. So each wait is explained over one
 * short stretch of time, by the analysis that "why" has, and the answer stands for all its age.
 *
 * That is done apart for each root blocker, since two of one name are two hangs. Every thread that
 * waits is in at most one.
 */
#include "analysis/hangs.h"
#include "analysis/chains.h"
#include "base/text.h"
#include "event/goroutines.h"
#include "event/snapshot_wait.h"

#include <string.h>

#define ENDS_CHAIN (WAIT_IS_UNEXPLAINED | WAIT_IS_FOR_IO)
#define NOT_WALKED 0
#define ON_PATH (~(size_t)0)

struct grouper {
	struct hangs *hangs;
	const struct snapshot *snapshot;
	size_t *hang_of;    /* for each thread, one more than the index of its hang */
	struct map by_root; /* to the same */
};

bool hangs__is_suspect(const struct thread_snapshot *thread)
{
	return thread->is_target && thread__is_blocked(thread);
}

static u64 age_of(const struct snapshot *snapshot, const struct thread_snapshot *thread)
{
	return snapshot->time - MIN(thread->wait.since, snapshot->time - 1);
}

static bool is_hung(const struct hangs *hangs, const struct thread_snapshot *thread)
{
	return (thread->cycle && thread->is_target) ||
	       (hangs__is_suspect(thread) && thread->is_steady &&
		age_of(hangs->snapshot, thread) >= HANG_NS);
}

/* Whether a holder passes the delay on, and is not the end of the chain. */
static bool is_link(const struct thread_snapshot *thread)
{
	if (!thread || !thread->is_steady || (thread->wait.flags & ENDS_CHAIN))
		return false;
	return thread__is_blocked(thread) || thread->wait.holder;
}

/* The holder of @thread, unless that is in another process than any holder could be. */
static const struct thread_snapshot *holder_of(const struct snapshot *snapshot,
					       const struct thread_snapshot *thread)
{
	const struct thread_snapshot *holder = snapshot__thread(snapshot, thread->wait.holder);

	if (holder && (thread->wait.flags & WAIT_IS_PRIVATE) &&
	    holder->party.pid != thread->party.pid)
		return NULL;
	return holder;
}

/* @last is the last waiter of a chain. */
static size_t hang_behind(struct grouper *g, const struct thread_snapshot *last)
{
	const struct snapshot_wait *wait = &last->wait;
	u64 key[4] = { last->cycle ?: wait->holder };
	size_t *number;

	if (!key[0] && (wait->flags & WAIT_IS_UNEXPLAINED)) {
		key[1] = (u64)last->party.place.kernel_stack;
	} else if (!key[0]) {
		key[1] = wait->key.addr ?: (u64)wait->key.lock;
		/* Of locks that could not be found, only the code can be told apart. */
		key[1] = key[1] ?: (u64)last->party.place.stack;
		key[2] = (u64)wait->key.object;
		key[3] = wait->flags & WAIT_IS_PRIVATE ? last->party.pid : 0;
	}
	number = map__get(&g->by_root, key, sizeof(key), sizeof(*number));
	if (!*number) {
		vec__push(&g->hangs->ranked, (struct hang){ .root = key[0] });
		*number = g->hangs->ranked.nr;
	}
	return *number;
}

static void add_chain(struct grouper *g, const struct thread_snapshot *thread)
{
	const struct thread_snapshot *threads = g->snapshot->threads.at, *holder;
	size_t number = g->hang_of[thread - threads];
	u64_vec path = {};

	while (number == NOT_WALKED) {
		vec__push(&path, thread - threads);
		g->hang_of[thread - threads] = ON_PATH;
		holder = holder_of(g->snapshot, thread);
		number = is_link(holder) ? g->hang_of[holder - threads] : ON_PATH;
		if (number == ON_PATH)
			number = hang_behind(g, thread);
		thread = holder;
	}
	vec__for_each(index, &path) {
		g->hang_of[*index] = number;
		vec__push(&g->hangs->ranked.at[number - 1].waiters, *index);
	}
	vec__free(&path);
}

static void group(struct hangs *hangs)
{
	const struct snapshot *snapshot = hangs->snapshot;
	struct grouper g = { hangs, snapshot, xzalloc(snapshot->threads.nr, sizeof(size_t)), {} };

	vec__for_each(thread, &snapshot->threads) {
		if (is_hung(hangs, thread) && !(thread->wait.flags & ENDS_CHAIN))
			add_chain(&g, thread);
	}
	/* One that holds up others is shown as their cause. */
	vec__for_each(thread, &snapshot->threads) {
		const u64 as_root[4] = { thread->party.tid };

		if (is_hung(hangs, thread) && !map__find(&g.by_root, as_root, sizeof(as_root)))
			add_chain(&g, thread);
	}
	map__clear(&g.by_root);
	free(g.hang_of);
}

static enum cause_kind cause_of_state(const struct thread_snapshot *thread)
{
	if (!thread || thread->state == 'Z')
		return CAUSE_GONE;
	if (thread->state == 'R')
		return CAUSE_RUNNING;
	if (thread->state == 'T' || thread->state == 't')
		return CAUSE_STOPPED;
	return thread->wait.flags & WAIT_IS_IDLE ? CAUSE_CONDITION : CAUSE_OTHER;
}

/* It has no cycles, so the snapshot stands for a look at it. */
static void add_goroutine(struct window *window, const struct thread_snapshot *root, u64 begin,
			  u64 end)
{
	static const enum cause_kind kinds[NR_ACTIVITIES] = {
		[ACTIVITY_RUNNING] = CAUSE_RUNNING, [ACTIVITY_TIMER] = CAUSE_SLEEP,
		[ACTIVITY_FUTEX] = CAUSE_CONDITION, [ACTIVITY_SOCKET] = CAUSE_NETWORK,
		[ACTIVITY_PIPE] = CAUSE_PIPE,
	};
	struct goroutine_look look = { .stamp.time = begin, .end = begin, .period = end - begin };

	if (!window__has_goroutines(window, root->party.pid))
		window__add_go_look(window, root->party.pid, &look);
	window__add_goroutine(
		window, root->party.tid,
		&(struct goroutine_state){ { begin, kinds[root->doing.activity] ?: CAUSE_OTHER },
					   .place = root->party.place,
					   .object = root->wait.key.object });
}

static void add_root(struct window *window, const struct thread_snapshot *root, u32 id, u64 begin,
		     u64 end)
{
	struct cycle cycle;

	if (root && is_goroutine(id))
		add_goroutine(window, root, begin, end);
	if (window__cycle_after(window, id, begin, &cycle))
		return;
	cycle = (struct cycle){ .stamp = { end, cause_of_state(root) },
				.since = begin,
				.arrived = begin,
				.left = begin,
				.woken = end,
				.place = root ? root->party.place : (struct place){} };
	window__add_cycle(window, id, &cycle);
}

/* A caller is only slow, unless there is a lock further on. */
static bool waits_for_any_lock(const struct snapshot *snapshot,
			       const struct thread_snapshot *thread)
{
	for (int i = 0; thread && thread__is_in_call(thread) && i < MAX_LINKS; i++)
		thread = snapshot__thread(snapshot, thread->wait.holder);
	return thread && (thread__is_blocked(thread) || thread->wait.holder);
}

static void add_waits(const struct hangs *hangs, struct hang *hang, struct window *window,
		      u64 begin, u64 end)
{
	const struct snapshot *snapshot = hangs->snapshot;

	vec__for_each(index, &hang->waiters) {
		const struct thread_snapshot *thread = &snapshot->threads.at[*index];
		const struct thread_snapshot *holder =
			snapshot__thread(snapshot, thread->wait.holder);
		struct wait wait = snapshot_wait__interval(thread, begin, end);
		struct thread owner = { .id = thread->wait.holder };

		if (holder)
			owner = party__thread(&holder->party);
		hang->is_endless |= (thread->wait.flags & WAIT_IS_ENDLESS) && thread->is_target;
		wait.before_ns = 0;
		wait.stands_for_ns = age_of(snapshot, thread);
		window__add_owner(window, &wait, owner);
		window__add_past_wait(window, &wait);
		if (!thread->is_target || !waits_for_any_lock(snapshot, thread))
			continue;
		window__add_wait(window, &wait);
		hang->nr_targets++;
		hang->wait_ns += wait.stands_for_ns;
		hang->longest_ns = MAX(hang->longest_ns, wait.stands_for_ns);
	}
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return CMP(b->wait_ns, a->wait_ns) ?: CMP(a->cause.kind, b->cause.kind);
}

/* The finders may know more of a holder than its cycles tell. */
static void describe_holders(const struct snapshot *snapshot, struct finding *finding)
{
	for (u32 i = 0; i < finding->nr_links; i++) {
		struct party *holder = &finding->chain[i].holder;
		const struct thread_snapshot *thread = snapshot__thread(snapshot, holder->tid);
		struct place place = holder->place;

		if (thread) {
			*holder = thread->party;
			holder->place = place;
			if (i + 1 < finding->nr_links &&
			    link__is(&finding->chain[i + 1], KIND_PTHREAD_CALL))
				holder->place.call = thread->party.place.call;
		}
	}
}

/* Its stack may not tell that a backend waits for its client, but the server does. */
static void describe_backends(const struct snapshot *snapshot, struct finding *finding)
{
	const struct thread_snapshot *waiter = snapshot__thread(snapshot, finding->waiters.pid);
	const struct backend *last = &finding__last_link(finding)->holder.backend;
	struct cause *cause = &finding->cause;

	if (waiter && waiter->party.backend.state && source__is_database(finding->chain->source))
		finding->waiters.backend = waiter->party.backend;
	if (last->state && starts_with(last->state, "idle") &&
	    (cause->kind == CAUSE_OTHER || cause->kind == CAUSE_NETWORK))
		*cause = (struct cause){ .kind = CAUSE_CLIENT,
					 .place = cause->place,
					 .object = last->client };
}

static void explain(const struct hangs *hangs, struct hang *hang, struct window *window, u64 begin,
		    u64 end)
{
	struct diagnosis diagnosis = {};
	struct profile unused = {};
	struct chains chains = {};
	struct finding *finding;

	add_waits(hangs, hang, window, begin, end);
	if (hang->root)
		add_root(window, snapshot__thread(hangs->snapshot, hang->root), hang->root, begin,
			 end);
	chains__settle(&chains, window, end, &unused);
	findings__take(&chains.findings, &diagnosis);
	map__for_each(finding, &diagnosis.findings) {
		describe_holders(hangs->snapshot, finding);
		describe_backends(hangs->snapshot, finding);
		vec__push(&hang->findings, *finding);
	}
	vec__sort(&hang->findings, compare_findings);
	map__clear(&diagnosis.findings);
	chains__release(&chains);
	profile__clear(&unused);
}

static bool is_deadlock(const struct hang *hang)
{
	return hang->is_endless || hang->findings.at->cause.kind == CAUSE_DEADLOCK;
}

/* What has a root blocker comes before what cannot be explained. */
static int compare_hangs(const void *left, const void *right)
{
	const struct hang *a = left, *b = right;

	return CMP(is_deadlock(b), is_deadlock(a)) ?:
		       CMP(!a->root, !b->root)	   ?:
						     CMP(b->wait_ns, a->wait_ns);
}

static void request_root(struct window *window, u32 id, u64 begin, u64 end)
{
	struct cycle cycle;

	for (; begin < end && window__cycle_after(window, id, begin, &cycle);
	     begin = cycle.stamp.time) {
		window__container(window, cycle.waker.pid);
		window__container(window, cycle.rival.pid);
	}
}

void hangs__request(const struct snapshot *snapshot, struct window *window, u64 begin)
{
	window->takes_requests = true;
	vec__for_each(thread, &snapshot->threads) {
		if (!thread->is_wanted)
			continue;
		window__container(window, thread->party.pid);
		if (!is_link(holder_of(snapshot, thread)))
			request_root(window, thread->wait.holder, begin, snapshot->time);
	}
	window->takes_requests = false;
}

void hangs__find(struct hangs *hangs, struct window *window, u64 begin, u64 end)
{
	group(hangs);
	vec__for_each(hang, &hangs->ranked) {
		const struct thread_snapshot *root = snapshot__thread(hangs->snapshot, hang->root);

		explain(hangs, hang, window, begin, end);
		hang->is_endless &= !root || !root->cycle;
		hangs->nr_deadlocks += hang->is_endless;
	}
	vec__sort(&hangs->ranked, compare_hangs);
	thread_times__of_snapshot(hangs);
}

void hangs__find_in(struct hangs *hangs, struct snapshot *snapshot, struct analysis *analysis,
		    u64 traced_from)
{
	struct event_writer *writer = analysis->window.writer;

	*hangs = (struct hangs){ snapshot, .target = analysis->setup.target,
				 .pid = analysis->setup.pid,
				 .nr_deadlocks = snapshot__find_deadlocks(snapshot) };
	/* What it adds to the window follows from the snapshot, and so is not recorded. */
	analysis->window.writer = NULL;
	hangs__find(hangs, &analysis->window, traced_from, snapshot->time);
	analysis->window.writer = writer;
}
