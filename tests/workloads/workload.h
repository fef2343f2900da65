/* SPDX-License-Identifier: GPL-2.0 */
/* What the workloads share. Each has a right answer that is known beforehand. */
#ifndef PERF_LOCKS_TESTS_WORKLOADS_WORKLOAD_H
#define PERF_LOCKS_TESTS_WORKLOADS_WORKLOAD_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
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

static inline void move_to_cpu(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

static inline long number_arg(int argc, char **argv, int index, long otherwise)
{
	return index < argc ? strtol(argv[index], NULL, 10) : otherwise;
}

/* With LINGER set, the workload stays as it is for good. It opens that file to say so. */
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

/*
 * A busy host makes a wait longer than was planned, so no constant bounds it from above. A workload
 * reads the clock before its lock call and calls this after it: no true figure is greater. KIND is
 * "wait" or "hold". The record goes to the file that MEASURED names, where the harness finds it.
 */
static inline void measure(const char *kind, const char *name, long long since)
{
	long long ns = now_ns() - since;
	const char *path = getenv("MEASURED");
	char line[128];
	int fd, length;

	if (!path)
		return;
	length = snprintf(line, sizeof(line),
			  "{\"kind\": \"%s\", \"name\": \"%s\", \"ns\": %lld}\n", kind, name, ns);
	fd = open(path, O_WRONLY | O_APPEND);
	must(fd >= 0 && write(fd, line, length) == length);
	close(fd);
}

#define POLL_US 50

enum {
	IN_NO_CALL = -1,
	TASK_GONE = -2
};

/* The system call in which that task sleeps. */
static inline long sleeping_call(int tid)
{
	char path[64], text[16] = "";
	ssize_t length;
	int fd;

	if (!tid)
		return IN_NO_CALL;
	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	fd = open(path, O_RDONLY);
	if (fd < 0) {
		must(errno == ENOENT || errno == ESRCH);
		return TASK_GONE;
	}
	length = read(fd, text, sizeof(text) - 1);
	must(length > 0 || errno == ESRCH);
	close(fd);
	if (length <= 0)
		return TASK_GONE;
	/* It says "running", or -1 for a sleep in a page fault. */
	return text[0] == 'r' ? (long)IN_NO_CALL : strtol(text, NULL, 10);
}

/*
 * Returns once that task sleeps in any system call, or has ended. A wait that is timed from then
 * on is no shorter than planned, whatever the load. The task may yet have to set *tid.
 */
static inline void await_sleep(const volatile int *tid)
{
	while (sleeping_call(*tid) == IN_NO_CALL)
		usleep(POLL_US);
}

/* The same, for one system call. */
static inline void await_call(const volatile int *tid, long number)
{
	for (;;) {
		long call = sleeping_call(*tid);

		if (call == number || call == TASK_GONE)
			return;
		usleep(POLL_US);
	}
}

#endif
