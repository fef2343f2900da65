// SPDX-License-Identifier: GPL-2.0
/*
 * Until a path has been learned, each of its waits pays for the kernel's unwinder. And on a machine
 * that is busy enough to trace, the main thread may be held up for seconds. So a thread with
 * nothing else to do takes the samples: often while they show something new, and else more seldom.
 */
#include "locks/kernel/frame_worker.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"

#include <string.h>

#define SHORTEST_PAUSE_NS NSEC_PER_MSEC
#define LONGEST_PAUSE_NS NSEC_PER_SEC

static bool take_samples(struct frame_worker *worker)
{
	u64 before = worker->learner.nr_changes;

	for (struct frame_sample *sample = worker->samples; sample < worker->samples + NR_SAMPLES;
	     sample++) {
		if (__atomic_load_n(&sample->state, __ATOMIC_ACQUIRE) != SAMPLE_READY)
			continue;
		frame_learner__learn(&worker->learner, sample);
		__atomic_store_n(&sample->state, SAMPLE_FREE, __ATOMIC_RELEASE);
	}
	return worker->learner.nr_changes != before;
}

static void *learn(void *arg)
{
	struct frame_worker *worker = arg;
	u64 last_change = now_ns();
	struct timespec next;

	proc__hasten_thread();
	do {
		u64 now = now_ns();

		if (take_samples(worker))
			last_change = now;
		next = deadline_in(
			MIN(SHORTEST_PAUSE_NS + (now - last_change) / 16, LONGEST_PAUSE_NS));
	} while (sem_clockwait(&worker->must_end, CLOCK_MONOTONIC, &next));
	return NULL;
}

int frame_worker__start(struct frame_worker *worker, struct frame_sample *samples)
{
	int err;

	worker->samples = samples;
	sem_init(&worker->must_end, 0, 0);
	err = pthread_create(&worker->thread, NULL, learn, worker);
	if (!err)
		return 0;
	worker->samples = NULL;
	return fail(err, "cannot start the thread that learns the kernel's frames: %s",
		    strerror(err));
}

void frame_worker__stop(struct frame_worker *worker)
{
	if (!worker->samples)
		return;
	sem_post(&worker->must_end);
	pthread_join(worker->thread, NULL);
}
