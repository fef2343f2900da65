/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the workloads of "why" share. Each plays a scene in which the cause of the waits is known.
 *
 * On a busy host the true cause of most waits would be the want of a CPU. So a scene runs at a
 * real-time priority, for a second at most, and only a thread that is meant to wait has less.
 */
#ifndef PERF_LOCKS_TESTS_WORKLOADS_SCENE_H
#define PERF_LOCKS_TESTS_WORKLOADS_SCENE_H

#include "workload.h"

#include <linux/userfaultfd.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define PAGE 4096L
#define NS_PER_MS 1000000LL
#define MAX_ACTORS 320
#define ARRAY_SIZE(of) (sizeof(of) / sizeof(*(of)))

/* A function that a test looks for: it keeps its name, and its helpers get no frames. */
#if __has_attribute(noipa)
#define NAMED static __attribute__((noipa, flatten))
#else
#define NAMED static __attribute__((noinline, flatten))
#endif

/* After a last call, which would otherwise be a jump that leaves no frame. */
#define keep_frame() __asm__ volatile("")

enum priority {
	PRIORITY_ORDINARY,
	PRIORITY_VICTIM,
	PRIORITY_SCENE,
};

/* Where real time is refused, as in some containers, the least nice value has to do. */
static inline void set_priority(enum priority priority)
{
	struct sched_param param = { .sched_priority = priority };

	setpriority(PRIO_PROCESS, 0, -20);
	sched_setscheduler(0, priority == PRIORITY_ORDINARY ? SCHED_OTHER : SCHED_FIFO, &param);
}

static inline void burn_ms(long ms)
{
	long long end = now_ns() + ms * NS_PER_MS;

	/* The clock is read seldom, so that the samples fall in the caller. */
	while (now_ns() < end) {
		for (int i = 0; i < 50000; i++)
			__asm__ volatile("");
	}
}

static inline struct timespec deadline_in(long ms)
{
	struct timespec now;
	long long ns;

	clock_gettime(CLOCK_REALTIME, &now);
	ns = now.tv_nsec + ms * NS_PER_MS;
	return (struct timespec){ now.tv_sec + ns / 1000000000, ns % 1000000000 };
}

/* As measure(), for a wait that ended earlier: no file is written while the lock is held. */
static inline void measure_wait(const char *name, long long ns)
{
	measure("wait", name, now_ns() - ns);
}

/* A named thread or process. Each prints its id and its name when it starts. */
struct actor {
	const char *name;
	void (*run)(void);
	pthread_t thread;
	pid_t child;
	volatile int tid;
	volatile long long started_ns;
};

static struct actor actors[MAX_ACTORS];
static size_t nr_actors;

static inline void *act(void *arg)
{
	struct actor *actor = arg;

	prctl(PR_SET_NAME, actor->name);
	dprintf(STDOUT_FILENO, "%d %s\n", gettid(), actor->name);
	actor->started_ns = now_ns();
	actor->tid = gettid();
	actor->run();
	return NULL;
}

static inline struct actor *new_actor(const char *name, void (*run)(void))
{
	must(nr_actors < MAX_ACTORS);
	actors[nr_actors] = (struct actor){ .name = name, .run = run };
	return &actors[nr_actors++];
}

static inline struct actor *start_thread(const char *name, void (*run)(void))
{
	struct actor *actor = new_actor(name, run);

	actor->thread = spawn(act, actor);
	return actor;
}

static inline struct actor *start_process(const char *name, void (*run)(void))
{
	struct actor *actor = new_actor(name, run);
	pid_t child = fork();

	must(child >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		act(actor);
		_exit(0);
	}
	actor->child = actor->tid = child;
	return actor;
}

/* Returns once the new thread sleeps in that system call. */
static inline struct actor *start_until(const char *name, void (*run)(void), long call)
{
	struct actor *actor = start_thread(name, run);

	await_call(&actor->tid, call);
	return actor;
}

/* Awaits the actors that were started after the first few, the latest first. */
static inline void join_actors(size_t keep)
{
	while (nr_actors > keep) {
		const struct actor *actor = &actors[--nr_actors];
		int status;

		if (actor->child)
			must(waitpid(actor->child, &status, 0) == actor->child && !status);
		else
			must(!pthread_join(actor->thread, NULL));
	}
}

/* With GATED set, the workload makes the file "ready", and goes on once "go" exists. */
static inline void pass_gate(void)
{
	if (!getenv("GATED"))
		return;
	must(!close(creat("ready", 0600)));
	while (access("go", F_OK))
		sleep_ms(5);
}

/* A page on which a fault sleeps until another thread fills it. */
struct missing_page {
	char *address;
	int faults;
};

static inline void missing_page__init(struct missing_page *page)
{
	struct uffdio_register area = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_api api = { .api = UFFD_API };

	page->faults = syscall(SYS_userfaultfd, O_CLOEXEC);
	page->address = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	area.range = (struct uffdio_range){ (unsigned long)page->address, getpagesize() };
	must(page->faults >= 0 && !ioctl(page->faults, UFFDIO_API, &api) &&
	     !ioctl(page->faults, UFFDIO_REGISTER, &area));
}

static inline void missing_page__await_fault(const struct missing_page *page)
{
	struct uffd_msg fault;

	must(read(page->faults, &fault, sizeof(fault)) == sizeof(fault));
}

static inline void missing_page__fill(const struct missing_page *page)
{
	struct uffdio_zeropage zero = { .range = { (unsigned long)page->address, getpagesize() } };

	must(!ioctl(page->faults, UFFDIO_ZEROPAGE, &zero));
}

#endif
