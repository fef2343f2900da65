// SPDX-License-Identifier: GPL-2.0
/*
 * The parts with one key make one finding, but differ in their details: the thread, the file, the
 * line. Each detail is voted on by time waited, so that the finding shows the typical one. Threads
 * that differ only in their ids vote together, or any lone thread would beat a pool.
 *
 * Most holds are too short for a sample of their own. So running time is pooled for each chain,
 * with the samples that fell into it, and is shared out among their functions at the end. A holder
 * loses its CPU at a random place, so those places are treated as samples too.
 *
 * The time for which a holder's cycles were skipped is pooled for each chain as well. It is shared
 * out among that chain's causes, by how much their recorded cycles stand for.
 *
 * A lock's address is no such detail, since a finding must not give one lock the time of others.
 * Where it has several, it has their number in place of any address.
 *
 * Few of a backend's short waits have a sample of its statement. Those vote among themselves too,
 * and their winner is taken if the winner of all has no statement.
 */
#include "analysis/findings.h"
#include "analysis/hot_spots.h"
#include "analysis/tally.h"
#include "base/intern.h"

#include <math.h>

#define MAX_POOLS 4096
#define MAX_MEMBERS 262144
#define MAX_WAITERS 131072
#define MAX_SPOTS 65536
/* Skipped time of over this many times what the recorded cycles stand for is not theirs. */
#define MAX_STRETCH 3

/* What of PostgreSQL's links differs from wait to wait, and so would split their votes. */
struct fleeting {
	struct majority object;
	u64 total;
	struct tally ages; /* of the holders' transactions */
	struct tally samples;
};

struct pool {
	struct finding sum; /* with the details of its first part, until the votes are counted */
	struct tally waiters, waiter_samples, place, object, peer, links[MAX_LINKS];
	struct fleeting fleeting[MAX_LINKS];
	u64 last_addrs[MAX_LINKS];
	u32 nr_locks[MAX_LINKS];
	struct map spots;
	u64 serial, part_ns; /* of the latest wait that had a part in it */
	u64 stands_for_ns;
	u64 nr_samples; /* that its estimated time rests on */
	bool is_skipped;
};

void findings__begin_wait(struct findings *findings, u32 waiter)
{
	findings->serial++;
	if (!waiter || is_client(waiter) || map__size(&findings->waiters) >= MAX_WAITERS ||
	    map__find(&findings->waiters, &waiter, sizeof(waiter)))
		return;
	map__add(&findings->waiters, &waiter, sizeof(waiter), 0);
	findings->nr_goroutines += is_goroutine(waiter);
}

static void add_member(struct findings *findings, struct pool *pool, const struct finding *part)
{
	const u64 key[] = { (u64)pool, part->waiters.tid };

	if (!part->waiters.tid || map__size(&findings->members) >= MAX_MEMBERS ||
	    map__find(&findings->members, key, sizeof(key)))
		return;
	map__add(&findings->members, key, sizeof(key), 0);
	pool->sum.nr_threads++;
	pool->sum.has_mixed_names = finding__mixes_names(&pool->sum, part);
}

static void count_locks(struct findings *findings, struct pool *pool, const struct finding *part)
{
	for (u32 i = 0; i < part->nr_links; i++) {
		const u64 key[] = { (u64)pool, i, part->chain[i].addr };

		if (!key[2] || key[2] == pool->last_addrs[i])
			continue;
		pool->last_addrs[i] = key[2];
		if (map__find(&findings->members, key, sizeof(key)))
			continue;
		if (map__size(&findings->members) < MAX_MEMBERS)
			map__add(&findings->members, key, sizeof(key), 0);
		else if (pool->nr_locks[i] > 1)
			continue;
		pool->nr_locks[i]++;
	}
}

static void add_time(struct findings *findings, struct pool *pool, const struct finding *part)
{
	if (pool->serial != findings->serial) {
		pool->serial = findings->serial;
		pool->part_ns = 0;
		pool->sum.count += part->count ?: 1;
		add_member(findings, pool, part);
	}
	pool->sum.before_ns = MAX(pool->sum.before_ns, part->before_ns);
	pool->part_ns += part->wait_ns;
	pool->sum.wait_ns += part->wait_ns;
	pool->sum.max_ns = MAX(pool->sum.max_ns, part->count ? part->max_ns : pool->part_ns);
}

static void take_details(struct finding *into, const struct finding *from)
{
	into->caller = from->caller;
	into->waiters = from->waiters;
	into->cause = from->cause;
	into->nr_links = from->nr_links;
	into->nr_omitted = from->nr_omitted;
	for (u32 i = 0; i < from->nr_links; i++)
		into->chain[i] = from->chain[i];
}

#define VOTE(tally, value, weight) tally__add(tally, &(value), sizeof(value), 0, weight)
#define ELECT(tally, value)                                    \
	do {                                                   \
		tally__winner(tally, &(value), sizeof(value)); \
		tally__release(tally);                         \
	} while (0)

/* @party is @value, or a member of it. */
static void vote_with_party(struct tally *tally, const void *value, size_t size,
			    struct party *party, u64 weight)
{
	const struct party voter = *party;

	party->pid = party->tid = 0;
	tally__add(tally, value, size, (u64)voter.pid << 32 | voter.tid, weight);
	*party = voter;
}

static void elect_with_party(struct tally *tally, void *value, size_t size, struct party *party)
{
	u64 ids = tally__winner(tally, value, size);

	if (ids) {
		party->pid = ids >> 32;
		party->tid = (u32)ids;
	}
	tally__release(tally);
}

#define VOTE_PARTY(tally, party, weight) \
	vote_with_party(tally, &(party), sizeof(party), &(party), weight)
#define VOTE_LINK(tally, link, weight) \
	vote_with_party(tally, &(link), sizeof(link), &(link).holder, weight)
#define ELECT_PARTY(tally, party) elect_with_party(tally, &(party), sizeof(party), &(party))
#define ELECT_LINK(tally, link) elect_with_party(tally, &(link), sizeof(link), &(link).holder)

static bool lacks_statement(const struct party *party)
{
	return !party->backend.query && !party->backend.state;
}

static void vote_on_link(struct pool *pool, u32 i, struct link link, u64 ns)
{
	struct fleeting *fleeting = &pool->fleeting[i];
	const u64 age[] = { link.holder.tid, link.holder.backend.transaction_ns };

	if (source__is_database(link.source)) {
		majority__add(&fleeting->object, (u64)link.object, ns);
		fleeting->total += ns;
		if (age[1])
			VOTE(&fleeting->ages, age, ns);
		link.object = NULL;
		link.holder.backend.transaction_ns = 0;
	}
	link.addr = 0;
	if (link.holder.backend.is_sample) {
		VOTE_LINK(&fleeting->samples, link, ns);
		link.holder.backend = (struct backend){};
	}
	VOTE_LINK(&pool->links[i], link, ns);
}

static void elect_link(struct pool *pool, u32 i)
{
	struct fleeting *fleeting = &pool->fleeting[i];
	struct link *link = &pool->sum.chain[i], sample = {};
	u64 age[2] = {};

	ELECT_LINK(&pool->links[i], *link);
	ELECT_LINK(&fleeting->samples, sample);
	if (sample.holder.backend.query && lacks_statement(&link->holder))
		*link = sample;
	if (pool->sum.cause.kind != CAUSE_DEADLOCK) {
		link->nr_locks = pool->nr_locks[i] > 1 ? pool->nr_locks[i] : 0;
		link->addr = link->nr_locks ? 0 : pool->last_addrs[i];
	}
	ELECT(&fleeting->ages, age);
	if (age[1] && age[0] == link->holder.tid)
		link->holder.backend.transaction_ns = age[1];
	if (!fleeting->object.leader)
		return;
	link->object = (const char *)fleeting->object.leader;
	if (fleeting->object.lead < fleeting->total / 2)
		link->object = link__several(link);
}

/* @ns is the time of the part, and of those that it stands for. */
static void vote(struct pool *pool, const struct finding *part, u64 ns)
{
	struct party waiters = part->waiters, peer = part->cause.peer;

	/* Its details are right only together. The shortest chain is the cycle alone. */
	if (part->cause.kind == CAUSE_DEADLOCK) {
		if (part->nr_links < pool->sum.nr_links)
			take_details(&pool->sum, part);
		return;
	}
	if (waiters.backend.is_sample) {
		VOTE_PARTY(&pool->waiter_samples, waiters, ns);
		waiters.backend = (struct backend){};
	}
	VOTE_PARTY(&pool->waiters, waiters, ns);
	VOTE(&pool->place, part->cause.place, ns);
	/* A look may meet a sleep for the disk whose file no probe has seen. */
	if (part->cause.object || part->cause.kind != CAUSE_DISK)
		VOTE(&pool->object, part->cause.object, ns);
	VOTE_PARTY(&pool->peer, peer, ns);
	for (u32 i = 0; i < part->nr_links; i++)
		vote_on_link(pool, i, part->chain[i], ns);
}

static void count_votes(struct pool *pool)
{
	struct finding *sum = &pool->sum;
	u32 tid = sum->nr_threads == 1 ? sum->waiters.tid : 0;
	struct party sample = {};

	ELECT_PARTY(&pool->waiters, sum->waiters);
	ELECT_PARTY(&pool->waiter_samples, sample);
	if (sample.backend.query && lacks_statement(&sum->waiters))
		sum->waiters = sample;
	ELECT(&pool->place, sum->cause.place);
	ELECT(&pool->object, sum->cause.object);
	ELECT_PARTY(&pool->peer, sum->cause.peer);
	for (u32 i = 0; i < sum->nr_links; i++)
		elect_link(pool, i);
	if (sum->cause.kind != CAUSE_DEADLOCK)
		sum->waiters.tid = tid ?: sum->waiters.tid & GOROUTINE_BIT;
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

/* Many servers number their workers, which hold a lock in turn. */
static void key_of(const struct finding *part, struct finding_key *key)
{
	finding__key(part, key);
	for (u32 i = 0; i < key->nr_links; i++)
		key->links[i].holder = name_without_number(key->links[i].holder);
}

static struct pool *pool_of(struct findings *findings, const struct finding *part, bool is_skipped,
			    bool may_fail)
{
	struct finding_key key;
	struct pool *pool;

	key_of(part, &key);
	if (is_preempted(part))
		key.function = NULL;
	if (is_skipped)
		key.kind = NR_CAUSE_KINDS;
	pool = map__find(&findings->pools, &key, finding_key__size(&key));
	if (pool || (may_fail && map__size(&findings->pools) >= MAX_POOLS))
		return pool;
	pool = map__add(&findings->pools, &key, finding_key__size(&key), sizeof(*pool));
	take_details(&pool->sum, part);
	pool->is_skipped = is_skipped;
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

	add_time(findings, pool_of(findings, &rest, false, false), part);
}

/* The waiters that one look has met share their holder, and so are one sample. */
static void count_sample(struct findings *findings, struct pool *pool, u64 look)
{
	const u64 key[] = { (u64)pool, MAX_LINKS, look };

	if (map__find(&findings->members, key, sizeof(key)))
		return;
	if (map__size(&findings->members) < MAX_MEMBERS)
		map__add(&findings->members, key, sizeof(key), 0);
	else if (pool->nr_samples)
		return;
	pool->nr_samples++;
}

void findings__add(struct findings *findings, const struct finding *part, struct basis basis)
{
	struct pool *pool = pool_of(findings, part, basis.is_skipped, true);

	if (!pool) {
		add_overflow(findings, part);
		return;
	}
	if (part->wait_ns) {
		add_time(findings, pool, part);
		count_locks(findings, pool, part);
		vote(pool, part, part->wait_ns * (basis.weight + 1));
	}
	pool->stands_for_ns += part->wait_ns * basis.weight;
	pool->nr_samples += part->wait_ns && basis.weight;
	if (basis.look) {
		pool->sum.estimated_ns += part->wait_ns;
		count_sample(findings, pool, basis.look);
	}
	for (const struct cpu_sample *at = basis.samples.at; at != basis.samples.end; at++)
		add_spot(findings, pool, (struct spot){ at->place, at->stamp.kind, at->weight });
	if (is_preempted(part) && part->cause.place.stack)
		add_spot(findings, pool,
			 (struct spot){ part->cause.place, part->cause.kind,
					part->wait_ns * (basis.weight + 1) });
}

static u64 scale(u64 value, u64 part, u64 whole)
{
	return (unsigned __int128)value * part / whole;
}

struct chain_sum {
	struct pool *skipped;
	u64 stands_for_ns; /* of the pools that have not had their share yet */
};

static struct chain_sum *chain_of(struct map *chains, const struct pool *pool)
{
	struct finding_key key;

	key_of(&pool->sum, &key);
	key.kind = 0;
	key.function = NULL;
	return map__get(chains, &key, finding_key__size(&key), sizeof(struct chain_sum));
}

static void give_share(struct pool *pool, struct chain_sum *chain)
{
	struct finding *rest = &chain->skipped->sum, *sum = &pool->sum;
	u64 ns = MIN(scale(rest->wait_ns, pool->stands_for_ns, chain->stands_for_ns),
		     pool->stands_for_ns * MAX_STRETCH);
	u64 count = ns ? scale(rest->count, ns, rest->wait_ns) : 0;

	chain->stands_for_ns -= pool->stands_for_ns;
	sum->wait_ns += ns;
	sum->estimated_ns += ns;
	sum->count += count;
	sum->nr_threads = MAX(sum->nr_threads, rest->nr_threads);
	sum->has_mixed_names = finding__mixes_names(sum, rest);
	for (u32 i = 0; i < sum->nr_links; i++)
		pool->nr_locks[i] = MAX(pool->nr_locks[i], chain->skipped->nr_locks[i]);
	rest->wait_ns -= ns;
	rest->count -= count;
	rest->max_ns = MIN(rest->max_ns, rest->wait_ns);
	rest->estimated_ns = MIN(rest->estimated_ns, rest->wait_ns);
}

static void share_out_skipped(struct findings *findings)
{
	struct map chains = {};
	struct pool *pool;

	map__for_each(pool, &findings->pools) {
		if (pool->is_skipped)
			chain_of(&chains, pool)->skipped = pool;
		else if (pool->stands_for_ns)
			chain_of(&chains, pool)->stands_for_ns += pool->stands_for_ns;
	}
	map__for_each(pool, &findings->pools) {
		struct chain_sum *chain = pool->stands_for_ns ? chain_of(&chains, pool) : NULL;

		if (chain && chain->skipped)
			give_share(pool, chain);
	}
	map__clear(&chains);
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
		share.wait_ns = scale(left_ns, spot->weight, weight);
		share.estimated_ns =
			scale(pool->sum.estimated_ns, share.wait_ns, pool->sum.wait_ns);
		/* It has fewer of the samples, so its error is a larger part of it. */
		share.error_ns =
			pool->sum.error_ns * sqrt((double)share.wait_ns / pool->sum.wait_ns);
		share.error_ns = MIN(share.error_ns, share.estimated_ns);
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

	share_out_skipped(findings);
	map__for_each(pool, &findings->pools) {
		count_votes(pool);
		pool->sum.error_ns = pool->sum.estimated_ns * 2 / sqrt(MAX(pool->nr_samples, 4));
		if (diagnosis && pool->sum.wait_ns && map__size(&pool->spots))
			share_out(pool, diagnosis);
		else if (diagnosis && pool->sum.wait_ns)
			diagnosis__add(diagnosis, &pool->sum);
		map__clear(&pool->spots);
	}
	if (diagnosis) {
		diagnosis->nr_waiters = map__size(&findings->waiters) - findings->nr_goroutines;
		diagnosis->nr_goroutines = findings->nr_goroutines;
	}
	map__clear(&findings->pools);
	map__clear(&findings->members);
	map__clear(&findings->waiters);
	*findings = (struct findings){};
}
