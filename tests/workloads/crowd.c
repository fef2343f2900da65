// SPDX-License-Identifier: GPL-2.0
/*
 * crowd KIND COUNT: exactly COUNT waits, in great numbers.
 *
 *   threads     each by its own thread: all at once for a pthread mutex, then for a pipe's
 *   locks       each for its own pthread mutex
 *   forks       each in its own process, for a pthread mutex
 *   slow-forks  the same, 30 ms after each fork
 *   late-forks  the same, with the first process long gone when the others come
 *   pipes       each for the mutex of its own pipe
 *   pipe-forks  each in its own process, for a pipe's mutex
 */
#include "workload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Within the usual limit on open files. */
#define PIPES_AT_ONCE 400

static pthread_mutex_t crowd_lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2], sockets[2];
static volatile int last_tid;

/* Returns once that task sleeps in that system call. */
static void await_call(const volatile int *tid, long number)
{
	for (;; sched_yield()) {
		char path[64], text[16] = "";
		int fd;

		if (!*tid)
			continue;
		snprintf(path, sizeof(path), "/proc/%d/syscall", *tid);
		fd = open(path, O_RDONLY);
		must(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
		close(fd);
		if (strtol(text, NULL, 10) == number)
			return;
	}
}

static __attribute__((noinline)) void wait_once(pthread_mutex_t *mutex)
{
	const struct timespec long_ago = { 1, 0 };

	pthread_mutex_lock(mutex);
	must(pthread_mutex_timedlock(mutex, &long_ago) == ETIMEDOUT);
	pthread_mutex_unlock(mutex);
}

static void *want_the_lock(void *unused)
{
	pthread_mutex_lock(&crowd_lock);
	pthread_mutex_unlock(&crowd_lock);
	return unused;
}

static void *want_the_pipe(void *unused)
{
	last_tid = gettid();
	fcntl(ends[0], F_GETPIPE_SZ);
	return unused;
}

static void *splice_a_byte(void *unused)
{
	last_tid = gettid();
	splice(sockets[0], NULL, ends[1], NULL, 1, 0);
	return unused;
}

/* splice() keeps the pipe's mutex until the socket has a byte. */
static pthread_t hold_the_pipe(void)
{
	pthread_t holder;

	last_tid = 0;
	holder = spawn(splice_a_byte, NULL);
	await_call(&last_tid, SYS_splice);
	last_tid = 0;
	return holder;
}

static void release_the_pipe(pthread_t holder)
{
	char byte;

	must(write(sockets[1], "", 1) == 1);
	pthread_join(holder, NULL);
	must(read(ends[0], &byte, 1) == 1);
}

static void queue_up(long count, void *(*job)(void *))
{
	pthread_t *all = calloc(count, sizeof(*all)), holder = hold_the_pipe();
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_mutex_lock(&crowd_lock);
	for (long i = 0; i < count; i++)
		must(!pthread_create(&all[i], &small, job, NULL));
	sleep_ms(1000);
	linger();
	pthread_mutex_unlock(&crowd_lock);
	release_the_pipe(holder);
	for (long i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	free(all);
}

static void threads(long count)
{
	queue_up(count, want_the_lock);
	queue_up(count, want_the_pipe);
}

static void locks(long count)
{
	pthread_mutex_t *many = calloc(count, sizeof(*many));

	for (long i = 0; i < count; i++)
		wait_once(&many[i]);
	free(many);
}

static void wait_in_a_child(long after_ms)
{
	if (!fork()) {
		if (after_ms)
			sleep_ms(after_ms);
		wait_once(&crowd_lock);
		_exit(0);
	}
	wait(NULL);
}

static void forks(long count)
{
	for (long i = 0; i < count; i++)
		wait_in_a_child(0);
}

static void slow_forks(long count)
{
	for (long i = 0; i < count; i++)
		wait_in_a_child(30);
}

static void late_forks(long count)
{
	wait_in_a_child(0);
	sleep_ms(13000);
	forks(count - 1);
}

/* A child keeps our pipes open until we end, so that no later one gets their addresses. */
static void hand_over_pipes(int first)
{
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	must(!close_range(first, ~0U, 0));
}

static void pipes(long count)
{
	int first = dup(0);

	for (long i = 1; i <= count; i++) {
		pthread_t holder, waiter;

		must(!pipe(ends));
		holder = hold_the_pipe();
		waiter = spawn(want_the_pipe, NULL);
		await_call(&last_tid, SYS_fcntl);
		release_the_pipe(holder);
		pthread_join(waiter, NULL);
		if (i % PIPES_AT_ONCE == 0)
			hand_over_pipes(first);
	}
}

static void pipe_forks(long count)
{
	for (long i = 0; i < count; i++) {
		pthread_t holder = hold_the_pipe();
		int child = fork();

		if (!child) {
			want_the_pipe(NULL);
			_exit(0);
		}
		await_call(&child, SYS_fcntl);
		release_the_pipe(holder);
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} kinds[] = {
		{ "threads", threads },	      { "locks", locks },	    { "forks", forks },
		{ "slow-forks", slow_forks }, { "late-forks", late_forks }, { "pipes", pipes },
		{ "pipe-forks", pipe_forks },
	};

	must(!pipe(ends) && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	for (size_t i = 0; argc > 1 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (strcmp(argv[1], kinds[i].name))
			continue;
		kinds[i].run(number_arg(argc, argv, 2, 1));
		/* Long enough for a tracer to read our maps. */
		sleep_ms(100);
		return 0;
	}
	return 2;
}
