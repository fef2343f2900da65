// SPDX-License-Identifier: GPL-2.0
/*
 * The scheduler's records tell where each thread slept, but not whether that was a wait for a lock:
 * only the lock's own source knows, and later. So every sleep is added as it comes, and those that
 * turn out to lie within a wait are taken back. What is left is the time that no finding has.
 *
 * The time of running is known exactly, but its places only by samples, among which it is shared.
 */
#include "analysis/thread_times.h"
#include "analysis/hot_spots.h"
#include "analysis/rest.h"
#include "analysis/spins.h"

/* Past the first, threads are not told apart. Past twice as many, neither are places. */
#define MAX_PARTS 32768
/* The rest keep only their activity. */
#define MAX_GROUPS 100

struct part_key {
	const struct stack *stack;
	struct doing doing;
	u32 pid, tid;
};

static struct time_group *part_of(struct thread_times *times, struct time_group part)
{
	struct part_key key = { part.who.place.stack, part.doing, part.who.pid, part.who.tid };
	struct time_group *sum = map__find(&times->parts, &key, sizeof(key));

	if (sum)
		return sum;
	if (map__size(&times->parts) >= MAX_PARTS) {
		key.pid = 0;
		key.tid &= GOROUTINE_BIT;
	}
	if (map__size(&times->parts) >= 2 * MAX_PARTS) {
		key.stack = NULL;
		part.who.place = (struct place){};
	}
	sum = map__get(&times->parts, &key, sizeof(key), sizeof(*sum));
	if (!sum->nr_threads) {
		*sum = part;
		sum->ns = 0;
		sum->nr_threads = 1;
	}
	return sum;
}

static void add_part(struct thread_times *times, const struct time_group *part)
{
	struct time_group *sum = part_of(times, *part);

	/* Short sleeps lack these. */
	if (!sum->who.place.kernel_stack)
		sum->who.place.kernel_stack = part->who.place.kernel_stack;
	if (part->object && (!sum->object || part->ns > sum->ns))
		sum->object = part->object;
	sum->ns += part->ns;
	sum->was_woken |= part->was_woken;
}

/* With the part of its sleep that lies between the two times, and what that stands for. */
static struct time_group sleep_of(struct thread thread, const struct cycle *cycle, u64 from,
				  u64 until)
{
	u64 begin = MAX(cycle->left, from), end = MIN(cycle->woken, until);
	struct time_group part = { .who = thread__party(thread),
				   .doing = cycle->doing,
				   .object = cycle->object,
				   .ns = end > begin ? (end - begin) * (cycle->weight + 1) : 0,
				   .was_woken = cycle->waker.id };

	part.who.place = cycle->place;
	return part;
}

static void add_sleep(struct thread_times *times, const struct target_sleep *sleep)
{
	const struct time_group part = sleep_of(sleep->thread, &sleep->cycle, 0, ~0ULL);

	if (!part.ns)
		return;
	add_part(times, &part);
	if (sleep->is_last)
		*(struct cycle *)map__get(&times->last_cycles, &sleep->thread.id, sizeof(u32),
					  sizeof(struct cycle)) = sleep->cycle;
}

static void subtract_cycle(struct thread_times *times, const struct cycle *cycle,
			   const struct wait *wait)
{
	const struct time_group part = sleep_of(wait->waiter, cycle, wait->begin, wait->end);
	struct time_group *sum = part.ns ? part_of(times, part) : NULL;

	if (sum)
		sum->ns -= MIN(part.ns, sum->ns);
}

static void subtract_wait(struct thread_times *times, struct window *window,
			  const struct wait *wait)
{
	const struct cycle *cycle;

	if (wait->traits & ONLY_SPINS)
		return;
	for (u64 time = wait->begin;
	     time < wait->end && (cycle = window__past_cycle(window, wait->waiter.id, time));
	     time = cycle->stamp.time)
		subtract_cycle(times, cycle, wait);
	cycle = map__find(&times->last_cycles, &wait->waiter.id, sizeof(u32));
	if (cycle)
		subtract_cycle(times, cycle, wait);
}

void thread_times__settle(struct thread_times *times, struct window *window, const wait_vec *ended)
{
	vec__for_each(part, &window->times)
		add_part(times, part);
	vec__for_each(sleep, &window->sleeps)
		add_sleep(times, sleep);
	vec__for_each(wait, ended)
		subtract_wait(times, window, wait);
}

struct grouping {
	struct map *groups;
	struct map members; /* pairs of a group and a thread */
	u32 chosen_pid;	    /* a group that has a thread of this process is shown by one of those */
};

static bool is_new_member(struct map *members, const void *group, u32 tid)
{
	const u64 key[] = { (u64)group, tid };
	size_t before = map__size(members);

	map__get(members, key, sizeof(key), 0);
	return map__size(members) > before;
}

static void add_thread(struct grouping *g, const struct time_group *part)
{
	const struct time_group before = *time_groups__get(g->groups, part);
	struct time_group *group = time_groups__add(g->groups, part);

	group->nr_threads = before.nr_threads + is_new_member(&g->members, group, part->who.tid);
	if (g->chosen_pid && (before.who.pid == g->chosen_pid || part->who.pid == g->chosen_pid))
		group->who.pid = g->chosen_pid;
}

/*
 * The samples of the threads of one name, in one process. Those without a stack, as in generated
 * code, are apart, or their time would go to the functions of the others.
 */
struct pool {
	struct time_group sum;
	spot_vec spots;
	group_list parts;
};

enum spot_kind {
	SPOT_IN_DOUBT,
	SPOT_OF_WORK,
	SPOT_OF_SPIN,
};

static enum spot_kind kind_of_spot(const struct doing *doing)
{
	if (doing->is_understood)
		return SPOT_OF_WORK;
	return doing->type ? SPOT_OF_SPIN : SPOT_IN_DOUBT;
}

static void add_samples(struct map *pools, const struct time_group *part)
{
	const u64 key[] = { part->who.pid, (u64)name_without_number(part->who.comm),
			    !part->who.place.stack };
	struct pool *pool = map__get(pools, key, sizeof(key), sizeof(*pool));

	pool->sum.who = part->who;
	pool->sum.ns += part->ns;
	vec__push(&pool->parts, part);
	vec__push(&pool->spots,
		  (struct spot){ part->who.place, kind_of_spot(&part->doing), part->ns });
}

static u64 scale(u64 value, u64 part, u64 whole)
{
	return whole ? (unsigned __int128)value * part / whole : 0;
}

static bool passes_through(const struct stack *stack, const char *function)
{
	for (size_t i = 0; i < stack__depth(stack); i++) {
		if (function_of(stack->frames[i].name) == function)
			return true;
	}
	return !function;
}

static void add_hot_spots(struct grouping *g, struct pool *pool, u64 ns)
{
	u64 weight = hot_spots__find(&pool->spots);

	vec__for_each(spot, &pool->spots) {
		const char *function = place__function(&spot->place);
		struct time_group part = pool->sum;

		part.who.place = spot->place;
		part.doing = (struct doing){ .type = spot->kind == SPOT_OF_SPIN ?
							     lock_kind__type(KIND_PTHREAD_SPIN) :
							     NULL,
					     .activity = ACTIVITY_RUNNING,
					     .is_understood = spot->kind == SPOT_OF_WORK };
		part.ns = scale(ns, spot->weight, weight);
		/* The first of its threads brings all of the time, and the others are only counted.
		 */
		vec__for_each(sample, &pool->parts) {
			if (kind_of_spot(&(*sample)->doing) != spot->kind ||
			    !passes_through((*sample)->who.place.stack, function))
				continue;
			part.who.tid = (*sample)->who.tid;
			part.who.comm = (*sample)->who.comm;
			add_thread(g, &part);
			part.ns = 0;
		}
	}
	vec__free(&pool->spots);
	vec__free(&pool->parts);
}

static void add_total(struct diagnosis *diagnosis, enum activity activity)
{
	const struct time_group total = { .doing = { .activity = activity, .is_understood = true },
					  .ns = diagnosis->time_in[activity] };

	if (total.ns)
		time_groups__add(&diagnosis->groups, &total);
}

static void keep_largest(struct map *groups)
{
	group_list ranked = {};
	struct map kept = {};

	time_groups__rank(groups, &ranked);
	for (size_t i = 0; i < ranked.nr; i++) {
		struct time_group group = *ranked.at[i];

		if (i >= MAX_GROUPS)
			group = (struct time_group){ .who.tid = group.who.tid & GOROUTINE_BIT,
						     .doing = { .activity = group.doing.activity,
								.is_understood =
									group.doing.is_understood },
						     .ns = group.ns };
		time_groups__add(&kept, &group);
	}
	vec__free(&ranked);
	map__clear(groups);
	*groups = kept;
}

void thread_times__take(struct thread_times *times, struct diagnosis *diagnosis)
{
	const struct finding *largest = diagnosis__largest(diagnosis);
	struct grouping g = { &diagnosis->groups, {}, largest ? largest->waiters.pid : 0 };
	struct time_group *part;
	struct map pools = {};
	struct pool *pool;
	u64 weight = 0;

	rest__find(&times->parts);
	map__for_each(part, &times->parts) {
		part->doing.is_understood |= times->own_pid && part->who.pid == times->own_pid;
		if (part->doing.activity == ACTIVITY_RUNNING) {
			add_samples(&pools, part);
			weight += part->ns;
		} else if (part->ns) {
			add_thread(&g, part);
		}
	}
	map__for_each(pool, &pools)
		add_hot_spots(&g, pool,
			      scale(diagnosis->time_in[ACTIVITY_RUNNING], pool->sum.ns, weight));
	if (!weight)
		add_total(diagnosis, ACTIVITY_RUNNING);
	add_total(diagnosis, ACTIVITY_RUNNABLE);
	spins__take(diagnosis);
	keep_largest(g.groups);
	map__clear(&pools);
	map__clear(&g.members);
	thread_times__release(times);
}

void thread_times__release(struct thread_times *times)
{
	map__clear(&times->parts);
	map__clear(&times->last_cycles);
}

void thread_times__of_snapshot(struct hangs *hangs)
{
	const struct snapshot *snapshot = hangs->snapshot;
	bool *is_in_hang = xzalloc(snapshot->threads.nr, sizeof(*is_in_hang));
	struct grouping g = { .groups = &hangs->groups };

	vec__for_each(hang, &hangs->ranked) {
		vec__for_each(index, &hang->waiters)
			is_in_hang[*index] = true;
	}
	vec__for_each(thread, &snapshot->threads) {
		const struct time_group part = {
			.who = thread->party,
			.doing = thread->doing,
			.ns = snapshot->time - MIN(thread->wait.since, snapshot->time),
		};

		if (thread->is_target && thread->state != 'Z' && !is_client(thread->party.tid) &&
		    !is_in_hang[thread - snapshot->threads.at])
			add_thread(&g, &part);
	}
	map__clear(&g.members);
	free(is_in_hang);
}
