// SPDX-License-Identifier: GPL-2.0
#include "event/pressure.h"
#include "base/units.h"

#define LATEST_RECORD_NS (10 * NSEC_PER_MSEC)
#define MAX_THREADS 32768

struct times {
	u64 blocked, ended;
	u64 since; /* it may block again and again in one wait */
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

	if (time > times->ended)
		times->since = times->since > times->ended ? MIN(times->since, time) : time;
	times->blocked = MAX(times->blocked, time);
}

void pressure__end_wait(struct pressure *pressure, u32 id, u64 time)
{
	struct times *times = times_of(pressure, id);

	times->ended = MAX(times->ended, time);
	if (times->since <= times->ended)
		times->since = times->blocked;
}

void pressure__list(const struct pressure *pressure, u64 now, u64 age, blocked_vec *blocked)
{
	const struct times *times;

	map__for_each(times, &pressure->threads) {
		if (times->blocked > times->ended && times->since + age <= now)
			vec__push(blocked,
				  (struct blocked){ *(const u32 *)map__key(times), times->since });
	}
}

void pressure__prune(struct pressure *pressure, u64 now)
{
	struct times *times, *next;

	map__for_each_safe(times, next, &pressure->threads) {
		/* By now, any record from before its end has come. */
		if (times->blocked <= times->ended && times->ended + LATEST_RECORD_NS < now)
			map__remove(&pressure->threads, times);
	}
}

void pressure__release(struct pressure *pressure)
{
	map__clear(&pressure->threads);
}
