/* SPDX-License-Identifier: GPL-2.0 */
/* What the incidents' loads share. A load runs until it is killed. */
#ifndef PERF_LOCKS_TESTS_INCIDENTS_LOAD_H
#define PERF_LOCKS_TESTS_INCIDENTS_LOAD_H

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "../workloads/workload.h"

/* A function that an answer must name. */
#define NAMED __attribute__((noinline))

#define WORKERS 4

struct role {
	const char *name;
	void (*step)(void);
	long pause_ms;
};

struct scenario {
	const char *name;
	void (*start)(void);
};

static inline void *play(void *arg)
{
	const struct role *role = arg;

	must(!prctl(PR_SET_NAME, role->name));
	for (;;) {
		role->step();
		if (role->pause_ms)
			sleep_ms(role->pause_ms);
	}
	return NULL;
}

/* Starts threads of that name, each of which repeats the step and the pause. */
static inline void start_threads(int count, const char *name, void (*step)(void), long pause_ms)
{
	for (int i = 0; i < count; i++) {
		struct role *role = malloc(sizeof(*role));

		must(role);
		*role = (struct role){ name, step, pause_ms };
		spawn(play, role);
	}
}

/* The same for one process, which ends with the calling thread. */
static inline pid_t start_process(const char *name, void (*step)(void), long pause_ms)
{
	pid_t pid = fork();

	must(pid >= 0);
	if (!pid) {
		must(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		play(&(struct role){ name, step, pause_ms });
	}
	return pid;
}

/* Starts the scenario that the first argument names, and then creates the file "ready". */
static inline int run_scenario(const struct scenario *scenarios, int argc, char **argv)
{
	for (const struct scenario *each = scenarios; argc == 2 && each->name; each++) {
		if (strcmp(each->name, argv[1]))
			continue;
		each->start();
		must(!close(creat("ready", 0644)));
		for (;;)
			pause();
	}
	fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
	return 2;
}

#endif
