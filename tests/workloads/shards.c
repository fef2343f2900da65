// SPDX-License-Identifier: GPL-2.0
/*
 * shards THREADS PROCESSES: in each process, every ten threads take turns at a lock of their own,
 * and sleep in update_shard() with it. The more threads there are, the longer they sleep, so that
 * two CPUs nearly keep up. It lingers, and goes on meanwhile.
 */
#include "workload.h"

#include <signal.h>
#include <sys/prctl.h>

#define THREADS_OF_A_SHARD 10
#define STACK_BYTES (128 * 1024)

static long hold_us;

static __attribute__((noinline)) void update_shard(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	usleep(hold_us);
	must(!pthread_mutex_unlock(lock));
}

static void *work(void *lock)
{
	for (;;) {
		update_shard(lock);
		usleep(100);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_mutex_t shards[4096];
	long threads = number_arg(argc, argv, 1, THREADS_OF_A_SHARD);
	long processes = number_arg(argc, argv, 2, 1);
	pthread_attr_t attr;
	pthread_t thread;

	must(threads / THREADS_OF_A_SHARD < (long)(sizeof(shards) / sizeof(*shards)));
	hold_us = 2000 + 2 * threads + 400 * (processes - 1);
	while (--processes > 0 && fork())
		;
	must(!processes || !prctl(PR_SET_PDEATHSIG, SIGKILL));
	must(!pthread_attr_init(&attr) && !pthread_attr_setstacksize(&attr, STACK_BYTES));
	for (long i = 0; i < threads; i++)
		must(!pthread_create(&thread, &attr, work, &shards[i / THREADS_OF_A_SHARD]));
	if (!processes)
		linger();
	pause();
	return 0;
}
