// SPDX-License-Identifier: GPL-2.0
/*
 * plugins SCENE A.SO B.SO [COUNT [MS]]: loads two libraries at the same addresses, and makes waits
 * in them: of MS milliseconds (20) in A, and thrice that in B.
 *
 *   turns     each in turn, COUNT times
 *   siblings  each in a fork of its own; the one with A stays for COUNT seconds after our end
 *   crowded   each once, and between them COUNT other processes unload a library
 *
 * With PLUGIN defined as a name, this is such a library. Its lock is a mutex, unless with RWLOCK.
 */
#include "workload.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>

#ifdef PLUGIN
#define JOIN(a, b) a##b
#define NAMED(prefix, name) JOIN(prefix, name)
#define OWN(prefix) NAMED(prefix, PLUGIN)

#ifdef RWLOCK
#define LOCK pthread_rwlock_wrlock
#define UNLOCK pthread_rwlock_unlock
static pthread_rwlock_t OWN(lock_) = PTHREAD_RWLOCK_INITIALIZER;
#else
#define LOCK pthread_mutex_lock
#define UNLOCK pthread_mutex_unlock
static pthread_mutex_t OWN(lock_) = PTHREAD_MUTEX_INITIALIZER;
#endif

static volatile int waiter_tid;

static void *OWN(wait_in_)(void *unused)
{
	long long start = now_ns();

	waiter_tid = gettid();
	LOCK(&OWN(lock_));
	UNLOCK(&OWN(lock_));
	measure("wait", __func__, start);
	return unused;
}

void contend(long ms)
{
	pthread_t waiter;

	LOCK(&OWN(lock_));
	waiter = spawn(OWN(wait_in_), NULL);
	await_sleep(&waiter_tid);
	/* Even with MS at 0, a tracer gets a moment to read our maps. */
	sleep_ms(ms + 1);
	UNLOCK(&OWN(lock_));
	pthread_join(waiter, NULL);
}
#else
static char **paths;
static long count, ms;

static void *contend_in(int which)
{
	void *library = dlopen(paths[which], RTLD_NOW);
	void (*contend)(long ms) = library ? dlsym(library, "contend") : NULL;

	must(contend);
	dprintf(STDOUT_FILENO, "%p\n", contend);
	contend(which ? 3 * ms : ms);
	return library;
}

static void turns(void)
{
	for (long i = 0; i < 2 * count; i++)
		must(!dlclose(contend_in((int)(i % 2))));
}

static void siblings(void)
{
	int done[2];
	char byte;

	must(!pipe(done));
	if (!fork()) {
		contend_in(0);
		must(write(done[1], "", 1) == 1);
		sleep_ms(count * 1000);
		_exit(0);
	}
	must(read(done[0], &byte, 1) == 1);
	if (!fork()) {
		contend_in(1);
		_exit(0);
	}
	wait(NULL);
}

static void crowded(void)
{
	must(!dlclose(contend_in(0)));
	for (long i = 0; i < count; i++) {
		if (!fork())
			_exit(dlclose(dlopen(paths[0], RTLD_LAZY)));
		wait(NULL);
	}
	must(!dlclose(contend_in(1)));
}

int main(int argc, char **argv)
{
	must(argc >= 4);
	paths = argv + 2;
	count = number_arg(argc, argv, 4, 1);
	ms = number_arg(argc, argv, 5, 20);
	if (!strcmp(argv[1], "turns"))
		turns();
	else if (!strcmp(argv[1], "siblings"))
		siblings();
	else if (!strcmp(argv[1], "crowded"))
		crowded();
	else
		return 2;
	return 0;
}
#endif
