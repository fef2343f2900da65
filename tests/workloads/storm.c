// SPDX-License-Identifier: GPL-2.0
/*
 * storm KIND [SECONDS [THREADS]]: threads that fight for a kernel lock. Prints operations a second.
 *
 *   mutex     lseek() on one shared file
 *   spinlock  dup() and close()
 *   rwsem     mmap() and munmap()
 *   rwlock    setpgid() and waitpid(), which write-lock and read-lock the task list
 *   mixed     all of those, and pipes, files, signals, page faults and forks
 */
#include "workload.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_THREADS 64

static volatile int stop;
static int file, ends[2];
static pthread_barrier_t all_done;

static void mutex_step(long n)
{
	lseek(file, n & 1, SEEK_SET);
}

static void spinlock_step(long n)
{
	(void)n;
	close(dup(file));
}

static void rwsem_step(long n)
{
	(void)n;
	munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void rwlock_step(long n)
{
	if (n & 1)
		setpgid(0, getpgrp());
	else
		waitpid(-1, NULL, WNOHANG);
}

static void fault_step(long n)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* The kernel itself takes the fault, which puts an exception frame in the stack. */
	must(page != MAP_FAILED && pread(file, page, 1, n & 1) >= 0);
	munmap(page, 4096);
}

static void pipe_step(long n)
{
	must(write(ends[1], &n, 1) == 1 && read(ends[0], &n, 1) == 1);
}

static void inode_step(long n)
{
	must(n & 1 ? !fchmod(file, 0600) : pwrite(file, "ab", 2, 0) == 2);
}

static void signal_step(long n)
{
	kill(getpid(), SIGURG);
	if (n % 512 == 0) {
		pid_t child = fork();

		if (!child)
			_exit(0);
		waitpid(child, NULL, 0);
	}
}

/* Every thread takes the same step at the same time, or they would seldom meet. */
static void mixed_step(long n)
{
	static void (*const steps[])(long) = { mutex_step, spinlock_step, rwsem_step, fault_step,
					       pipe_step,  inode_step,	  signal_step };

	steps[now_ns() / 20000000 % (sizeof(steps) / sizeof(*steps))](n);
}

static void (*step)(long);

/* A busy host may leave all threads on one CPU, where they never meet. Each takes the next one. */
static void take_a_cpu(void)
{
	static atomic_int taken;
	cpu_set_t allowed;
	int skip, cpu = 0;

	must(!sched_getaffinity(0, sizeof(allowed), &allowed));
	skip = taken++ % CPU_COUNT(&allowed);
	while (!CPU_ISSET(cpu, &allowed) || skip--)
		cpu++;
	move_to_cpu(cpu);
}

static void *run(void *result)
{
	long n = 0;

	take_a_cpu();
	while (!stop)
		step(n++);
	*(long *)result = n;
	if (pthread_barrier_wait(&all_done))
		linger();
	pthread_barrier_wait(&all_done);
	return NULL;
}

int main(int argc, char **argv)
{
	long nr = number_arg(argc, argv, 3, 4), counts[MAX_THREADS], total = 0;
	const char *kind = argc > 1 ? argv[1] : "";
	pthread_t threads[MAX_THREADS];
	long long start = now_ns();

	step = !strcmp(kind, "mutex")	 ? mutex_step :
	       !strcmp(kind, "spinlock") ? spinlock_step :
	       !strcmp(kind, "rwsem")	 ? rwsem_step :
	       !strcmp(kind, "rwlock")	 ? rwlock_step :
	       !strcmp(kind, "mixed")	 ? mixed_step :
					   NULL;
	file = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
	must(step && nr <= MAX_THREADS && file >= 0 && !pipe(ends));
	pthread_barrier_init(&all_done, NULL, nr);
	for (long i = 0; i < nr; i++)
		threads[i] = spawn(run, &counts[i]);
	sleep_ms((argc > 2 ? strtod(argv[2], NULL) : 1) * 1000);
	stop = 1;
	for (long i = 0; i < nr; i++) {
		pthread_join(threads[i], NULL);
		total += counts[i];
	}
	printf("%.0f\n", total * 1e9 / (now_ns() - start));
	return 0;
}
