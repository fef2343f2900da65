// SPDX-License-Identifier: GPL-2.0
/*
 * libc_locks SCENE: known waits for the locks of a C library, beside threads that only idle. It is
 * built for glibc and for musl.
 *
 * Each job is run by a new thread while the thread "holder" has its lock, ROUNDS times for MS
 * milliseconds, and is measured under its name. With LINGER set, the first wait never ends.
 */
#include "workload.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

/* musl does not wait for the zone's file. */
#ifdef __GLIBC__
#define HAS_SLOW_TZSET 1
#else
#define HAS_SLOW_TZSET 0
#endif

#define ROUNDS 2
#define MS 50
/* Too large for a thread's own cache. */
#define BLOCK_BYTES 4096

static pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER, pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t checked_lock;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t setups[ROUNDS];
static pthread_cond_t pool_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t pool_barrier;
static sem_t pool_tickets;
static FILE *journal;
static void *volatile block;
static int round_now;

/* The waiter is there beforehand, since to start a thread takes some of these locks. */
static void (*job)(void);
static volatile int waiter_tid, churner_tid, may_start;

#define JOB(name, code)                           \
	static FRAME void name(void)              \
	{                                         \
		long long start = now_ns();       \
                                                  \
		code;                             \
		measure("wait", __func__, start); \
	}

static void *waiter_main(void *unused)
{
	prctl(PR_SET_NAME, "waiter");
	waiter_tid = gettid();
	while (!may_start)
		usleep(POLL_US);
	job();
	NO_TAIL_CALL();
	return unused;
}

/* With the lock held. */
static FRAME void dawdle(void)
{
	may_start = 1;
	await_call(&waiter_tid, SYS_futex);
	linger();
	sleep_ms(MS);
	NO_TAIL_CALL();
}

static void stage(void (*hold)(void), void (*wait)(void))
{
	for (round_now = 0; round_now < ROUNDS; round_now++) {
		pthread_t waiter;

		job = wait;
		waiter_tid = may_start = 0;
		waiter = spawn(waiter_main, NULL);
		while (!waiter_tid)
			usleep(POLL_US);
		hold();
		pthread_join(waiter, NULL);
	}
}

#define HOLD(name, take, release)    \
	static FRAME void name(void) \
	{                            \
		take;                \
		dawdle();            \
		release;             \
		NO_TAIL_CALL();      \
	}

HOLD(hold_mutex, pthread_mutex_lock(&big_lock), pthread_mutex_unlock(&big_lock))
JOB(take_mutex, pthread_mutex_lock(&big_lock); pthread_mutex_unlock(&big_lock))

HOLD(hold_checked, pthread_mutex_lock(&checked_lock), pthread_mutex_unlock(&checked_lock))
JOB(take_checked, pthread_mutex_lock(&checked_lock); pthread_mutex_unlock(&checked_lock))

HOLD(hold_table, pthread_rwlock_wrlock(&table_lock), pthread_rwlock_unlock(&table_lock))
JOB(read_table, pthread_rwlock_rdlock(&table_lock); pthread_rwlock_unlock(&table_lock))
JOB(write_table, pthread_rwlock_wrlock(&table_lock); pthread_rwlock_unlock(&table_lock))

JOB(await_setup, pthread_once(&setups[round_now], abort))

static FRAME void hold_setup(void)
{
	pthread_once(&setups[round_now], dawdle);
	NO_TAIL_CALL();
}

HOLD(hold_stdout, flockfile(stdout), funlockfile(stdout))
JOB(print_line, printf("%d\n", round_now))

HOLD(hold_journal, flockfile(journal), funlockfile(journal))
JOB(log_line, fputs("line\n", journal))

/* A file is opened with the lock held. As a FIFO it waits for a writer, which dawdles first. */
static char fifo[64];

static void *feed_fifo(void *holder_tid)
{
	await_sleep(holder_tid);
	dawdle();
	close(open(fifo, O_WRONLY));
	return NULL;
}

static void through_fifo(void (*use)(void))
{
	static volatile int holder_tid;
	pthread_t feeder;

	snprintf(fifo, sizeof(fifo), "/proc/self/cwd/fifo%d", round_now);
	must(!mkfifo(fifo, 0600) && !setenv("TZ", fifo, 1));
	holder_tid = 0;
	feeder = spawn(feed_fifo, (void *)&holder_tid);
	holder_tid = gettid();
	use();
	pthread_join(feeder, NULL);
	unlink(fifo);
}

static void hold_zone(void)
{
	through_fifo(tzset);
}

JOB(stamp_request, localtime_r(&(time_t){ 0 }, &(struct tm){}))

#ifndef STATIC
static FRAME void load_plugin(void)
{
	must(!dlopen(fifo, RTLD_NOW));
}

static void hold_loader(void)
{
	through_fifo(load_plugin);
}

JOB(find_handler, must(dlsym(RTLD_DEFAULT, "puts")))
#endif

/* Nothing makes malloc() keep its lock. So signals halt the holder, until one finds it inside. */
static volatile int is_halted, is_caught;

static void halt_holder(int signal)
{
	is_halted = signal;
	while (is_halted && sleeping_call(waiter_tid) != SYS_futex)
		usleep(POLL_US);
	if (!is_halted)
		return;
	is_caught = 1;
	dawdle();
}

static FRAME void build_reply(void)
{
	for (size_t size = 2 * BLOCK_BYTES; !is_caught; size = 3 * BLOCK_BYTES - size) {
		long long start;

		usleep(POLL_US);
		syscall(SYS_tgkill, getpid(), churner_tid, SIGUSR1);
		while (!is_halted)
			usleep(POLL_US);
		start = now_ns();
		/* The block is of the holder's arena. */
		block = realloc(block, size);
		if (is_caught)
			measure("wait", __func__, start);
		is_halted = 0;
	}
}

static FRAME void churn(void)
{
	void *volatile piece = NULL;

	churner_tid = gettid();
	block = malloc(BLOCK_BYTES);
	is_caught = 0;
	may_start = 1;
	while (!is_caught) {
		if (piece) {
			free(piece);
			piece = NULL;
		} else {
			piece = malloc(BLOCK_BYTES);
		}
	}
}

static void *scene_malloc(void *unused)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = halt_holder }, NULL);
	stage(churn, build_reply);
	return unused;
}

static FRAME void *idle_at_condition(void *unused)
{
	pthread_mutex_lock(&pool_lock);
	for (;;)
		pthread_cond_wait(&pool_work, &pool_lock);
	return unused;
}

static FRAME void *idle_at_semaphore(void *unused)
{
	while (!sem_wait(&pool_tickets))
		;
	return unused;
}

static FRAME void *idle_at_barrier(void *unused)
{
	pthread_barrier_wait(&pool_barrier);
	NO_TAIL_CALL();
	return unused;
}

static void scene_locks(void)
{
	stage(hold_mutex, take_mutex);
	stage(hold_table, read_table);
	stage(hold_table, write_table);
	stage(hold_setup, await_setup);
	stage(hold_stdout, print_line);
	stage(hold_journal, log_line);
	if (HAS_SLOW_TZSET)
		stage(hold_zone, stamp_request);
	scene_malloc(NULL);
#ifndef STATIC
	stage(hold_loader, find_handler);
#endif
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	pthread_mutexattr_t checked;

	must((journal = fopen("/dev/null", "w")));
	pthread_mutexattr_init(&checked);
	pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&checked_lock, &checked);
	pthread_barrier_init(&pool_barrier, NULL, 2);
	sem_init(&pool_tickets, 0, 0);
	prctl(PR_SET_NAME, "idler");
	spawn(idle_at_condition, NULL);
	spawn(idle_at_semaphore, NULL);
	spawn(idle_at_barrier, NULL);
	prctl(PR_SET_NAME, "holder");

	if (!strcmp(scene, "locks"))
		scene_locks();
	else if (!strcmp(scene, "checked"))
		stage(hold_checked, take_checked);
	else if (!strcmp(scene, "stdout"))
		stage(hold_stdout, print_line);
	else if (!strcmp(scene, "arena"))
		pthread_join(spawn(scene_malloc, NULL), NULL);
	else
		return 2;
	return 0;
}
