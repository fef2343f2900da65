/* SPDX-License-Identifier: GPL-2.0 */
/* What the workloads share. Each has a right answer that is known beforehand. */
#ifndef PERF_LOCKS_TESTS_WORKLOADS_WORKLOAD_H
#define PERF_LOCKS_TESTS_WORKLOADS_WORKLOAD_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define must(condition)                     \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			exit(1);            \
		}                           \
	} while (0)

static inline long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline void sleep_ms(long ms)
{
	struct timespec left = { ms / 1000, ms % 1000 * 1000000 };

	while (nanosleep(&left, &left))
		;
}

static inline pthread_t spawn(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, run, arg));
	return thread;
}

static inline long number_arg(int argc, char **argv, int index, long otherwise)
{
	return index < argc ? strtol(argv[index], NULL, 10) : otherwise;
}

/* With LINGER set, the workload stays as it is for good. It opens that pipe to say so. */
static inline void linger(void)
{
	const char *path = getenv("LINGER");
	FILE *idle;

	if (!path)
		return;
	idle = fopen(path, "w");
	must(idle && !fclose(idle));
	for (;;)
		pause();
}

/* Returns once that thread of ours sleeps, so that a wait's length does not depend on the load. */
static inline void await_sleep(const volatile int *tid)
{
	char path[64], state = 'R';

	while (state == 'R') {
		FILE *stat;

		sleep_ms(1);
		if (!*tid)
			continue;
		snprintf(path, sizeof(path), "/proc/self/task/%d/status", *tid);
		stat = fopen(path, "r");
		must(stat && fscanf(stat, "%*[^\n]\n%*[^\n]\nState: %c", &state) == 1);
		fclose(stat);
	}
}

#endif
