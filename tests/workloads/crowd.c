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
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Within the usual limit on open files. */
#define PIPES_AT_ONCE 400

static pthread_mutex_t crowd_lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2], sockets[2];
static int last_tid;
static long first_timeout_ns = 30000;

static long voluntary_switches(void)
{
	struct rusage usage;

	must(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

/*
 * Sleeps exactly once, for a mutex that it holds itself. A timeout that passes before the thread
 * has left the CPU makes no sleep, so it tries again with a longer one.
 */
static __attribute__((noinline)) void wait_once(pthread_mutex_t *mutex)
{
	long before, ahead_ns = first_timeout_ns;

	pthread_mutex_lock(mutex);
	before = voluntary_switches();
	do {
		struct timespec limit;

		clock_gettime(CLOCK_REALTIME, &limit);
		limit.tv_nsec += ahead_ns;
		limit.tv_sec += limit.tv_nsec / 1000000000;
		limit.tv_nsec %= 1000000000;
		must(pthread_mutex_timedlock(mutex, &limit) == ETIMEDOUT);
		ahead_ns *= 2;
	} while (voluntary_switches() == before);
	pthread_mutex_unlock(mutex);
}

static void *want_the_lock(void *tid)
{
	*(volatile int *)tid = gettid();
	pthread_mutex_lock(&crowd_lock);
	pthread_mutex_unlock(&crowd_lock);
	return NULL;
}

static void *want_the_pipe(void *tid)
{
	*(volatile int *)tid = gettid();
	fcntl(ends[0], F_GETPIPE_SZ);
	return NULL;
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

/* Releases nothing until every thread sleeps in that system call. */
static void queue_up(long count, void *(*job)(void *), long call)
{
	pthread_t *all = calloc(count, sizeof(*all)), holder = hold_the_pipe();
	int *tids = calloc(count, sizeof(*tids));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_mutex_lock(&crowd_lock);
	for (long i = 0; i < count; i++)
		must(!pthread_create(&all[i], &small, job, &tids[i]));
	for (long i = 0; i < count; i++)
		await_call(&tids[i], call);
	linger();
	pthread_mutex_unlock(&crowd_lock);
	release_the_pipe(holder);
	for (long i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	free(tids);
	free(all);
}

static void threads(long count)
{
	queue_up(count, want_the_lock, SYS_futex);
	queue_up(count, want_the_pipe, SYS_fcntl);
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
		/* A new process takes page faults on its way into the kernel. */
		first_timeout_ns *= 5;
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
	/* They are few, so none need be hurried. */
	first_timeout_ns = 2000000;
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
		waiter = spawn(want_the_pipe, &last_tid);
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
			want_the_pipe(&last_tid);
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

	/* By default, each of our short sleeps would take 50 microseconds more. */
	must(!prctl(PR_SET_TIMERSLACK, 1));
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
