// SPDX-License-Identifier: GPL-2.0
/*
 * sleepers SCENE [MS]: programs in which no lock that we know is the problem. Each ends after MS,
 * or with LINGER set stays as it is.
 *
 *   busy       two threads compute, each under a mutex of its own
 *   pool       twelve threads queue for a semaphore that one other thread hands out, while two
 *              have brief waits for a mutex
 *   leak       five threads wait for a semaphore that nobody posts
 *   futexes    four idle workers sleep on a counter of jobs, which starts at 2
 *   spin       a thread yields in a loop
 *   query      three threads poll a socket that stays silent
 *   exit       three threads wait for a mutex when the program ends
 *   stripes    a thread waits in turn for eight mutexes that have no names
 *   join       a thread waits for another's end on a word that does not hold its id
 *   compute    a thread holds a mutex while it computes, for all of the time
 *   terminal   a thread holds a mutex while it reads from a terminal
 *   interrupt  a thread holds a mutex while it waits for a timer's interrupt
 *   server     a thread holds a mutex while short-lived threads of another process answer it
 */
#include "workload.h"

#include <linux/futex.h>
#include <poll.h>
#include <pty.h>
#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#define APART __attribute__((noinline))
#define NR_STRIPES 8
#define HOLD_MS 40

static pthread_mutex_t book_lock = PTHREAD_MUTEX_INITIALIZER;
static int jobs = 2, ends[2], join_state = 2;
static volatile int waiter_id, joined_id;
static long long deadline;
static sem_t connections;

static APART void crunch_numbers(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

static void *compute(void *unused)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;

	while (now_ns() < deadline) {
		pthread_mutex_lock(&own);
		crunch_numbers();
		pthread_mutex_unlock(&own);
	}
	return unused;
}

static APART void get_connection(void)
{
	must(!sem_wait(&connections));
}

static void *handle_requests(void *unused)
{
	prctl(PR_SET_NAME, "request");
	for (;;)
		get_connection();
	return unused;
}

static void *keep_books(void *unused)
{
	pthread_mutex_lock(&book_lock);
	pthread_mutex_unlock(&book_lock);
	return unused;
}

static APART void await_job(void)
{
	syscall(SYS_futex, &jobs, FUTEX_WAIT_PRIVATE, __atomic_load_n(&jobs, __ATOMIC_RELAXED),
		NULL);
	asm volatile("");
}

static void *work(void *unused)
{
	for (;;)
		await_job();
	return unused;
}

static APART void *spin_for_turn(void *unused)
{
	for (;;)
		sched_yield();
	return unused;
}

static APART void *await_answer(void *unused)
{
	must(poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, -1) < 0);
	return unused;
}

static APART void *take(void *mutex)
{
	waiter_id = gettid();
	pthread_mutex_lock(mutex);
	pthread_mutex_unlock(mutex);
	return NULL;
}

/* One thread waits for @mutex for as long as @hold takes. */
static void hold_during(pthread_mutex_t *mutex, void (*hold)(void))
{
	pthread_t waiter;

	waiter_id = 0;
	pthread_mutex_lock(mutex);
	waiter = spawn(take, mutex);
	await_call(&waiter_id, SYS_futex);
	hold();
	pthread_mutex_unlock(mutex);
	pthread_join(waiter, NULL);
}

static void nap(void)
{
	sleep_ms(HOLD_MS);
}

static void compute_to_end(void)
{
	compute(NULL);
}

static void *end_unnamed(void *unused)
{
	syscall(SYS_set_tid_address, &join_state);
	joined_id = gettid();
	for (;;)
		pause();
	return unused;
}

static void *join_with_lock(void *unused)
{
	pthread_mutex_lock(&book_lock);
	spawn(take, &book_lock);
	for (;;)
		syscall(SYS_futex, &join_state, FUTEX_WAIT, 2, NULL);
	return unused;
}

static void *answer(void *unused)
{
	prctl(PR_SET_NAME, "one-request");
	sleep_ms(HOLD_MS);
	must(write(ends[1], "\n", 1) == 1);
	return unused;
}

static void read_answer(void)
{
	char byte;

	must(read(ends[0], &byte, 1) == 1);
}

static void ask_terminal(void)
{
	pthread_t typist = spawn(answer, NULL);

	read_answer();
	pthread_join(typist, NULL);
}

static void ask_server(void)
{
	must(write(ends[0], "?", 1) == 1);
	read_answer();
}

static void await_timer(void)
{
	struct pollfd timer = { timerfd_create(CLOCK_MONOTONIC, 0), POLLIN, 0 };

	timerfd_settime(timer.fd, 0, &(struct itimerspec){ .it_value.tv_nsec = HOLD_MS * 1000000 },
			NULL);
	must(poll(&timer, 1, -1) == 1);
	close(timer.fd);
}

static void start_server(void)
{
	pid_t server = fork();
	char byte;

	if (server) {
		printf("%d server\n", server);
		return;
	}
	prctl(PR_SET_NAME, "server");
	close(ends[0]);
	while (read(ends[1], &byte, 1) == 1)
		pthread_join(spawn(answer, NULL), NULL);
	_exit(0);
}

static void spawn_all(int nr, void *(*run)(void *))
{
	while (nr--)
		spawn(run, &book_lock);
}

static void run_pool(void)
{
	spawn_all(12, handle_requests);
	while (now_ns() < deadline) {
		pthread_t clerk;

		pthread_mutex_lock(&book_lock);
		clerk = spawn(keep_books, NULL);
		sleep_ms(1);
		pthread_mutex_unlock(&book_lock);
		pthread_join(clerk, NULL);
		sem_post(&connections);
		sleep_ms(HOLD_MS);
	}
}

static void post_jobs(void)
{
	while (now_ns() < deadline) {
		sleep_ms(400);
		__atomic_fetch_add(&jobs, 1, __ATOMIC_RELAXED);
		syscall(SYS_futex, &jobs, FUTEX_WAKE_PRIVATE, 4);
	}
}

static void hold_often(void (*hold)(void))
{
	for (int i = 0; i < NR_STRIPES; i++)
		hold_during(&book_lock, hold);
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	long ms = number_arg(argc, argv, 2, 600);

	deadline = now_ns() + ms * 1000000LL;
	sem_init(&connections, 0, 0);
	must(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	if (!strcmp(scene, "busy")) {
		pthread_t threads[] = { spawn(compute, NULL), spawn(compute, NULL) };

		return pthread_join(threads[0], NULL) || pthread_join(threads[1], NULL);
	} else if (!strcmp(scene, "pool")) {
		run_pool();
	} else if (!strcmp(scene, "leak")) {
		spawn_all(5, handle_requests);
	} else if (!strcmp(scene, "futexes")) {
		spawn_all(4, work);
		post_jobs();
	} else if (!strcmp(scene, "spin")) {
		spawn_all(1, spin_for_turn);
	} else if (!strcmp(scene, "query")) {
		spawn_all(3, await_answer);
	} else if (!strcmp(scene, "exit")) {
		pthread_mutex_lock(&book_lock);
		spawn_all(3, take);
	} else if (!strcmp(scene, "stripes")) {
		pthread_mutex_t *stripes = calloc(NR_STRIPES, sizeof(*stripes));

		for (int i = 0; i < NR_STRIPES; i++)
			hold_during(&stripes[i], nap);
		free(stripes);
	} else if (!strcmp(scene, "join")) {
		spawn_all(1, end_unnamed);
		await_sleep(&joined_id);
		printf("%d joined\n", joined_id);
		fflush(stdout);
		spawn_all(1, join_with_lock);
	} else if (!strcmp(scene, "compute")) {
		hold_during(&book_lock, compute_to_end);
	} else if (!strcmp(scene, "terminal")) {
		must(!openpty(&ends[1], &ends[0], NULL, NULL, NULL));
		hold_often(ask_terminal);
	} else if (!strcmp(scene, "interrupt")) {
		hold_often(await_timer);
	} else {
		must(!strcmp(scene, "server"));
		start_server();
		hold_often(ask_server);
	}
	sleep_ms(now_ns() < deadline ? (deadline - now_ns()) / 1000000 : 0);
	linger();
	return 0;
}
