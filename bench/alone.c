// SPDX-License-Identifier: GPL-2.0
/* Prints how often a second it takes a lock that nobody else wants. So do alone.cc and alone.rs. */
#include "tests/workloads/workload.h"

#define PAIRS 10000000

static void *idle(void *unused)
{
	pause();
	return unused;
}

int main(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	long long start;

	/* With one thread, a library may skip its atomic instructions. */
	spawn(idle, NULL);
	start = now_ns();
	for (int i = 0; i < PAIRS; i++) {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	}
	printf("%.0f\n", PAIRS * 1e9 / (double)(now_ns() - start));
	return 0;
}
