// SPDX-License-Identifier: GPL-2.0
/*
 * What the removal of a bottleneck is worth, from one passive trace.
 *
 * The threads are taken to be a closed loop: each begins its next piece of work when it has ended
 * one. If the throughput grows by a factor g, then so does the use of everything that the work
 * needs. So g is at most the least of these:
 *
 *   threads   their time / their time less this waiting
 *   CPUs      (their running time + the idle CPU time) / their running time
 *   locks     1 / the share of the time for which the next bottleneck's lock is held
 *
 * The trace has that lock's queue, and not its holds. A queue of mean length q goes with a share u
 * where q = u² / (1 - u), if threads come at random.
 */
#include "model/bottleneck.h"

#include <math.h>

#define LEAST_GAIN 1.1
/* With less of the full CPUs' time, it is other programs that have them, and they could give way.
 */
#define LEAST_PERCENT_OF_BUSY 55
/* The waits of the last thread cannot be all of the time. */
#define MOST_WAITING 0.99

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

void bottlenecks__predict(bottleneck_vec *all, const struct diagnosis *diagnosis, u64 duration)
{
	double running = diagnosis->time_in[ACTIVITY_RUNNING], idle = diagnosis->idle_cpu_ns;
	double threads = MIN((double)diagnosis->nr_waiters * duration,
			     (double)diagnosis__thread_time(diagnosis));
	bool is_crowded_out = running * 100 < (diagnosis->cpu_ns - idle) * LEAST_PERCENT_OF_BUSY;

	if (!diagnosis->cpu_ns || running <= 0 || threads <= 0 || diagnosis->is_of_machine ||
	    diagnosis->nr_goroutines)
		return;
	vec__for_each(bottleneck, all) {
		const struct bottleneck *next = next_of(all, bottleneck);

		/* In a hang, nothing gets done that could be multiplied. */
		if (bottleneck->key.kind || bottleneck->before_ns ||
		    bottleneck->max_ns > duration / 2)
			continue;
		limit(bottleneck, 1 / (1 - MIN(bottleneck->wait_ns / threads, MOST_WAITING)),
		      GAIN_LIMIT_THREADS);
		limit(bottleneck, 1 + idle / running, GAIN_LIMIT_CPU);
		if (next)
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
