// SPDX-License-Identifier: GPL-2.0
/*
 * Until a path has been learned, each of its waits pays for the kernel's unwinder. And on a machine
 * that is busy enough to trace, the main thread may be held up for seconds. So a thread with
 * nothing else to do takes the samples: often while they teach something, and else more seldom.
 */
#include "source/kernel/tutor.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"

#include <string.h>

#define SHORTEST_PAUSE_NS NSEC_PER_MSEC
#define LONGEST_PAUSE_NS NSEC_PER_SEC

static bool take_samples(struct tutor *tutor)
{
	u64 before = tutor->learner.nr_lessons;

	for (struct frame_sample *sample = tutor->samples; sample < tutor->samples + NR_SAMPLES;
	     sample++) {
		if (__atomic_load_n(&sample->state, __ATOMIC_ACQUIRE) != SAMPLE_READY)
			continue;
		frame_learner__learn(&tutor->learner, sample);
		__atomic_store_n(&sample->state, SAMPLE_FREE, __ATOMIC_RELEASE);
	}
	return tutor->learner.nr_lessons != before;
}

static void *teach(void *arg)
{
	struct tutor *tutor = arg;
	u64 last_lesson = now_ns();
	struct timespec next;

	proc__hasten_thread();
	do {
		u64 now = now_ns();

		if (take_samples(tutor))
			last_lesson = now;
		next = deadline_in(
			MIN(SHORTEST_PAUSE_NS + (now - last_lesson) / 16, LONGEST_PAUSE_NS));
	} while (sem_clockwait(&tutor->must_end, CLOCK_MONOTONIC, &next));
	return NULL;
}

int tutor__start(struct tutor *tutor, struct frame_sample *samples)
{
	int err;

	tutor->samples = samples;
	sem_init(&tutor->must_end, 0, 0);
	err = pthread_create(&tutor->thread, NULL, teach, tutor);
	if (!err)
		return 0;
	tutor->samples = NULL;
	return fail(err, "cannot start the thread that learns the kernel's frames: %s",
		    strerror(err));
}

void tutor__stop(struct tutor *tutor)
{
	if (!tutor->samples)
		return;
	sem_post(&tutor->must_end);
	pthread_join(tutor->thread, NULL);
}
