// SPDX-License-Identifier: GPL-2.0
/*
 * hangs SCENE [COUNT]: COUNT threads named "waiter" hang in take_order(). It then prints the id of
 * their process and that of the holder, and lingers.
 *
 *   asleep    the holder sleeps until SIGUSR1 comes, and then lets go
 *   running   it computes for good
 *   stopped   it is a process of its own, and is stopped
 *   forked    it stayed behind in the parent, at a fork
 *   idle      there is none: the threads wait for a condition
 */
#include "workload.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define NAMED __attribute__((noinline))
#define SMALL_STACK 65536

static pthread_mutex_t order_lock = PTHREAD_MUTEX_INITIALIZER, *lock = &order_lock;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static volatile int holder_tid;
static volatile unsigned long work;
static sigset_t release_signal;
static void (*wait_step)(void), (*hold_step)(void);

static NAMED void take_order(void)
{
	must(!pthread_mutex_lock(lock) && !pthread_mutex_unlock(lock));
}

static NAMED void await_work(void)
{
	must(!pthread_mutex_lock(lock));
	for (;;)
		must(!pthread_cond_wait(&has_work, lock));
}

static void *run_waiter(void *tid)
{
	prctl(PR_SET_NAME, "waiter");
	*(volatile int *)tid = gettid();
	wait_step();
	pause();
	return NULL;
}

static NAMED void await_release(void)
{
	must(sigwaitinfo(&release_signal, NULL) == SIGUSR1);
}

static NAMED void crunch_numbers(void)
{
	for (;;)
		work++;
}

static NAMED void stop_here(void)
{
	must(!kill(getpid(), SIGSTOP));
}

static void *run_holder(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	must(!pthread_mutex_lock(lock));
	holder_tid = gettid();
	hold_step();
	must(!pthread_mutex_unlock(lock));
	return unused;
}

static void start_holder(void (*step)(void))
{
	hold_step = step;
	spawn(run_holder, NULL);
	while (!holder_tid)
		usleep(POLL_US);
}

static pid_t fork_child(void)
{
	pid_t pid = fork();

	must(pid >= 0 && (pid || !prctl(PR_SET_PDEATHSIG, SIGKILL)));
	return pid;
}

static void start_stopped_holder(void)
{
	pthread_mutexattr_t shared;

	lock = mmap(NULL, sizeof(*lock), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(lock != MAP_FAILED && !pthread_mutexattr_init(&shared) &&
	     !pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) &&
	     !pthread_mutex_init(lock, &shared));
	hold_step = stop_here;
	holder_tid = fork_child();
	if (!holder_tid) {
		run_holder(NULL);
		exit(0);
	}
	must(waitpid(holder_tid, NULL, WUNTRACED) == holder_tid);
}

static void start_waiters(long count)
{
	int *tids = calloc(count, sizeof(*tids));
	pthread_attr_t small;
	pthread_t thread;

	must(tids && !pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, SMALL_STACK));
	for (long i = 0; i < count; i++)
		must(!pthread_create(&thread, &small, run_waiter, &tids[i]));
	for (long i = 0; i < count; i++)
		await_call(&tids[i], SYS_futex);
	free(tids);
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	must(!sigemptyset(&release_signal) && !sigaddset(&release_signal, SIGUSR1) &&
	     !sigprocmask(SIG_BLOCK, &release_signal, NULL));
	wait_step = strcmp(scene, "idle") ? take_order : await_work;
	if (!strcmp(scene, "running"))
		start_holder(crunch_numbers);
	else if (!strcmp(scene, "stopped"))
		start_stopped_holder();
	else if (!strcmp(scene, "asleep") || !strcmp(scene, "forked"))
		start_holder(await_release);
	else
		must(!strcmp(scene, "idle"));
	while (!strcmp(scene, "forked") && fork_child())
		pause();
	start_waiters(number_arg(argc, argv, 2, 1));
	dprintf(STDOUT_FILENO, "%d %d\n", getpid(), holder_tid);
	linger();
	return 0;
}
