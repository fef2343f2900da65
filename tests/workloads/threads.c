// SPDX-License-Identifier: GPL-2.0
/*
 * threads SCENE [COUNT [MS]]: pthread locks with known waits and holds. Most scenes make COUNT
 * waits of MS milliseconds, each by a new thread, while the main thread holds the lock.
 *
 * Waits and holds are measured under the name of their function. With LINGER set, the first wait
 * of hold_against() never ends.
 */
#include "workload.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A function with a frame of its own, whose last call is no jump. */
#define FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")
#define EACH_ROUND for (long round = 0; round < count; round++)

static pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER, other_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static struct {
	long entries[8];
	pthread_rwlock_t lock;
} table = { .lock = PTHREAD_RWLOCK_INITIALIZER };

static long count, ms;
static volatile int waiter_tid, main_tid, stop;
static pthread_mutex_t *mutex = &big_lock;

static struct timespec in_ms(long later)
{
	struct timespec when;

	clock_gettime(CLOCK_REALTIME, &when);
	when.tv_nsec += later * 1000000;
	when.tv_sec += when.tv_nsec / 1000000000;
	when.tv_nsec %= 1000000000;
	return when;
}

/* What it measures covers both the wait and the hold. */
static FRAME void take_lock(void)
{
	long long start = now_ns();

	must(!pthread_mutex_lock(mutex));
	pthread_mutex_unlock(mutex);
	measure("wait", __func__, start);
	NO_TAIL_CALL();
}

static FRAME void take_timed(void)
{
	long long start = now_ns();
	struct timespec limit = in_ms(ms);

	must(pthread_mutex_timedlock(mutex, &limit) == ETIMEDOUT);
	measure("wait", __func__, start);
}

/* Two paths to one function, with frames of one size. */
static FRAME void path_a(void)
{
	take_lock();
	__asm__ volatile("nop");
}

static FRAME void path_b(void)
{
	take_lock();
	__asm__ volatile("nop; nop");
}

/* A frame of variable size is unwound by way of rbp. */
static FRAME void path_alloca(void)
{
	volatile char room[count * 1000];

	room[0] = 0;
	take_lock();
	(void)room[0];
}

static FRAME void reader(void)
{
	must(!pthread_rwlock_rdlock(&table.lock));
	must(!pthread_rwlock_unlock(&table.lock));
}

static FRAME void writer(void)
{
	must(!pthread_rwlock_wrlock(&table.lock));
	must(!pthread_rwlock_unlock(&table.lock));
}

static FRAME void *waiter_main(void *job)
{
	prctl(PR_SET_NAME, "waiter");
	waiter_tid = gettid();
	((void (*)(void))job)();
	NO_TAIL_CALL();
	return NULL;
}

static pthread_t asleep_in(void (*job)(void))
{
	pthread_t thread;

	waiter_tid = 0;
	thread = spawn(waiter_main, job);
	await_sleep(&waiter_tid);
	return thread;
}

static pthread_t blocked_in(void (*job)(void))
{
	pthread_t thread = asleep_in(job);

	sleep_ms(ms);
	return thread;
}

static FRAME void hold_against(void (*job)(void))
{
	long long start = now_ns();
	pthread_t thread;

	pthread_mutex_lock(mutex);
	thread = blocked_in(job);
	linger();
	pthread_mutex_unlock(mutex);
	measure("hold", __func__, start);
	pthread_join(thread, NULL);
}

static FRAME pthread_mutex_t *make_mutex(int type, int protocol, int robust, int shared)
{
	pthread_mutex_t *made = mmap(NULL, sizeof(*made), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_settype(&attr, type);
	pthread_mutexattr_setprotocol(&attr, protocol);
	pthread_mutexattr_setrobust(&attr, robust);
	pthread_mutexattr_setpshared(&attr, shared);
	must(!pthread_mutex_init(made, &attr));
	return made;
}

static void scene_mutex(void)
{
	EACH_ROUND hold_against(take_lock);
}

/* Makes the file "done", and stays: a profiler on a busy host may be late to read its stacks. */
static void scene_stay(void)
{
	scene_mutex();
	must(creat("done", 0644) >= 0);
	pause();
}

static void scene_paths(void)
{
	EACH_ROUND
	{
		hold_against(path_a);
		hold_against(path_b);
		hold_against(path_b);
		hold_against(path_alloca);
	}
}

static void scene_timed(void)
{
	pthread_mutex_lock(mutex);
	EACH_ROUND pthread_join(spawn(waiter_main, take_timed), NULL);
	pthread_mutex_unlock(mutex);
}

static FRAME void *take_in_time(void *unused)
{
	struct timespec limit = in_ms(600000);

	EACH_ROUND
	{
		must(!pthread_mutex_timedlock(mutex, &limit));
		if (round % 1000)
			getppid();
		else
			sleep_ms(1);
		pthread_mutex_unlock(mutex);
	}
	return unused;
}

/* Timed waits that all succeed. Many are woken before they have left their CPU. */
static void scene_in_time(void)
{
	pthread_t all[4];

	for (int i = 0; i < 4; i++)
		all[i] = spawn(take_in_time, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(all[i], NULL);
}

static void scene_kinds(void)
{
	const int kinds[][3] = {
		{ PTHREAD_MUTEX_RECURSIVE, 0, 0 },   { PTHREAD_MUTEX_ERRORCHECK, 0, 0 },
		{ PTHREAD_MUTEX_ADAPTIVE_NP, 0, 0 }, { 0, PTHREAD_PRIO_INHERIT, 0 },
		{ 0, 0, PTHREAD_MUTEX_ROBUST },
	};

	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		mutex = make_mutex(kinds[i][0], kinds[i][1], kinds[i][2], 0);
		scene_mutex();
	}
}

static void scene_shared(void)
{
	mutex = make_mutex(0, 0, 0, PTHREAD_PROCESS_SHARED);
	EACH_ROUND
	{
		pid_t child;

		pthread_mutex_lock(mutex);
		child = fork();
		if (!child) {
			take_lock();
			_exit(0);
		}
		await_call(&child, SYS_futex);
		sleep_ms(ms);
		pthread_mutex_unlock(mutex);
		waitpid(child, NULL, 0);
	}
}

static void scene_rwlock(void)
{
	for (long round = 0; round < 3 * count; round++) {
		pthread_t thread;

		(round % 3 == 2 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&table.lock);
		thread = blocked_in(round % 3 ? writer : reader);
		pthread_rwlock_unlock(&table.lock);
		pthread_join(thread, NULL);
	}
}

static void writers_behind(int (*lock)(pthread_rwlock_t *))
{
	EACH_ROUND
	{
		pthread_t thread;

		lock(&table.lock);
		thread = blocked_in(writer);
		pthread_rwlock_unlock(&table.lock);
		pthread_join(thread, NULL);
	}
}

static void scene_behind_writer(void)
{
	writers_behind(pthread_rwlock_wrlock);
}

static void scene_behind_reader(void)
{
	writers_behind(pthread_rwlock_rdlock);
}

static FRAME void quitter(void)
{
	struct timespec limit = in_ms(3 * ms);

	prctl(PR_SET_NAME, "quitter");
	must(pthread_rwlock_timedwrlock(&table.lock, &limit) == ETIMEDOUT);
}

/* The first writer in line gives up, and so wakes the second. */
static void scene_quitter(void)
{
	pthread_t first, second;

	pthread_rwlock_rdlock(&table.lock);
	first = asleep_in(quitter);
	second = blocked_in(writer);
	pthread_join(first, NULL);
	sleep_ms(ms);
	pthread_rwlock_unlock(&table.lock);
	pthread_join(second, NULL);
}

static void jump_to_unlock(void *held)
{
	pthread_mutex_unlock(held);
}

/* The release comes as the thread ends, with nothing but libc on its stack. */
static void leave_locked(void)
{
	pthread_key_t key;

	prctl(PR_SET_NAME, "leaver");
	must(!pthread_key_create(&key, jump_to_unlock) && !pthread_setspecific(key, mutex));
	pthread_mutex_lock(mutex);
	await_call(&main_tid, SYS_futex);
	sleep_ms(ms);
}

static void scene_frameless(void)
{
	pthread_t thread = spawn(waiter_main, leave_locked);

	await_call(&waiter_tid, SYS_clock_nanosleep);
	main_tid = gettid();
	take_lock();
	pthread_join(thread, NULL);
}

static sem_t semaphore;
static pthread_barrier_t barrier;

/* It sets waiter_tid anew before each sleep. */
static FRAME void idler(void)
{
	struct timespec limit = in_ms(600000);

	pthread_mutex_lock(&other_lock);
	pthread_cond_timedwait(&condition, &other_lock, &limit);
	pthread_mutex_unlock(&other_lock);
	waiter_tid = gettid();
	sem_wait(&semaphore);
	waiter_tid = gettid();
	pthread_barrier_wait(&barrier);
	await_call(&main_tid, SYS_futex);
	sleep_ms(ms);
	NO_TAIL_CALL();
}

static void let_it_idle(void)
{
	await_call(&waiter_tid, SYS_futex);
	sleep_ms(ms);
	waiter_tid = 0;
}

static void scene_idle(void)
{
	pthread_t thread;

	sem_init(&semaphore, 0, 0);
	pthread_barrier_init(&barrier, NULL, 2);
	thread = spawn(waiter_main, idler);
	let_it_idle();
	pthread_cond_signal(&condition);
	let_it_idle();
	sem_post(&semaphore);
	let_it_idle();
	pthread_barrier_wait(&barrier);
	main_tid = gettid();
	pthread_join(thread, NULL);
}

/* When the condition was signalled, and for how long its waiter was surely without the mutex. */
static long long signalled_at, without_mutex_ns;

static FRAME void signalled(void)
{
	long long start = now_ns();

	pthread_mutex_lock(&big_lock);
	pthread_cond_wait(&condition, &big_lock);
	pthread_mutex_unlock(&big_lock);
	measure("wait", __func__, signalled_at);
	measure("hold", __func__, start + without_mutex_ns);
	NO_TAIL_CALL();
}

/* The waiter is woken while the mutex is still held. */
static void scene_requeue(void)
{
	pthread_t thread = asleep_in(signalled);
	long long asleep_at = now_ns();

	sleep_ms(ms);
	pthread_mutex_lock(&big_lock);
	signalled_at = now_ns();
	pthread_cond_signal(&condition);
	/* The word is 2 once the waiter has left the condition for the mutex. */
	while (*(volatile int *)&big_lock != 2)
		sleep_ms(1);
	await_sleep(&waiter_tid);
	sleep_ms(ms);
	without_mutex_ns = now_ns() - asleep_at;
	pthread_mutex_unlock(&big_lock);
	pthread_join(thread, NULL);
}

#define NR_VICTIMS 3
static int victim_tids[NR_VICTIMS];

/* It ends in a jump to pthread_mutex_unlock(), so it has no frame in the release stack. */
static FRAME void slow_holder(void)
{
	pthread_mutex_lock(&big_lock);
	for (int i = 0; i < NR_VICTIMS; i++)
		await_call(&victim_tids[i], SYS_futex);
	sleep_ms(ms);
	pthread_mutex_unlock(&big_lock);
}

static FRAME void *victim(void *tid)
{
	*(volatile int *)tid = gettid();
	while (!stop) {
		take_lock();
		sleep_ms(1);
	}
	return NULL;
}

static void scene_victims(void)
{
	pthread_t victims[NR_VICTIMS];

	for (int i = 0; i < NR_VICTIMS; i++)
		victims[i] = spawn(victim, &victim_tids[i]);
	prctl(PR_SET_NAME, "culprit");
	EACH_ROUND
	{
		slow_holder();
		sleep_ms(2);
	}
	stop = 1;
	for (int i = 0; i < NR_VICTIMS; i++)
		pthread_join(victims[i], NULL);
}

static FRAME void *hand_over_hand(void *unused)
{
	pthread_mutex_t *a = make_mutex(0, 0, 0, 0), *b = make_mutex(0, 0, 0, 0);
	long long a_start = now_ns(), b_start;

	pthread_mutex_lock(a);
	sleep_ms(ms);
	b_start = now_ns();
	pthread_mutex_lock(b);
	sleep_ms(ms);
	pthread_mutex_unlock(a);
	measure("hold", "hand_over_hand a", a_start);
	sleep_ms(2 * ms);
	pthread_mutex_unlock(b);
	measure("hold", "hand_over_hand b", b_start);
	return unused;
}

static void scene_overlap(void)
{
	pthread_t all[32];

	for (int i = 0; i < 32; i++)
		all[i] = spawn(hand_over_hand, NULL);
	for (int i = 0; i < 32; i++)
		pthread_join(all[i], NULL);
}

static FRAME void scene_recursive(void)
{
	long long start = now_ns();

	mutex = make_mutex(PTHREAD_MUTEX_RECURSIVE, 0, 0, 0);
	for (int depth = 0; depth < 3; depth++)
		pthread_mutex_lock(mutex);
	for (int depth = 0; depth < 3; depth++) {
		sleep_ms(depth < 2 ? ms / 4 : ms / 2);
		pthread_mutex_unlock(mutex);
	}
	measure("hold", __func__, start);
}

static FRAME void try_in_vain(void)
{
	must(pthread_mutex_trylock(&big_lock) == EBUSY);
	sleep_ms(2 * ms);
}

static FRAME void scene_trylock(void)
{
	EACH_ROUND
	{
		pthread_t thread;

		must(!pthread_mutex_trylock(&big_lock));
		thread = blocked_in(try_in_vain);
		pthread_mutex_unlock(&big_lock);
		pthread_join(thread, NULL);
	}
}

static FRAME void init_first(pthread_mutex_t *at)
{
	must(!pthread_mutex_init(at, NULL));
	__asm__ volatile("nop");
}

static FRAME void init_second(pthread_mutex_t *at)
{
	must(!pthread_mutex_init(at, NULL));
}

static void scene_reuse(void)
{
	mutex = malloc(sizeof(*mutex));
	init_first(mutex);
	hold_against(take_lock);
	pthread_mutex_destroy(mutex);
	init_second(mutex);
	hold_against(take_lock);
}

/* Any system call newer than this program is fatal, such as the one that return probes make. */
static void scene_seccomp(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rseq + 1, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	must(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	scene_mutex();
}

static FRAME void *spin(void *total)
{
	long n = 0;

	for (; !stop; n++) {
		pthread_mutex_lock(&big_lock);
		table.entries[0]++;
		pthread_mutex_unlock(&big_lock);
	}
	__atomic_add_fetch((long *)total, n, __ATOMIC_RELAXED);
	return NULL;
}

/* COUNT threads take one mutex for MS milliseconds. Prints the acquisitions a second. */
static void scene_storm(void)
{
	long long start = now_ns();
	const long nr = count;
	pthread_t all[nr];
	long total = 0;

	for (long i = 0; i < nr; i++)
		all[i] = spawn(spin, &total);
	sleep_ms(ms);
	stop = 1;
	for (long i = 0; i < nr; i++)
		pthread_join(all[i], NULL);
	printf("%.0f\n", total * 1e9 / (now_ns() - start));
	linger();
}

static FRAME void left_then_right(void)
{
	pthread_mutex_lock(&big_lock);
	pthread_barrier_wait(&barrier);
	must(!pthread_mutex_lock(&other_lock));
}

static FRAME void right_then_left(void)
{
	pthread_mutex_lock(&other_lock);
	pthread_barrier_wait(&barrier);
	must(!pthread_mutex_lock(&big_lock));
}

/* Two threads deadlock, and a third queues behind them. */
static void scene_deadlock(void)
{
	pthread_barrier_init(&barrier, NULL, 2);
	blocked_in(left_then_right);
	blocked_in(right_then_left);
	blocked_in(take_lock);
	puts("stuck");
	fflush(stdout);
	pause();
}

static void *carry_on(void *unused)
{
	prctl(PR_SET_NAME, "");
	hold_against(take_lock);
	sleep_ms(count * 1000);
	hold_against(take_lock);
	return unused;
}

/* The main thread ends. A nameless one causes two waits, COUNT seconds apart. */
static void scene_headless(void)
{
	spawn(carry_on, NULL);
	pthread_exit(NULL);
}

/* Prints how many trivial system calls it makes a second. */
static void scene_syscalls(void)
{
	long long start = now_ns();

	EACH_ROUND syscall(SYS_getppid);
	printf("%.0f\n", count * 1e9 / (now_ns() - start));
}

#define SCENE(name)                 \
	{                           \
#name, scene_##name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		SCENE(mutex),	  SCENE(paths),	    SCENE(timed),	  SCENE(kinds),
		SCENE(shared),	  SCENE(rwlock),    SCENE(behind_writer), SCENE(behind_reader),
		SCENE(idle),	  SCENE(requeue),   SCENE(victims),	  SCENE(overlap),
		SCENE(recursive), SCENE(trylock),   SCENE(reuse),	  SCENE(seccomp),
		SCENE(storm),	  SCENE(syscalls),  SCENE(deadlock),	  SCENE(headless),
		SCENE(quitter),	  SCENE(frameless), SCENE(stay),	  SCENE(in_time),
	};

	count = number_arg(argc, argv, 2, 5);
	ms = number_arg(argc, argv, 3, 100);
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].run();
			return 0;
		}
	}
	return 2;
}
