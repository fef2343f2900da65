// SPDX-License-Identifier: GPL-2.0
/*
 * shapes MODE [COUNT] [ARG]: COUNT waits of 20 ms for shape_lock, each below frames of that shape.
 * Tests also build it in unusual ways, and then may rename take() and shape_lock with -D.
 */
#include "workload.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define FRAME static __attribute__((noinline))
/* Keeps a local variable in the frame, and the call before it from becoming a jump. */
#define keep(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

pthread_mutex_t shape_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int waiter_tid, variable_size = 100;
static void (*volatile shape)(void);

static inline __attribute__((always_inline)) void acquire(void)
{
	pthread_mutex_lock(&shape_lock); /* the inner line */
	keep(&shape_lock);
}

FRAME void take(void)
{
	acquire(); /* the outer line */
	pthread_mutex_unlock(&shape_lock);
	keep(&shape_lock);
}

FRAME void realigned(void)
{
	_Alignas(64) char fixed[64];
	char variable[variable_size];

	keep(fixed);
	keep(variable);
	take();
	keep(variable);
}

FRAME void big(void)
{
	char buffer[100 << 10];

	take();
	keep(buffer);
}

FRAME void handler(int number)
{
	take();
	keep(number);
}

FRAME void signalled(void)
{
	/* Its base is reckoned from the frame pointer, which the signal's frame must give back. */
	char variable[variable_size];

	keep(variable);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	keep(variable);
}

FRAME void descend(int levels)
{
	if (levels)
		descend(levels - 1);
	else
		take();
	keep(levels);
}

FRAME void deep(void)
{
	descend(variable_size * 6 / 10);
	keep(&shape);
}

FRAME void *waiter(void *arg)
{
	waiter_tid = syscall(SYS_gettid);
	shape();
	keep(arg);
	return NULL;
}

static void contend(long ms)
{
	pthread_t thread;

	waiter_tid = 0;
	pthread_mutex_lock(&shape_lock);
	thread = spawn(waiter, NULL);
	await_call(&waiter_tid, SYS_futex);
	sleep_ms(ms);
	pthread_mutex_unlock(&shape_lock);
	pthread_join(thread, NULL);
}

/* As servers do to get huge pages. */
static void move_text(void)
{
	extern char text_start[] __asm__("_init"), etext[];
	char *start = text_start - (size_t)text_start % getpagesize();
	size_t size = etext - start;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(copy != MAP_FAILED);
	memcpy(copy, start, size);
	must(!mprotect(copy, size, PROT_READ | PROT_EXEC));
	must(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
}

static void contend_in_forks(long count)
{
	contend(20);
	while (--count) {
		if (!fork()) {
			contend(0);
			_exit(0);
		}
		must(wait(NULL) > 0);
	}
}

/* For a debugger to step through, from one stop to the next. */
FRAME void stepped(void)
{
	for (int i = 0; i < 2; i++) {
		raise(SIGSTOP);
		/* In the vDSO. To read the clock would start over at each tick, and so perhaps for
		 * ever. */
		keep(clock_getres(CLOCK_MONOTONIC, &(struct timespec){}));
		take();
	}
	signalled();
	raise(SIGTERM);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*function)(void);
	} shapes[] = {
		{ "realigned", realigned },
		{ "big", big },
		{ "signalled", signalled },
		{ "deep", deep },
	};
	const char *mode = argc > 1 ? argv[1] : "plain";
	long count = number_arg(argc, argv, 2, 3);

	shape = take;
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (!strcmp(mode, shapes[i].name))
			shape = shapes[i].function;
	}
	if (!strcmp(mode, "stepped"))
		stepped();
	if (!strcmp(mode, "moved"))
		move_text();
	if (!strcmp(mode, "forks"))
		contend_in_forks(count);
	for (long i = 0; strcmp(mode, "forks") && i < count; i++)
		contend(20);
	linger();
	if (argc > 3)
		execv(argv[3], argv + 3);
	return 0;
}
