// SPDX-License-Identifier: GPL-2.0
/*
 * The parts with one key make one finding, but differ in their details: the thread, the file, the
 * line. Each detail is voted on by time waited, so that the finding shows the typical one.
 *
 * Most holds are too short for a sample of their own. So running time is pooled for each chain,
 * with the samples that fell into it, and is shared out among their functions at the end. A holder
 * loses its CPU at a random place, so those places are treated as samples too.
 */
#include "analysis/findings.h"
#include "analysis/hot_spots.h"
#include "analysis/tally.h"
#include "base/intern.h"

#define MAX_POOLS 4096
#define MAX_MEMBERS 131072
#define MAX_WAITERS 131072
#define MAX_SPOTS 65536

struct pool {
	struct finding sum; /* with the details of its first part, until the votes are counted */
	struct tally waiters, place, object, peer, links[MAX_LINKS];
	struct map spots;
	u64 serial, part_ns; /* of the latest wait that had a part in it */
};

void findings__begin_wait(struct findings *findings, u32 waiter)
{
	findings->serial++;
	if (waiter && map__size(&findings->waiters) < MAX_WAITERS)
		map__get(&findings->waiters, &waiter, sizeof(waiter), 0);
}

static void add_member(struct findings *findings, struct pool *pool, u32 tid)
{
	const u64 key[] = { (u64)pool, tid };

	if (!tid || map__size(&findings->members) >= MAX_MEMBERS ||
	    map__find(&findings->members, key, sizeof(key)))
		return;
	map__add(&findings->members, key, sizeof(key), 0);
	pool->sum.nr_threads++;
}

static void add_time(struct findings *findings, struct pool *pool, const struct finding *part)
{
	if (pool->serial != findings->serial) {
		pool->serial = findings->serial;
		pool->part_ns = 0;
		pool->sum.count += part->count ?: 1;
		add_member(findings, pool, part->waiters.tid);
	}
	pool->part_ns += part->wait_ns;
	pool->sum.wait_ns += part->wait_ns;
	pool->sum.max_ns = MAX(pool->sum.max_ns, part->count ? part->max_ns : pool->part_ns);
}

static void take_details(struct finding *into, const struct finding *from)
{
	into->waiters = from->waiters;
	into->cause = from->cause;
	into->nr_links = from->nr_links;
	into->nr_omitted = from->nr_omitted;
	for (u32 i = 0; i < from->nr_links; i++)
		into->chain[i] = from->chain[i];
}

#define VOTE(tally, value, weight) tally__add(tally, &(value), sizeof(value), weight)
#define ELECT(tally, value)                                    \
	do {                                                   \
		tally__winner(tally, &(value), sizeof(value)); \
		tally__release(tally);                         \
	} while (0)

static void vote(struct pool *pool, const struct finding *part)
{
	struct party waiters = part->waiters;

	/* Its details are right only together. The shortest chain is the cycle alone. */
	if (part->cause.kind == CAUSE_DEADLOCK) {
		if (part->nr_links < pool->sum.nr_links)
			take_details(&pool->sum, part);
		return;
	}
	waiters.tid = 0;
	VOTE(&pool->waiters, waiters, part->wait_ns);
	VOTE(&pool->place, part->cause.place, part->wait_ns);
	VOTE(&pool->object, part->cause.object, part->wait_ns);
	VOTE(&pool->peer, part->cause.peer, part->wait_ns);
	for (u32 i = 0; i < part->nr_links; i++)
		VOTE(&pool->links[i], part->chain[i], part->wait_ns);
}

static void count_votes(struct pool *pool)
{
	struct finding *sum = &pool->sum;
	u32 tid = sum->nr_threads == 1 ? sum->waiters.tid : 0;

	ELECT(&pool->waiters, sum->waiters);
	ELECT(&pool->place, sum->cause.place);
	ELECT(&pool->object, sum->cause.object);
	ELECT(&pool->peer, sum->cause.peer);
	for (u32 i = 0; i < sum->nr_links; i++)
		ELECT(&pool->links[i], sum->chain[i]);
	if (sum->cause.kind != CAUSE_DEADLOCK)
		sum->waiters.tid = tid;
}

static void add_spot(struct findings *findings, struct pool *pool, struct spot key)
{
	const size_t key_size = offsetof(struct spot, weight);
	struct spot *spot = map__find(&pool->spots, &key, key_size);

	/* A function's samples are spread over its instructions; one of them will do. */
	if (!spot && findings->nr_spots >= MAX_SPOTS) {
		struct frame frame = { .name = place__function(&key.place) };

		key.place = (struct place){ .stack = stack__intern(&frame, frame.name != NULL) };
		spot = map__find(&pool->spots, &key, key_size);
	}
	if (!spot) {
		spot = map__add(&pool->spots, &key, key_size, sizeof(*spot));
		*spot = (struct spot){ key.place, key.kind, 0 };
		findings->nr_spots++;
	}
	spot->weight += key.weight;
}

static bool is_preempted(const struct finding *part)
{
	return part->cause.kind == CAUSE_RUNQUEUE || part->cause.kind == CAUSE_THROTTLED;
}

static struct pool *pool_of(struct findings *findings, const struct finding *part, bool may_fail)
{
	struct finding_key key;
	struct pool *pool;

	finding__key(part, &key);
	if (is_preempted(part))
		key.function = NULL;
	pool = map__find(&findings->pools, &key, finding_key__size(&key));
	if (pool || (may_fail && map__size(&findings->pools) >= MAX_POOLS))
		return pool;
	pool = map__add(&findings->pools, &key, finding_key__size(&key), sizeof(*pool));
	take_details(&pool->sum, part);
	return pool;
}

static void add_overflow(struct findings *findings, const struct finding *part)
{
	const struct finding rest = {
		.nr_links = 1,
		.chain[0] = { .source = part->chain->source, .type = part->chain->type },
		.cause.reason =
			intern("there were too many different causes to keep; narrow the target"),
	};

	add_time(findings, pool_of(findings, &rest, false), part);
}

void findings__add(struct findings *findings, const struct finding *part,
		   struct sample_range samples)
{
	struct pool *pool = pool_of(findings, part, true);

	if (!pool) {
		add_overflow(findings, part);
		return;
	}
	add_time(findings, pool, part);
	vote(pool, part);
	for (; samples.at != samples.end; samples.at++)
		add_spot(findings, pool,
			 (struct spot){ samples.at->place, samples.at->stamp.kind, 1 });
	if (is_preempted(part))
		add_spot(findings, pool,
			 (struct spot){ part->cause.place, part->cause.kind, part->wait_ns });
}

static void share_out(const struct pool *pool, struct diagnosis *diagnosis)
{
	u64 weight, left_ns = pool->sum.wait_ns;
	const struct spot *counted;
	spot_vec spots = {};

	map__for_each(counted, &pool->spots)
		vec__push(&spots, *counted);
	weight = hot_spots__find(&spots);
	vec__for_each(spot, &spots) {
		struct finding share = pool->sum;

		/* Of what is left, so that no nanosecond is lost to rounding. */
		share.wait_ns = (unsigned __int128)left_ns * spot->weight / weight;
		share.max_ns = MIN(share.max_ns, share.wait_ns);
		share.cause.kind = spot->kind;
		share.cause.place = spot->place;
		left_ns -= share.wait_ns;
		weight -= spot->weight;
		if (share.wait_ns)
			diagnosis__add(diagnosis, &share);
	}
	vec__free(&spots);
}

void findings__take(struct findings *findings, struct diagnosis *diagnosis)
{
	struct pool *pool;

	map__for_each(pool, &findings->pools) {
		count_votes(pool);
		if (diagnosis && map__size(&pool->spots))
			share_out(pool, diagnosis);
		else if (diagnosis)
			diagnosis__add(diagnosis, &pool->sum);
		map__clear(&pool->spots);
	}
	if (diagnosis)
		diagnosis->nr_waiters = map__size(&findings->waiters);
	map__clear(&findings->pools);
	map__clear(&findings->members);
	map__clear(&findings->waiters);
	*findings = (struct findings){};
}
