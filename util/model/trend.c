// SPDX-License-Identifier: GPL-2.0
/*
 * Whether a change is more than two runs of one program would show.
 *
 * Each run is taken as a sample of waits that come at random. The variance of its total is then the
 * sum of their squares. Threads that wait at one time mostly wait for one holder, so that is
 * multiplied by their mean number. What drifts from run to run does not show within one, so there
 * is a floor too.
 *
 * The scheduler's delay is left out: a fix that lets more threads run makes it grow.
 */
#include "model/diff.h"

#include <math.h>

#define DEVIATIONS 2
#define DRIFT 0.15
/* Of the larger total, and of one thread's time. */
#define LEAST_SHARE 0.01
#define LEAST_NS_A_SECOND 1e5

const char *const trend_names[NR_TRENDS] = { "unchanged", "better", "worse", "mixed" };

struct estimate {
	double value, variance;
};

double squares_of(double count, double total, double max)
{
	double mean = total / MAX(count, 1), above = MAX(max - mean, 0);

	/* As if spread exponentially, with the longest on top; but no wider than its range allows.
	 */
	return count *
	       (mean * mean + MIN(mean * above, mean * mean + above * above / MAX(count, 1)));
}

static double crowd_of(const struct side *side)
{
	return MAX(side__held_rate(side) / NSEC_PER_SEC, 1);
}

static struct estimate rate_of(const struct side *side)
{
	return (struct estimate){ side__held_rate(side),
				  side->squares * crowd_of(side) / side->seconds / side->seconds };
}

static struct estimate mean_of(const struct side *side)
{
	double mean = (side->wait_ns - side->delay_ns) / MAX(side->waits, 1);

	/* One wait tells nothing of how they vary. */
	if (side->waits < 2)
		return (struct estimate){ mean, INFINITY };
	return (struct estimate){ mean, MAX(side->squares / side->waits - mean * mean, 0) *
						crowd_of(side) / side->waits };
}

/* 1 if it has risen, -1 if it has fallen, and 0 within the noise. */
static int direction(struct estimate old, struct estimate new)
{
	double noise = MAX(DEVIATIONS * sqrt(old.variance + new.variance),
			   DRIFT * MAX(old.value, new.value));

	return fabs(new.value - old.value) > noise ? CMP(new.value, old.value) : 0;
}

enum trend change__judge(const struct change *change, double scale)
{
	struct estimate old = rate_of(&change->old), new = rate_of(&change->new);
	int rate = direction(old, new),
	    mean = direction(mean_of(&change->old), mean_of(&change->new));

	if (fabs(new.value - old.value) < MAX(LEAST_SHARE * scale, LEAST_NS_A_SECOND))
		return TREND_UNCHANGED;
	/* A few waits say little of their rate, but may say much of their length. */
	old.variance = new.variance = 0;
	if (!rate && mean == direction(old, new))
		rate = mean;
	if (rate > 0)
		return mean < 0 ? TREND_MIXED : TREND_WORSE;
	return rate ? TREND_BETTER : TREND_UNCHANGED;
}
