/* SPDX-License-Identifier: GPL-2.0 */
/* The thread that gives the probes' samples to the frame learner. */
#ifndef PERF_LOCKS_LOCKS_KERNEL_FRAME_WORKER_H
#define PERF_LOCKS_LOCKS_KERNEL_FRAME_WORKER_H

#include "locks/kernel/frames.h"

#include <pthread.h>
#include <semaphore.h>

struct frame_worker {
	struct frame_learner learner;
	struct frame_sample *samples; /* NR_SAMPLES of them; NULL until it runs */
	pthread_t thread;
	sem_t must_end;
};

/* After its learner has been set. */
int frame_worker__start(struct frame_worker *worker, struct frame_sample *samples);
void frame_worker__stop(struct frame_worker *worker);

#endif
