// SPDX-License-Identifier: GPL-2.0
/*
 * ownerless SCENE: a hang on a lock that names no owner, beside decoys that look like its holder.
 *
 *   reader     one thread sleeps with a read lock, which a writer wants
 *   instances  the same, where the locks are members of objects on the heap
 *   leaked     a thread has returned with the read lock, so that only the decoys are left
 *   handler    a signal handler asks for the allocator's lock, which the code it interrupted has
 *   innocent   a handler asks for it too, but has interrupted a sleep
 *   all-wait   all threads wait with no time limit; and "one-naps", where one has such a limit
 */
#include "workload.h"

#include <malloc.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#define NAMED __attribute__((noinline))
#define LARGE 5000

struct account {
	long balance;
	pthread_rwlock_t lock;
};

pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER, other_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t mail_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t mail = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t ready;
static void *volatile kept;
static volatile long total;

NAMED static void stay(void)
{
	pthread_barrier_wait(&ready);
	sleep(600);
}

NAMED static void *scan_index(void *name)
{
	pthread_setname_np(pthread_self(), name);
	pthread_rwlock_rdlock(&index_lock);
	stay();
	pthread_rwlock_unlock(&index_lock);
	return NULL;
}

NAMED static void *scan_other(void *name)
{
	pthread_setname_np(pthread_self(), name);
	pthread_rwlock_rdlock(&other_lock);
	total = (long)&index_lock;
	stay();
	pthread_rwlock_unlock(&other_lock);
	return NULL;
}

NAMED static void *stay_around_scan(void *name)
{
	pthread_setname_np(pthread_self(), name);
	while (total != 1) {
		pthread_rwlock_rdlock(&index_lock);
		total = 0;
		pthread_rwlock_unlock(&index_lock);
		stay();
	}
	return NULL;
}

NAMED static void *leak(void *unused)
{
	pthread_rwlock_rdlock(&index_lock);
	return unused;
}

NAMED static void *update_index(void *unused)
{
	pthread_setname_np(pthread_self(), "writer");
	pthread_rwlock_wrlock(&index_lock);
	return unused;
}

NAMED static void *audit(void *arg)
{
	struct account *account = arg;

	pthread_setname_np(pthread_self(), account->balance ? "holder" : "decoy");
	pthread_rwlock_rdlock(&account->lock);
	stay();
	total += account->balance;
	pthread_rwlock_unlock(&account->lock);
	return NULL;
}

NAMED static void *deposit(void *arg)
{
	struct account *account = arg;

	pthread_setname_np(pthread_self(), "writer");
	pthread_rwlock_wrlock(&account->lock);
	account->balance++;
	pthread_rwlock_unlock(&account->lock);
	return NULL;
}

static void readers(bool has_holder)
{
	pthread_barrier_init(&ready, NULL, 3 + has_holder);
	spawn(stay_around_scan, "decoy");
	spawn(scan_other, "decoy");
	if (has_holder)
		spawn(scan_index, "holder");
	else
		pthread_join(spawn(leak, NULL), NULL);
	pthread_barrier_wait(&ready);
	spawn(update_index, NULL);
}

static void instances(void)
{
	struct account *accounts = calloc(3, sizeof(*accounts));

	pthread_barrier_init(&ready, NULL, 4);
	accounts[1].balance = 1;
	for (int i = 0; i < 3; i++)
		spawn(audit, &accounts[i]);
	pthread_barrier_wait(&ready);
	spawn(deposit, &accounts[1]);
}

NAMED static void write_crash_note(int signal)
{
	kept = malloc(LARGE + signal); /* NOLINT(bugprone-signal-handler,cert-sig30-c): the fault */
}

/* It writes to a full pipe with the arena locked. */
NAMED static void *print_statistics(void *name)
{
	pthread_setname_np(pthread_self(), name);
	pthread_barrier_wait(&ready);
	malloc_stats();
	return NULL;
}

NAMED static void *doze(void *name)
{
	pthread_setname_np(pthread_self(), name);
	stay();
	return NULL;
}

static void handler(bool is_innocent)
{
	static char filler[65536];
	pthread_t printer, dozer;
	int ends[2];

	mallopt(M_ARENA_MAX, 1);
	signal(SIGUSR1, write_crash_note);
	must(!pipe(ends) && write(ends[1], filler, sizeof(filler)) > 0);
	pthread_barrier_init(&ready, NULL, 3);
	dozer = spawn(doze, "decoy");
	printer = spawn(print_statistics, "holder");
	dup2(ends[1], STDERR_FILENO);
	pthread_barrier_wait(&ready);
	usleep(300000);
	pthread_kill(is_innocent ? dozer : printer, SIGUSR1);
}

NAMED static void *await_mail(void *has_limit)
{
	struct timespec limit = { time(NULL) + 600, 0 };

	leak(NULL);
	pthread_mutex_lock(&mail_lock);
	pthread_barrier_wait(&ready);
	while (!total)
		has_limit ? pthread_cond_timedwait(&mail, &mail_lock, &limit) :
			    pthread_cond_wait(&mail, &mail_lock);
	return NULL;
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	if (!strcmp(scene, "all-wait") || !strcmp(scene, "one-naps")) {
		pthread_barrier_init(&ready, NULL, 2);
		spawn(await_mail, *scene == 'o' ? &mail : NULL);
		pthread_barrier_wait(&ready);
		puts("ready");
		fflush(stdout);
		update_index(NULL);
	} else if (!strcmp(scene, "instances")) {
		instances();
	} else if (!strcmp(scene, "handler") || !strcmp(scene, "innocent")) {
		handler(*scene == 'i');
	} else {
		readers(!strcmp(scene, "reader"));
	}
	must(write(STDOUT_FILENO, "ready\n", strlen("ready\n")) > 0);
	sleep(600);
	return 0;
}
