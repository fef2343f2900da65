// SPDX-License-Identifier: GPL-2.0
/*
 * home_made SCENE: locks that a program has made for itself, under names that tell nothing.
 *
 *   condvar, semaphore, futex   three "clerk"s take turns at such a lock, for 20 ms each
 *   openmp                      the same at a critical section, while a fourth waits at its end
 *   wrapped                     the same at a mutex, which they take through grab()
 *   table                       a "clerk" waits 2 ms at each of the 40 mutexes of a table
 *   allocate                    three "clerk"s allocate and free, for 300 ms
 *   gate                        a "clerk" waits for a condition, once
 *
 * Beside each, a pool's "worker"s wait for tasks, which give each other more; and two "stage"s of
 * a pipeline share the pool's code.
 */
#include "workload.h"

#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>

/* musl has no header for these. */
#define FUTEX_WAIT_PRIVATE 128
#define FUTEX_WAKE_PRIVATE 129

#define NAMED __attribute__((noinline, used))
#define NR_CLERKS 3
#define NR_TURNS 8
#define TURN_MS 20
#define NR_BUCKETS 40
#define NR_WORKERS 3

struct queue {
	pthread_mutex_t mutex;
	pthread_cond_t filled;
	void (*task)(void);
};

static const char *scene;
static pthread_mutex_t books = PTHREAD_MUTEX_INITIALIZER, buckets[NR_BUCKETS];
static pthread_cond_t vacant = PTHREAD_COND_INITIALIZER;
static sem_t pass;
static int is_taken, last_clerk;
static volatile int clerk_tid, open_bucket = -1;
static struct queue tasks, first_stage, second_stage;

static bool is(const char *name)
{
	return !strcmp(scene, name);
}

static NAMED void grab(pthread_mutex_t *mutex)
{
	must(!pthread_mutex_lock(mutex));
}

static NAMED void enter(void)
{
	if (is("semaphore")) {
		must(!sem_wait(&pass));
	} else if (is("futex")) {
		while (__atomic_exchange_n(&is_taken, 1, __ATOMIC_ACQUIRE))
			syscall(SYS_futex, &is_taken, FUTEX_WAIT_PRIVATE, 1, NULL);
	} else {
		pthread_mutex_lock(&books);
		while (is_taken)
			pthread_cond_wait(&vacant, &books);
		is_taken = 1;
		must(!pthread_mutex_unlock(&books));
	}
}

static NAMED void leave(void)
{
	if (is("semaphore")) {
		must(!sem_post(&pass));
	} else if (is("futex")) {
		__atomic_store_n(&is_taken, 0, __ATOMIC_RELEASE);
		must(syscall(SYS_futex, &is_taken, FUTEX_WAKE_PRIVATE, 1) >= 0);
	} else {
		pthread_mutex_lock(&books);
		is_taken = 0;
		pthread_mutex_unlock(&books);
		must(!pthread_cond_signal(&vacant));
	}
}

static NAMED void write_entry(long long waited_since)
{
	measure("wait", "clerk", waited_since);
	__atomic_store_n(&last_clerk, gettid(), __ATOMIC_RELAXED);
	sleep_ms(TURN_MS);
	asm volatile("");
}

static NAMED void update_books(void)
{
	long long since = now_ns();

	if (is("openmp")) {
#pragma omp critical
		write_entry(since);
	} else if (is("wrapped")) {
		grab(&books);
		write_entry(since);
		pthread_mutex_unlock(&books);
	} else {
		enter();
		write_entry(since);
		leave();
	}
	/* So that the one that it has woken is next. */
	for (int ms = 0; ms < TURN_MS && __atomic_load_n(&last_clerk, __ATOMIC_RELAXED) == gettid();
	     ms++)
		sleep_ms(1);
}

static NAMED void visit_buckets(void)
{
	for (int i = 0; i < NR_BUCKETS; i++) {
		long long since;

		while (open_bucket < i)
			sched_yield();
		since = now_ns();
		pthread_mutex_lock(&buckets[i]);
		measure("wait", "clerk", since);
	}
}

static NAMED void churn(void)
{
	for (long long until = now_ns() + 300000000; now_ns() < until;) {
		void *volatile block = malloc(100);

		free(block);
	}
}

static void *run_clerk(void *unused)
{
	prctl(PR_SET_NAME, "clerk");
	clerk_tid = gettid();
	if (is("table"))
		visit_buckets();
	else if (is("gate"))
		enter();
	else if (is("allocate"))
		churn();
	else
		for (int i = 0; i < NR_TURNS; i++)
			update_books();
	asm volatile("");
	return unused;
}

static NAMED void push(struct queue *queue, void (*task)(void))
{
	pthread_mutex_lock(&queue->mutex);
	queue->task = task;
	pthread_mutex_unlock(&queue->mutex);
	must(!pthread_cond_signal(&queue->filled));
}

static NAMED void (*pop(struct queue *queue))(void)
{
	void (*task)(void);

	pthread_mutex_lock(&queue->mutex);
	while (!queue->task)
		pthread_cond_wait(&queue->filled, &queue->mutex);
	task = queue->task;
	queue->task = NULL;
	pthread_mutex_unlock(&queue->mutex);
	return task;
}

static NAMED void endless_task(void)
{
	sleep_ms(TURN_MS);
	push(&first_stage, endless_task);
	push(&tasks, endless_task);
	sleep_ms(1);
}

static void *run_worker(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	for (;;)
		pop (&tasks)();
	return unused;
}

static void *run_stage(void *queue)
{
	prctl(PR_SET_NAME, "stage");
	for (;;) {
		void (*task)(void) = pop(queue);

		if (queue == &first_stage)
			push(&second_stage, task);
	}
	return NULL;
}

static void hold_buckets(void)
{
	for (int i = 0; i < NR_BUCKETS; i++) {
		pthread_mutex_lock(&buckets[i]);
		open_bucket = i;
		await_call(&clerk_tid, SYS_futex);
		sleep_ms(2);
		pthread_mutex_unlock(&buckets[i]);
		while (!pthread_mutex_trylock(&buckets[i]) && !pthread_mutex_unlock(&buckets[i]))
			sleep_ms(1);
	}
}

int main(int argc, char **argv)
{
	pthread_t clerks[NR_CLERKS];
	int nr_clerks;

	must(argc == 2 && !sem_init(&pass, 0, 1));
	scene = argv[1];
	for (int i = 0; i < NR_WORKERS; i++)
		spawn(run_worker, NULL);
	spawn(run_stage, &first_stage);
	spawn(run_stage, &second_stage);
	push(&tasks, endless_task);
	if (is("openmp")) {
		int nr_begun = 0;

#pragma omp parallel num_threads(NR_CLERKS + 1)
		if (__atomic_fetch_add(&nr_begun, 1, __ATOMIC_RELAXED) < NR_CLERKS)
			run_clerk(NULL);
		return 0;
	}
	is_taken = is("gate");
	nr_clerks = is("table") || is("gate") ? 1 : NR_CLERKS;
	for (int i = 0; i < nr_clerks; i++)
		clerks[i] = spawn(run_clerk, NULL);
	if (is("table"))
		hold_buckets();
	if (is("gate")) {
		await_call(&clerk_tid, SYS_futex);
		linger();
		sleep_ms(5L * TURN_MS);
		leave();
	}
	for (int i = 0; i < nr_clerks; i++)
		pthread_join(clerks[i], NULL);
	return 0;
}
