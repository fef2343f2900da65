// SPDX-License-Identifier: GPL-2.0
#include "capture/pools.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

#define MAX_POOLS 1024
#define MAX_MEMBERS 262144
#define MAX_PLACES 4096
#define MAX_TAKERS 64
#define MAX_COUNTED 256
#define SAMPLE_LASTS_NS (15 * NSEC_PER_MSEC)
#define LEAK_NS (400 * NSEC_PER_MSEC)
#define LEAST_TURNS 2
#define LEAST_VOTES 4

struct member {
	struct sighting now;
	const struct stack *before;
	bool is_known;		 /* it is still where it was seen */
	u64 pool, object, since; /* of its present wait */
	u64 last_pool;		 /* that it has waited for */
	/* While it keeps a share from that wait: the function that it is bound to be in. */
	const char *keeper;
};

struct crowd {
	struct map members;
};

struct taker {
	const char *function;
	u64 position; /* the first at which a thread has waited in it; or 0 */
};

/*
 * A call that a taker makes. It may lie before the share is taken, or after that is given back:
 * then threads leave the taker from there, and give nothing back.
 */
struct site {
	u32 nr_exits, nr_releases;
};

struct pool {
	u32 pid; /* 0 if processes share it */
	u32 size;
	enum want want;
	const char *lenders;
	bool is_proved, is_in_work, is_named; /* by a waiter's stack */
	VEC(struct taker) takers;
	struct map sites;
	struct map places; /* by stack: its struct site *, or NULL if it passes no taker */
	/* Of an executor: the ids of its workers, their names, and the tasks that wait for it. */
	u64_vec workers, worker_names, waiting_tasks;
	u32 nr_wake_ups, nr_turns;
	u64 woken_at;
	u16 times_with[MAX_COUNTED]; /* the looks, by their number of holders */
	struct pool_state state;
};

static struct member *find_member(struct pools *all, struct thread thread)
{
	struct crowd *crowd = map__find(&all->crowds, &thread.pid, sizeof(thread.pid));

	return crowd ? map__find(&crowd->members, &thread.id, sizeof(thread.id)) : NULL;
}

/* Python's line, or the offset in a function. */
static u64 position_of(const char *name)
{
	if (name_is_python(name))
		return strtoull(strrchr(name, ':') + 1, NULL, 10);
	return strtoull(name + name_without_offset(name), NULL, 0);
}

/* Go's "f.func1" may be started by f with the share that it has taken. */
static bool is_past_taking(const struct taker *taker, const char *name)
{
	const char *function = function_of(name);

	if (function == taker->function)
		return position_of(name) >= taker->position;
	return starts_with(function, taker->function) &&
	       starts_with(function + strlen(taker->function), ".func");
}

static struct site *find_site(struct pool *pool, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		vec__for_each(taker, &pool->takers) {
			const char *key[] = { stack->frames[i].name,
					      i ? function_of(stack->frames[i - 1].name) : NULL };

			if (is_past_taking(taker, key[0]))
				return map__get(&pool->sites, key, sizeof(key),
						sizeof(struct site));
		}
	}
	return NULL;
}

static struct site *site_of(struct pool *pool, const struct stack *stack)
{
	struct site **known = stack ? map__find(&pool->places, &stack, sizeof(u64)) : NULL;

	if (!stack || known)
		return stack ? *known : NULL;
	if (map__size(&pool->places) >= MAX_PLACES)
		map__clear(&pool->places);
	known = map__add(&pool->places, &stack, sizeof(u64), sizeof(struct site *));
	*known = find_site(pool, stack);
	return *known;
}

/* The index of its first frame in that function; its depth if there is none. */
static size_t find_frame(const struct stack *stack, const char *function)
{
	size_t i = 0;

	while (i < stack__depth(stack) && function_of(stack->frames[i].name) != function)
		i++;
	return i;
}

static void add_taker(struct pool *pool, const char *function, u64 position)
{
	vec__for_each(taker, &pool->takers) {
		if (taker->function != function)
			continue;
		if (position && (!taker->position || position < taker->position)) {
			taker->position = position;
			map__clear(&pool->places);
		}
		return;
	}
	if (pool->takers.nr < MAX_TAKERS) {
		vec__push(&pool->takers, (struct taker){ function, position });
		map__clear(&pool->places);
	}
}

static void add_once(u64_vec *set, u64 value)
{
	if (value && set->nr < MAX_COUNTED && !u64_vec__has(set, value))
		vec__push(set, value);
}

static bool is_resting(const struct pool_use *use)
{
	return use &&
	       (use->is_idle || use->is_service || (use->want == WANTS_ITEM && !use->is_in_work));
}

static void count_exit(struct pools *all, const struct member *member, const struct sighting *next)
{
	struct pool *pool = map__find(&all->pools, &member->last_pool, sizeof(u64));
	struct site *site = pool && !member->pool && pool->state.nr_waiters ?
				    site_of(pool, member->now.stack) :
				    NULL;

	if (site && (!site_of(pool, next->stack) || (next->use && next->use->want == pool->want)))
		site->nr_exits++;
}

void pools__see(struct pools *all, const struct sighting *sighting)
{
	const struct thread *thread = &sighting->thread;
	struct crowd *crowd = map__find(&all->crowds, &thread->pid, sizeof(thread->pid));
	struct member *member;

	if (!crowd && !sighting->use)
		return;
	crowd = crowd ?: map__add(&all->crowds, &thread->pid, sizeof(thread->pid), sizeof(*crowd));
	if (map__size(&crowd->members) >= MAX_MEMBERS)
		map__remove(&crowd->members, map__next(&crowd->members, NULL));
	member = map__get(&crowd->members, &thread->id, sizeof(thread->id), sizeof(*member));
	if (sighting->time < member->now.time || !sighting->stack)
		return;
	if (sighting->stack != member->now.stack) {
		count_exit(all, member, sighting);
		member->before = member->pool ? NULL : member->now.stack;
	}
	if (member->keeper &&
	    find_frame(sighting->stack, member->keeper) == stack__depth(sighting->stack))
		member->keeper = NULL;
	member->now = *sighting;
	member->now.thread.comm = thread->comm ?: member->now.thread.comm;
	member->is_known = true;
	member->pool = 0;
}

void pools__lose(struct pools *all, struct thread thread)
{
	struct member *member = find_member(all, thread);

	if (!member || member->now.is_running)
		return;
	if (member->pool)
		member->now.stack = NULL;
	member->is_known = false;
	member->pool = 0;
}

void pools__forget(struct pools *all, struct thread thread)
{
	struct crowd *crowd = map__find(&all->crowds, &thread.pid, sizeof(thread.pid));
	struct member *member = find_member(all, thread);

	if (member)
		map__remove(&crowd->members, member);
	if (member && !map__size(&crowd->members))
		map__remove(&all->crowds, crowd);
}

static void forget_pool(struct pools *all, struct pool *pool)
{
	vec__free(&pool->takers);
	vec__free(&pool->workers);
	vec__free(&pool->worker_names);
	vec__free(&pool->waiting_tasks);
	vec__free(&pool->state.holders);
	map__clear(&pool->sites);
	map__clear(&pool->places);
	map__remove(&all->pools, pool);
}

/*
 * Futures are as many as their waiters, and a lender may give each a condition of its own. A bare
 * condition may have both producers and consumers.
 */
static u64 id_of(const struct member *member, const struct pool_wait *wait)
{
	const struct pool_use *use = member->now.use;
	u64 id = wait->want == WANTS_RESULT ? 0 : wait->object;

	if (use->is_in_lender && use->name)
		id = (u64)use->name;
	id = id ?: (u64)use->taker;
	if (wait->want == WANTS_SIGNAL)
		id += (u64)use->taker * GOLDEN_RATIO;
	id = (id * GOLDEN_RATIO + wait->want) * GOLDEN_RATIO;
	return (id + (wait->is_shared ? 0 : member->now.thread.pid)) * GOLDEN_RATIO ?: 1;
}

/* A taker may only fetch the share, for the application's function that has called it. */
static const char *keeper_of(const struct stack *stack, size_t taker)
{
	for (size_t i = taker + 1; i < stack->depth; i++) {
		if (!stack->frames[i].is_library)
			return function_of(stack->frames[i].name);
	}
	return NULL;
}

u64 pools__wait(struct pools *all, struct thread thread, const struct pool_wait *wait, u64 since)
{
	struct member *member = find_member(all, thread);
	const struct pool_use *use = member && member->is_known ? member->now.use : NULL;
	const struct stack *stack = use ? member->now.stack : NULL;
	struct pool *pool;
	size_t taker;

	if (!stack ||
	    !(pool_use__is_suspect(use, wait->want) || pool_use__is_proof(use, wait->want)))
		return 0;
	if (member->pool)
		return member->pool;
	if (map__size(&all->pools) >= MAX_POOLS)
		forget_pool(all, map__next(&all->pools, NULL));
	member->pool = member->last_pool = id_of(member, wait);
	member->object = wait->object;
	member->since = since;
	pool = map__get(&all->pools, &member->pool, sizeof(u64), sizeof(*pool));
	map__move_to_end(&all->pools, pool);
	pool->pid = wait->is_shared ? 0 : thread.pid;
	pool->want = wait->want;
	pool->size = wait->size;
	pool->lenders = use->lenders ?: pool->lenders;
	pool->state.name = wait->want == WANTS_RESULT ? intern("executor") :
			   use->name		      ?:
							pool->state.name;
	pool->is_proved |= pool_use__is_proof(use, wait->want);
	pool->is_in_work |= use->is_in_work;
	pool->is_named |= pool_use__has_name_of_pool(use);
	taker = find_frame(stack, use->taker);
	if (want__is_served(wait->want)) {
		add_once(&pool->waiting_tasks, (u64)use->task);
	} else if (taker < stack->depth) {
		add_taker(pool, use->taker, position_of(stack->frames[taker].name));
		member->keeper = keeper_of(stack, taker);
	}
	return member->pool;
}

/* The threads of one executor differ in a number at the end of their names. 0 if it has none. */
static u64 group_of(const char *name)
{
	const char *group = name_without_number(name);

	return group != name && !starts_with(name, "python") ? (u64)group : 0;
}

static void count_release(struct pool *pool, struct member *member, u64 time)
{
	struct site *site =
		site_of(pool, member->now.time <= time && !member->pool ? member->now.stack :
									  member->before);

	if (site)
		site->nr_releases++;
	if (!member->pool)
		member->keeper = NULL;
}

void pools__wake(struct pools *all, u64 id, const struct sighting *waker)
{
	struct pool *pool = map__find(&all->pools, &id, sizeof(id));
	struct member *member = find_member(all, waker->thread);
	const struct pool_use *use = waker->use;

	if (!pool)
		return;
	pool->woken_at = MAX(pool->woken_at, waker->time);
	/* A waiter passes a wake-up on to the next. */
	if (!use || (use->want == pool->want && pool->want != WANTS_RESULT && !use->is_in_lender &&
		     pool->want != WANTS_SHARE))
		return;
	if (want__is_served(pool->want)) {
		if (use->task ? !u64_vec__has(&pool->waiting_tasks, (u64)use->task) :
				waker->thread.id != waker->thread.pid) {
			add_once(&pool->workers, waker->thread.id);
			add_once(&pool->worker_names, group_of(waker->thread.comm));
		}
		return;
	}
	pool->nr_wake_ups++;
	pool->nr_turns += (member && member->last_pool == id) || site_of(pool, waker->stack);
	if (member)
		count_release(pool, member, waker->time);
	if (pool->state.is_pool && use->is_own && use->is_in_work)
		add_taker(pool, use->taker, 0);
}

/* One pass over the census, for one pool. */
struct count {
	struct pool *pool;
	u64 id, time, oldest;
	struct map futures;
	struct map stacks; /* of the holders, to their number */
	u32 most_alike;
	u64_vec resting_groups; /* of executors' threads */
	bool has_free_worker;
	bool has_other_work; /* that may have a share, for all we know */
};

static bool is_free_site(const struct pool *pool, const struct site *site)
{
	return pool->nr_turns >= LEAST_VOTES && site->nr_exits >= LEAST_VOTES &&
	       site->nr_releases * LEAST_VOTES < site->nr_exits;
}

static bool has_share(struct count *count, const struct member *member)
{
	const struct pool_use *use = member->now.use;
	struct pool *pool = count->pool;
	const struct site *site;

	/* It is on its way to a wait, or out of one. */
	if (use && (use->is_in_lender || use->want == WANTS_SHARE) &&
	    use->lenders == pool->lenders && use->name == pool->state.name && !member->pool)
		return false;
	for (size_t i = 0; use && pool->lenders && i < USED_PACKAGES; i++) {
		if (use->packages[i] == pool->lenders && (use->is_own || use->is_in_work))
			return true;
	}
	site = site_of(pool, member->now.stack);
	if (site)
		return !is_free_site(pool, site);
	/* Only a release tells that it has none any more. */
	return member->keeper && member->last_pool == count->id && pool->nr_turns &&
	       !map__size(&pool->sites);
}

static bool is_worker(const struct pool *pool, const struct member *member)
{
	const struct pool_use *use = member->now.use;

	if (u64_vec__has(&pool->workers, member->now.thread.id) ||
	    u64_vec__has(&pool->worker_names, group_of(member->now.thread.comm)))
		return true;
	return !pool->worker_names.nr && use && use->task &&
	       !u64_vec__has(&pool->waiting_tasks, (u64)use->task);
}

static void add_holder(struct count *count, const struct member *member)
{
	u32 *alike = map__get(&count->stacks, &member->now.stack, sizeof(u64), sizeof(*alike));
	struct pool_state *state = &count->pool->state;

	vec__push(&state->holders, member->now.thread);
	if (++*alike > count->most_alike) {
		count->most_alike = *alike;
		state->typical = member->now.thread;
	}
}

static void count_member(struct count *count, const struct member *member)
{
	const struct pool_use *use = member->now.use;
	struct pool *pool = count->pool;

	if (member->pool == count->id) {
		pool->state.nr_waiters++;
		count->oldest = MIN(count->oldest, member->since);
		map__get(&count->futures, &member->object, sizeof(member->object), 0);
	} else if (!member->is_known ||
		   (member->now.is_running && member->now.time + SAMPLE_LASTS_NS < count->time)) {
		count->has_other_work |= member->last_pool == count->id;
	} else if (is_resting(use)) {
		if (!want__is_served(pool->want))
			return;
		count->has_free_worker |= is_worker(pool, member);
		add_once(&count->resting_groups, group_of(member->now.thread.comm));
	} else if (want__is_served(pool->want) ? is_worker(pool, member) :
						 has_share(count, member)) {
		add_holder(count, member);
	} else {
		count->has_other_work |= use && use->is_own && use->is_in_work;
	}
}

static bool is_exhausted_executor(const struct count *count)
{
	const struct pool_state *state = &count->pool->state;

	vec__for_each(holder, &state->holders) {
		if (u64_vec__has(&count->resting_groups, group_of(holder->comm)))
			return false;
	}
	return state->holders.nr && !count->has_free_worker &&
	       map__size(&count->futures) > state->holders.nr;
}

/* Idle workers wait in all these ways too. But it is others that wake them. */
static bool is_pool(const struct count *count)
{
	const struct pool *pool = count->pool;
	size_t nr_holders = pool->state.holders.nr;

	if (pool->is_proved)
		return true;
	if (want__is_served(pool->want))
		return pool->want == WANTS_RESULT && is_exhausted_executor(count);
	if (pool->nr_wake_ups >= LEAST_TURNS)
		return pool->nr_turns * 4 >= pool->nr_wake_ups * 3 &&
		       pool->nr_turns >= LEAST_TURNS && (nr_holders || pool->state.is_pool);
	if (pool->nr_turns < pool->nr_wake_ups)
		return false;
	/* A semaphore may also count the work for threads that rest at it. */
	if (pool->want == WANTS_SHARE)
		return nr_holders && (pool->is_in_work || pool->is_named);
	if (pool->size)
		return pool->state.nr_waiters > 1 && 2 * nr_holders >= pool->size &&
		       nr_holders <= 2 * pool->size;
	return pool->is_named && (nr_holders || pool->is_in_work);
}

/* While threads wait all shares are out, so its size is the usual number of holders. */
static const char *mode_of(struct pool *pool)
{
	size_t nr = pool->state.holders.nr, usual = 0;

	if (nr && nr < MAX_COUNTED && pool->times_with[nr] < UINT16_MAX)
		pool->times_with[nr]++;
	for (size_t i = 1; i < MAX_COUNTED; i++) {
		if (pool->times_with[i] && pool->times_with[i] >= pool->times_with[usual])
			usual = i;
	}
	usual = pool->size ?: nr < MAX_COUNTED ? usual : nr;
	return usual ? internf("%zu in use", usual) : NULL;
}

static void judge(struct pools *all, struct pool *pool, u64 id, u64 time)
{
	struct count count = { pool, id, time, .oldest = time };
	struct pool_state *state = &pool->state;
	const struct member *member;
	const struct crowd *crowd;

	state->time = time;
	state->nr_waiters = state->holders.nr = 0;
	state->drawn = state->typical = (struct thread){};
	map__for_each(crowd, &all->crowds) {
		if (pool->pid && pool->pid != *(const u32 *)map__key(crowd))
			continue;
		map__for_each(member, &crowd->members)
			count_member(&count, member);
	}
	state->is_pool = is_pool(&count);
	state->has_leaked = !state->holders.nr && !count.has_other_work &&
			    !want__is_served(pool->want) && pool->pid &&
			    MAX(count.oldest, pool->woken_at) + LEAK_NS < time;
	if (state->holders.nr)
		state->drawn = state->holders.at[rand_r(&all->seed) % state->holders.nr];
	if (state->nr_waiters)
		state->mode = mode_of(pool);
	map__clear(&count.futures);
	map__clear(&count.stacks);
	vec__free(&count.resting_groups);
}

const struct pool_state *pools__judge(struct pools *all, u64 id, u64 time, bool *is_new)
{
	static const struct pool_state forgotten;
	struct pool *pool = map__find(&all->pools, &id, sizeof(id));

	*is_new = pool && pool->state.time != time;
	if (*is_new)
		judge(all, pool, id, time);
	return pool ? &pool->state : &forgotten;
}

void pool_state__describe(const struct pool_state *state, struct row_key *key)
{
	key->source = SOURCE_PTHREAD;
	key->type = lock_kind__type(KIND_PTHREAD_POOL);
	key->lock = state->name;
	key->mode = state->mode;
}

void pools__forget_process(struct pools *all, u32 pid)
{
	struct crowd *crowd = map__find(&all->crowds, &pid, sizeof(pid));

	if (crowd) {
		map__clear(&crowd->members);
		map__remove(&all->crowds, crowd);
	}
}

void pools__release(struct pools *all)
{
	struct crowd *crowd;
	struct pool *pool;

	while ((crowd = map__next(&all->crowds, NULL)))
		pools__forget_process(all, *(const u32 *)map__key(crowd));
	while ((pool = map__next(&all->pools, NULL)))
		forget_pool(all, pool);
}
