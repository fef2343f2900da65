/* SPDX-License-Identifier: GPL-2.0 */
/* The thread that gives the probes' samples to the frame learner. */
#ifndef PERF_LOCKS_SOURCE_KERNEL_TUTOR_H
#define PERF_LOCKS_SOURCE_KERNEL_TUTOR_H

#include "source/kernel/frames.h"

#include <pthread.h>
#include <semaphore.h>

struct tutor {
	struct frame_learner learner;
	struct frame_sample *samples; /* NR_SAMPLES of them; NULL until it runs */
	pthread_t thread;
	sem_t must_end;
};

/* After its learner has been set. */
int tutor__start(struct tutor *tutor, struct frame_sample *samples);
void tutor__stop(struct tutor *tutor);

#endif
