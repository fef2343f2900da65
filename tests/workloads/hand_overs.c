// SPDX-License-Identifier: GPL-2.0
/*
 * hand_overs SCENE [COUNT [MS]]: pthread mutexes whose sleeps and holders are known. The waits
 * that matter are in victim(), and every thread is named for its part.
 */
#include "workload.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER, *mutex = &the_lock;
static long count, ms;
static volatile int stop;
static int holder_yields;

/* In memory that forks share. */
static volatile int *tids;

static void name(const char *text)
{
	prctl(PR_SET_NAME, text);
}

static FRAME void *victim(void *timed)
{
	long long since = now_ns();

	name("victim");
	tids[0] = gettid();
	if (timed)
		must(!pthread_mutex_timedlock(mutex, &(struct timespec){ time(NULL) + 600, 0 }));
	else
		must(!pthread_mutex_lock(mutex));
	measure("wait", "victim", since);
	pthread_mutex_unlock(mutex);
	NO_TAIL_CALL();
	return NULL;
}

static pthread_t blocked_victim(void *timed)
{
	pthread_t thread;

	tids[0] = 0;
	thread = spawn(victim, timed);
	await_call(&tids[0], SYS_futex);
	return thread;
}

static void init_mutex(pthread_mutex_t *at, int robust, int shared)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setrobust(&attr, robust);
	pthread_mutexattr_setpshared(&attr, shared);
	must(!pthread_mutex_init(at, &attr));
}

static FRAME void *hot(void *sleeps)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	while (!stop) {
		pthread_mutex_lock(mutex);
		if (holder_yields)
			sched_yield();
		pthread_mutex_unlock(mutex);
	}
	getrusage(RUSAGE_THREAD, &after);
	__atomic_add_fetch((long *)sleeps, after.ru_nvcsw - before.ru_nvcsw, __ATOMIC_RELAXED);
	return NULL;
}

/* COUNT threads share a mutex with the shortest of holds. Prints their voluntary switches. */
static void scene_hot(void)
{
	/* The others can starve this thread for minutes. */
	long long deadline = now_ns() + (ms + 10000) * 1000000LL;
	pthread_t *all = calloc(count, sizeof(*all));
	long sleeps = 0;

	for (long i = 0; i < count; i++)
		all[i] = spawn(hot, &sleeps);
	/* A host may give us one CPU, where a waiter is rare unless the holder sleeps. */
	for (long i = 0; i < ms && now_ns() < deadline; i++) {
		pthread_mutex_lock(mutex);
		usleep(100);
		pthread_mutex_unlock(mutex);
		usleep(900);
	}
	stop = 1;
	for (long i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	printf("%ld\n", sleeps);
	free(all);
}

/* The same, but a storm even if all threads share one CPU. A yield is no voluntary switch. */
static void scene_convoy(void)
{
	holder_yields = 1;
	scene_hot();
}

static FRAME void call_in_vain(void)
{
	static int word;

	must(syscall(SYS_futex, &word, 128 /* FUTEX_WAIT_PRIVATE */, 1, NULL) < 0 &&
	     errno == EAGAIN);
}

/* COUNT futex calls that return at once, and one that sleeps. */
static void scene_unslept(void)
{
	pthread_t thread;

	for (long i = 0; i < count; i++)
		call_in_vain();
	pthread_mutex_lock(mutex);
	thread = blocked_victim(NULL);
	sleep_ms(ms);
	pthread_mutex_unlock(mutex);
	pthread_join(thread, NULL);
}

static FRAME void *stranger(void *unused)
{
	name("stranger");
	while (!tids[1]) {
		pthread_mutex_lock(mutex);
		sleep_ms(2);
		pthread_mutex_unlock(mutex);
		usleep(200);
	}
	return unused;
}

/* A fork passes its own robust mutex about, at the address of the one that the victim wants. */
static void scene_same_address(void)
{
	pthread_t thread;

	init_mutex(mutex, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
	if (!fork()) {
		spawn(stranger, NULL);
		stranger(NULL);
		_exit(0);
	}
	name("owner");
	pthread_mutex_lock(mutex);
	thread = blocked_victim(NULL);
	sleep_ms(ms);
	pthread_mutex_unlock(mutex);
	pthread_join(thread, NULL);
	tids[1] = 1;
	wait(NULL);
}

static FRAME void *second(void *unused)
{
	name("second");
	tids[1] = gettid();
	pthread_mutex_lock(mutex);
	sleep_ms(3 * ms);
	pthread_mutex_unlock(mutex);
	NO_TAIL_CALL();
	return unused;
}

/* Three processes map one mutex, each at its own address. "first" hands it to "second". */
static void scene_two_addresses(void)
{
	void *(*const parts[])(void *) = { victim, second };
	int fd = memfd_create("lock", 0);
	long page = getpagesize();
	char *views[3];

	must(fd >= 0 && !ftruncate(fd, 2 * page));
	/* One view begins earlier in the file than the others. */
	views[2] = (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) + page;
	for (int i = 0; i < 2; i++)
		views[i] = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, page);
	mutex = (void *)views[2];
	init_mutex(mutex, PTHREAD_MUTEX_STALLED, PTHREAD_PROCESS_SHARED);
	name("first");
	pthread_mutex_lock(mutex);
	for (int i = 1; i >= 0; i--) {
		if (!fork()) {
			mutex = (void *)views[i];
			parts[i](NULL);
			_exit(0);
		}
		await_call(&tids[i], SYS_futex);
	}
	sleep_ms(ms);
	pthread_mutex_unlock(mutex);
	while (wait(NULL) > 0)
		;
}

static void *victim_on_cue(void *unused)
{
	name("victim");
	printf("%d\n", gettid());
	fflush(stdout);
	while (access("go", F_OK))
		sleep_ms(10);
	return victim(unused);
}

/*
 * "first" hands the mutex to "second", who slept for it before any trace began. Prints the victim's
 * id, which waits once the file "go" exists. With COUNT 0, "second" never lets go.
 */
static void scene_relay(void)
{
	pthread_t threads[2];

	name("first");
	pthread_mutex_lock(mutex);
	threads[0] = spawn(second, NULL);
	await_call(&tids[1], SYS_futex);
	threads[1] = spawn(victim_on_cue, NULL);
	await_call(&tids[0], SYS_futex);
	sleep_ms(ms);
	if (!count)
		ms = 1000000;
	pthread_mutex_unlock(mutex);
	if (!count) {
		await_call(&tids[1], SYS_clock_nanosleep);
		sleep_ms(300);
		linger();
	}
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

/* COUNT threads queue behind "sleeper", and then each takes the mutex for a moment. */
static void scene_crowd(void)
{
	pthread_t *all = calloc(count, sizeof(*all));

	name("sleeper");
	pthread_mutex_lock(mutex);
	for (long i = 0; i < count; i++)
		all[i] = blocked_victim(NULL);
	sleep_ms(ms);
	pthread_mutex_unlock(mutex);
	for (long i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	free(all);
}

/* A child whose victim waits until tids[1] is set. */
static pid_t blocked_child(void *timed)
{
	pid_t child = fork();
	pthread_t thread;

	if (child) {
		await_call(&tids[0], SYS_futex);
		sleep_ms(ms);
		return child;
	}
	pthread_mutex_lock(mutex);
	thread = spawn(victim, timed);
	while (!tids[1])
		sleep_ms(1);
	if (tids[1] > 1)
		_exit(0);
	pthread_mutex_unlock(mutex);
	pthread_join(thread, NULL);
	_exit(0);
}

/* One victim's process is killed, and another's exits. */
static void scene_killed(void)
{
	kill(blocked_child(NULL), SIGKILL);
	wait(NULL);
	tids[0] = 0;
	blocked_child(NULL);
	tids[1] = 2;
	wait(NULL);
}

/* Three victims wait 3 * MS each: a timed one and a plain one across a stop, one across a debugger.
 */
static void scene_stopped(void)
{
	for (int round = 0; round < 3; round++) {
		pid_t child;

		tids[0] = tids[1] = 0;
		child = blocked_child(round == 1 ? NULL : &round);
		if (round < 2) {
			must(!kill(child, SIGSTOP) && waitpid(child, NULL, WUNTRACED) == child);
			sleep_ms(ms);
			kill(child, SIGCONT);
		} else {
			must(!ptrace(PTRACE_SEIZE, tids[0], 0, 0) &&
			     !ptrace(PTRACE_INTERRUPT, tids[0], 0, 0) &&
			     waitpid(tids[0], NULL, __WALL) == tids[0]);
			sleep_ms(ms);
			must(!ptrace(PTRACE_DETACH, tids[0], 0, 0));
		}
		sleep_ms(ms);
		tids[1] = 1;
		waitpid(child, NULL, 0);
	}
}

static void write_number(const char *path, int number)
{
	FILE *file = fopen(path, "w");

	must(file && fprintf(file, "%d", number) > 0 && !fclose(file));
}

/* A timed wait of 3 * MS, frozen for the middle third in the cgroup that "./cgroup" leads to. */
static void scene_frozen(void)
{
	int timed = 1;
	pid_t child = blocked_child(&timed);

	write_number("cgroup/cgroup.procs", child);
	for (int frozen = 1; frozen >= 0; frozen--) {
		write_number("cgroup/cgroup.freeze", frozen);
		sleep_ms(ms);
	}
	tids[1] = 1;
	waitpid(child, NULL, 0);
}

static void descend(long path);

static FRAME void turn_left(long path)
{
	descend(path);
	__asm__ volatile("nop");
}

static FRAME void turn_right(long path)
{
	descend(path);
	__asm__ volatile("nop; nop");
}

static FRAME void descend(long path)
{
	if (path > 1) {
		(path & 1 ? turn_left : turn_right)(path / 2);
	} else {
		pthread_mutex_lock(mutex);
		pthread_mutex_unlock(mutex);
	}
	NO_TAIL_CALL();
}

static void *wander(void *path)
{
	tids[0] = gettid();
	descend((long)path);
	return NULL;
}

/* A burst of COUNT distinct stacks, and after a pause five waits of one more. */
static void scene_stacks(void)
{
	pthread_t thread;

	for (long i = 0; i < count + 5; i++) {
		pthread_mutex_lock(mutex);
		if (i == count)
			sleep_ms(1000);
		tids[0] = 0;
		thread = i < count ? spawn(wander, (void *)(count + i)) : spawn(victim, NULL);
		await_call(&tids[0], SYS_futex);
		if (i >= count)
			sleep_ms(ms);
		pthread_mutex_unlock(mutex);
		pthread_join(thread, NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{ "hot", scene_hot },
		{ "convoy", scene_convoy },
		{ "unslept", scene_unslept },
		{ "same-address", scene_same_address },
		{ "two-addresses", scene_two_addresses },
		{ "relay", scene_relay },
		{ "crowd", scene_crowd },
		{ "killed", scene_killed },
		{ "stopped", scene_stopped },
		{ "frozen", scene_frozen },
		{ "stacks", scene_stacks },
	};

	count = number_arg(argc, argv, 2, 1);
	ms = number_arg(argc, argv, 3, 100);
	tids = mmap(NULL, 2 * sizeof(*tids), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		    0);
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].run();
			return 0;
		}
	}
	return 2;
}
