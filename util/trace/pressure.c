// SPDX-License-Identifier: GPL-2.0
#include "trace/pressure.h"
#include "base/units.h"

#define PERIOD_NS (200 * NSEC_PER_MSEC)
/* Waits count if they come to this part of the CPUs' time, or if one has been open this long. */
#define HIGH_PERCENT 2
#define STALL_NS (10 * NSEC_PER_MSEC)
#define MAX_THREADS 4096

struct times {
	u64 blocked, ended;
};

static struct times *times_of(struct pressure *pressure, u32 id)
{
	if (map__size(&pressure->threads) >= MAX_THREADS)
		map__remove(&pressure->threads, map__next(&pressure->threads, NULL));
	return map__get(&pressure->threads, &id, sizeof(id), sizeof(struct times));
}

void pressure__block(struct pressure *pressure, u32 id, u64 time)
{
	struct times *times = times_of(pressure, id);

	times->blocked = MAX(times->blocked, time);
}

void pressure__end_wait(struct pressure *pressure, u32 id, u64 time)
{
	struct times *times = times_of(pressure, id);

	times->ended = MAX(times->ended, time);
}

static bool has_stall(struct pressure *pressure, u64 now)
{
	struct times *times = map__next(&pressure->threads, NULL), *next;

	for (; times; times = next) {
		next = map__next(&pressure->threads, times);
		if (times->blocked > times->ended && times->blocked + STALL_NS < now)
			return true;
		/* By now, any record from before its end has come. */
		if (times->blocked <= times->ended && times->ended + STALL_NS < now)
			map__remove(&pressure->threads, times);
	}
	return false;
}

bool pressure__is_low(struct pressure *pressure, u64 now, int nr_cpus)
{
	if (!pressure->period_start || pressure->has_standing_wait || has_stall(pressure, now) ||
	    pressure->waited_ns > PERIOD_NS / 100 * HIGH_PERCENT * nr_cpus)
		pressure->high_until = now + PERIOD_NS;
	pressure->has_standing_wait = false;
	if (now - pressure->period_start >= PERIOD_NS) {
		pressure->period_start = now;
		pressure->waited_ns = 0;
	}
	return now >= pressure->high_until;
}

void pressure__release(struct pressure *pressure)
{
	map__clear(&pressure->threads);
}
