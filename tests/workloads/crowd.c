// SPDX-License-Identifier: GPL-2.0
/*
 * crowd KIND COUNT: exactly COUNT waits, in great numbers.
 *
 *   threads  each by its own thread: all at once for a pthread mutex, and then for a pipe's mutex
 *   locks    each for its own pthread mutex
 *   forks    each in its own process, for a pthread mutex
 */
#include "workload.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t crowd_lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2], sockets[2];
static volatile int last_tid;

static __attribute__((noinline)) void wait_once(pthread_mutex_t *mutex)
{
	const struct timespec long_ago = { 1, 0 };

	pthread_mutex_lock(mutex);
	must(pthread_mutex_timedlock(mutex, &long_ago) == ETIMEDOUT);
	pthread_mutex_unlock(mutex);
}

static void *join_the_queue(void *is_pipe)
{
	last_tid = gettid();
	if (is_pipe) {
		fcntl(ends[0], F_GETPIPE_SZ);
	} else {
		pthread_mutex_lock(&crowd_lock);
		pthread_mutex_unlock(&crowd_lock);
	}
	return NULL;
}

static void *hold_the_pipe(void *unused)
{
	last_tid = gettid();
	splice(sockets[0], NULL, ends[1], NULL, 1, 0);
	return unused;
}

static void queue_up(long count, void *is_pipe)
{
	pthread_t *all = calloc(count + 1, sizeof(*all));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_mutex_lock(&crowd_lock);
	last_tid = 0;
	all[count] = spawn(hold_the_pipe, NULL);
	await_sleep(&last_tid);
	for (long i = 0; i < count; i++)
		must(!pthread_create(&all[i], &small, join_the_queue, is_pipe));
	sleep_ms(1000);
	pthread_mutex_unlock(&crowd_lock);
	must(write(sockets[1], "", 1) == 1);
	for (long i = 0; i <= count; i++)
		pthread_join(all[i], NULL);
	free(all);
}

int main(int argc, char **argv)
{
	long count = number_arg(argc, argv, 2, 1);
	pthread_mutex_t *many;

	must(argc > 1 && !pipe(ends) && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	if (!strcmp(argv[1], "threads")) {
		queue_up(count, NULL);
		queue_up(count, ends);
		return 0;
	}
	many = calloc(count, sizeof(*many));
	for (long i = 0; i < count; i++) {
		if (!strcmp(argv[1], "locks")) {
			wait_once(&many[i]);
		} else if (!fork()) {
			wait_once(&crowd_lock);
			_exit(0);
		} else {
			wait(NULL);
		}
	}
	/* Long enough for a tracer to read our maps. */
	sleep_ms(100);
	free(many);
	return 0;
}
