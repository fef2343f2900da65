// SPDX-License-Identifier: GPL-2.0
/*
 * What the removal of a bottleneck is worth, from one passive trace.
 *
 * The threads are taken to be a closed loop: each begins its next piece of work when it has ended
 * one. If the throughput grows by a factor g, then so does the use of everything that the work
 * needs. So g is at most the least of these:
 *
 *   threads   their time / their time less this waiting
 *   CPUs      (their running time + the idle CPU time) / their running time less what the waits
 * cost locks     1 / the share of the time for which the next bottleneck's lock is held
 *
 * The trace has that lock's queue, and not its holds. A queue of mean length q goes with a share u
 * where q = u² / (1 - u), if threads come at random.
 */
#include "model/bottleneck.h"
#include "model/time_group.h"

#include <fnmatch.h>
#include <math.h>

#define LEAST_GAIN 1.1
/* With less of the full CPUs' time, it is other programs that have them, and they could give way.
 */
#define LEAST_PERCENT_OF_BUSY 55
/* On CPUs that mostly idle, work begins with cold caches, and takes several times its usual time.
 */
#define LEAST_PERCENT_IN_USE 35
/* The waits of the last thread cannot be all of the time. */
#define MOST_WAITING 0.99
/* A sleep, a wake-up and two switches, with cold caches on a virtual machine. */
#define CPU_NS_OF_A_WAIT 10000

static double limit_by_lock(const struct bottleneck *next, u64 duration)
{
	double queue = (double)next->wait_ns / duration;

	return 2 / (sqrt(queue * queue + 4 * queue) - queue);
}

/* Two sections of one lock are not two limits: the shorter queues only because of the longer. */
static const struct bottleneck *next_of(const bottleneck_vec *all,
					const struct bottleneck *bottleneck)
{
	const struct bottleneck_key *key = &bottleneck->key;

	for (size_t i = 0; i < MIN(all->nr, MAX_LINKS); i++) {
		const struct bottleneck *other = &all->at[i];

		/* Rows, and the locks of a family, are held at the same time. */
		if (!other->key.kind && other->wait_ns && !other->key.table &&
		    !bottleneck__link(other).nr_locks && other != bottleneck &&
		    (!key->lock || other->key.lock != key->lock))
			return other;
	}
	return NULL;
}

static void limit(struct bottleneck *bottleneck, double gain, enum gain_limit by)
{
	if (bottleneck->gain_limit && gain >= bottleneck->gain)
		return;
	bottleneck->gain = gain;
	bottleneck->gain_limit = by;
}

/* Its findings may have the same threads, unless those differ in their names. */
static u64 count_waiters(const struct bottleneck *bottleneck, const finding_list *findings)
{
	struct map by_name = {};
	u64 nr = 0;

	vec__for_each(index, &bottleneck->findings) {
		const struct finding *finding = findings->at[*index];
		const char *name = name_without_number(finding->waiters.comm);
		u32 *most = map__get(&by_name, &name, sizeof(name), sizeof(*most));

		nr += finding->nr_threads - MIN(finding->nr_threads, *most);
		*most = MAX(*most, finding->nr_threads);
	}
	map__clear(&by_name);
	return nr;
}

static bool is_of_transaction(const struct bottleneck *bottleneck)
{
	const struct link *last = finding__last_link(bottleneck->main);

	return lock_type__is_of_transaction(last->type, last->source);
}

/*
 * Where most of @waited is for one lock of a transaction, the rest is for others that are kept as
 * long, or for the server's own that guard the queues.
 */
static bool brings_all_waiting(const struct bottleneck *bottleneck, double waited)
{
	return is_of_transaction(bottleneck) && bottleneck->wait_ns > waited / 2;
}

static double limit_by_threads(const struct bottleneck *bottleneck, double threads_ns,
			       double waited, u64 duration)
{
	/* Where nearly all time is waiting, a small error of its estimate is a large factor. */
	double saved = brings_all_waiting(bottleneck, waited) ?
			       waited :
			       bottleneck->wait_ns + bottleneck->error_ns;

	/* What a transaction does cannot be moved out from under its locks, so a fix saves that
	 * too. */
	if (is_of_transaction(bottleneck))
		saved += MIN(duration, bottleneck->wait_ns);
	return 1 / (1 - MIN(saved / threads_ns, MOST_WAITING));
}

/* A contended lock also costs spinning, and futex calls that end in no sleep. */
static double time_in_locking_code(const struct diagnosis *diagnosis)
{
	const struct time_group *group;
	double ns = 0;

	map__for_each(group, &diagnosis->groups) {
		const char *call = group->who.place.call;

		if (group->doing.activity == ACTIVITY_RUNNING && call &&
		    !fnmatch("*@(mutex|rwlock|futex)*", call, FNM_EXTMATCH | FNM_CASEFOLD))
			ns += group->ns;
	}
	return ns;
}

void bottlenecks__predict(bottleneck_vec *all, const finding_list *findings,
			  const struct diagnosis *diagnosis, u64 duration)
{
	double running = diagnosis->time_in[ACTIVITY_RUNNING], idle = diagnosis->idle_cpu_ns;
	bool is_crowded_out = running * 100 < (diagnosis->cpu_ns - idle) * LEAST_PERCENT_OF_BUSY;
	double locking = time_in_locking_code(diagnosis), waited = 1;

	if (!diagnosis->cpu_ns || running <= 0 || diagnosis->is_of_machine ||
	    diagnosis->nr_goroutines)
		return;
	vec__for_each(bottleneck, all)
		waited += bottleneck->wait_ns;
	vec__for_each(bottleneck, all) {
		const struct bottleneck *next = next_of(all, bottleneck);
		double threads_ns = MIN((double)count_waiters(bottleneck, findings) * duration,
					(double)diagnosis__thread_time(diagnosis));
		double wasted = MIN(MAX((double)bottleneck->count * CPU_NS_OF_A_WAIT,
					locking * bottleneck->wait_ns / waited),
				    running / 2);

		/* In a hang, nothing gets done that could be multiplied. */
		if (bottleneck->key.kind || bottleneck->before_ns || threads_ns <= 0 ||
		    bottleneck->max_ns > duration / 2 ||
		    link__is(finding__last_link(bottleneck->main), KIND_PTHREAD_SPIN))
			continue;
		if (running * 100 >= (running + idle) * LEAST_PERCENT_IN_USE)
			limit(bottleneck, (running + idle) / (running - wasted), GAIN_LIMIT_CPU);
		limit(bottleneck, limit_by_threads(bottleneck, threads_ns, waited, duration),
		      GAIN_LIMIT_THREADS);
		if (next && !brings_all_waiting(bottleneck, waited))
			limit(bottleneck, limit_by_lock(next, duration), GAIN_LIMIT_LOCK);
		if (bottleneck->gain_limit == GAIN_LIMIT_CPU && is_crowded_out &&
		    bottleneck__gains_nothing(bottleneck))
			bottleneck->gain_limit = GAIN_UNKNOWN;
	}
}

bool bottleneck__gains_nothing(const struct bottleneck *bottleneck)
{
	return bottleneck->gain_limit && bottleneck->gain < LEAST_GAIN;
}
