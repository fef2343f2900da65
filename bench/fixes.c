// SPDX-License-Identifier: GPL-2.0
/* fixes SCENE before|after SECONDS: a program with a lock, or with that mended. Prints its rate. */
#include "tests/workloads/workload.h"

#include <stdbool.h>
#include <string.h>

#define NAMED __attribute__((noinline))
#define MAX_THREADS 32

pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;

static bool is_fixed;
static long long deadline;
static long nr_done;

/* About a microsecond for each unit. */
NAMED static void compute(int units)
{
	unsigned long value = 1;

	for (long i = 0; i < units * 600L; i++)
		__asm__ volatile("" : "=r"(value) : "0"(value * value + 1));
}

static void nap(int us)
{
	usleep(us);
}

/* The fix is to do the slow part after the release. */
NAMED static void update(void (*slow)(int amount), int amount)
{
	pthread_mutex_lock(&first_lock);
	if (!is_fixed)
		slow(amount);
	pthread_mutex_unlock(&first_lock);
	if (is_fixed)
		slow(amount);
}

static void slow_call(void)
{
	nap(2000);
	update(nap, 1000);
}

static void long_computation(void)
{
	compute(30);
	update(compute, 500);
}

static void two_locks(void)
{
	update(nap, 2000);
	nap(2000);
	pthread_mutex_lock(&second_lock);
	nap(1000);
	pthread_mutex_unlock(&second_lock);
	nap(100);
}

static void readers(void)
{
	(is_fixed ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&table_lock);
	nap(1500);
	pthread_rwlock_unlock(&table_lock);
	nap(3000);
}

static void full_cpus(void)
{
	compute(1000);
	update(compute, 200);
}

static void full_cpus_readers(void)
{
	compute(600);
	(is_fixed ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&table_lock);
	compute(60);
	pthread_rwlock_unlock(&table_lock);
}

static void mostly_asleep(void)
{
	nap(20000 + rand() % 20000);
	update(nap, 1500);
}

static const struct scene {
	const char *name;
	void (*work)(void);
	int nr_threads;
} scenes[] = {
	{ "slow-call", slow_call, 12 },
	{ "long-computation", long_computation, 8 },
	{ "two-locks", two_locks, 16 },
	{ "readers", readers, 8 },
	{ "full-cpus", full_cpus, 32 },
	{ "mostly-asleep", mostly_asleep, 12 },
	{ "full-cpus-readers", full_cpus_readers, 24 },
};

static void *run(void *scene)
{
	while (now_ns() < deadline) {
		((const struct scene *)scene)->work();
		__atomic_add_fetch(&nr_done, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long long start = now_ns();

	must(argc == 4);
	is_fixed = !strcmp(argv[2], "after");
	deadline = start + number_arg(argc, argv, 3, 0) * 1000000000LL;
	for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++) {
		int nr = strcmp(argv[1], scenes[i].name) ? 0 : scenes[i].nr_threads;

		for (int j = 0; j < nr; j++)
			threads[j] = spawn(run, (void *)&scenes[i]);
		for (int j = 0; j < nr; j++)
			must(!pthread_join(threads[j], NULL));
	}
	must(nr_done);
	printf("rate %.0f\n", nr_done * 1e9 / (now_ns() - start));
	return 0;
}
