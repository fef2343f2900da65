// SPDX-License-Identifier: GPL-2.0
/*
 * plugins ROUNDS A.SO B.SO [MS]: loads each library in turn, so that they have the same addresses,
 * and makes one wait in each: of MS milliseconds (20) in the first, and thrice that in the second.
 *
 * With PLUGIN defined as a name, this is such a library.
 */
#include "workload.h"

#include <dlfcn.h>

#ifdef PLUGIN
#define JOIN(a, b) a##b
#define NAMED(prefix, name) JOIN(prefix, name)

static pthread_mutex_t NAMED(lock_, PLUGIN) = PTHREAD_MUTEX_INITIALIZER;
static volatile int waiter_tid;

static void *NAMED(wait_in_, PLUGIN)(void *unused)
{
	waiter_tid = gettid();
	pthread_mutex_lock(&NAMED(lock_, PLUGIN));
	pthread_mutex_unlock(&NAMED(lock_, PLUGIN));
	return unused;
}

void contend(long ms)
{
	pthread_t waiter;

	pthread_mutex_lock(&NAMED(lock_, PLUGIN));
	waiter = spawn(NAMED(wait_in_, PLUGIN), NULL);
	await_sleep(&waiter_tid);
	sleep_ms(ms);
	pthread_mutex_unlock(&NAMED(lock_, PLUGIN));
	pthread_join(waiter, NULL);
}
#else
int main(int argc, char **argv)
{
	must(argc >= 4);
	for (long i = 0; i < 2 * number_arg(argc, argv, 1, 1); i++) {
		void *library = dlopen(argv[2 + i % 2], RTLD_NOW);
		void (*contend)(long ms) = library ? dlsym(library, "contend") : NULL;

		must(contend);
		printf("%p\n", contend);
		contend(number_arg(argc, argv, 4, 20) * (i % 2 ? 3 : 1));
		must(!dlclose(library));
	}
	return 0;
}
#endif
