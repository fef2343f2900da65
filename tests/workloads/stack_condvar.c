// SPDX-License-Identifier: GPL-2.0
/*
 * To preload: condition variables that sleep as musl's do, with a plain FUTEX_WAIT for the value 2
 * on a word in the waiter's stack. It stands in for musl under a program that is built for glibc.
 */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ASLEEP 2
#define NSEC_PER_SEC 1000000000LL

struct waiter {
	struct waiter *next;
	atomic_int word;
};

struct condition {
	struct waiter *first;
	atomic_flag is_busy;
	clockid_t clock;
};

static struct condition *take(pthread_cond_t *cond)
{
	struct condition *c = (void *)cond;

	while (atomic_flag_test_and_set(&c->is_busy))
		sched_yield();
	return c;
}

/* The link to @waiter, or else the one at the end. */
static struct waiter **link_to(struct condition *c, const struct waiter *waiter)
{
	struct waiter **link = &c->first;

	while (*link && *link != waiter)
		link = &(*link)->next;
	return link;
}

static bool find_time_left(clockid_t clock, const struct timespec *end, struct timespec *left)
{
	long long ns;

	clock_gettime(clock, left);
	ns = (end->tv_sec - left->tv_sec) * NSEC_PER_SEC + end->tv_nsec - left->tv_nsec;
	*left = (struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
	return ns > 0;
}

int pthread_cond_init(pthread_cond_t *cond, const pthread_condattr_t *attr)
{
	struct condition *c = (void *)cond;

	*c = (struct condition){ .clock = CLOCK_REALTIME };
	return attr ? pthread_condattr_getclock(attr, &c->clock) : 0;
}

int pthread_cond_destroy(pthread_cond_t *cond)
{
	return ((struct condition *)cond)->first ? EBUSY : 0;
}

static inline __attribute__((always_inline)) int
sleep_on(pthread_cond_t *cond, pthread_mutex_t *mutex, const struct timespec *end)
{
	struct waiter self = { NULL, ASLEEP }, **link;
	struct condition *c = take(cond);
	struct timespec left;

	*link_to(c, NULL) = &self;
	atomic_flag_clear(&c->is_busy);
	pthread_mutex_unlock(mutex);
	while (self.word == ASLEEP && (!end || find_time_left(c->clock, end, &left)))
		syscall(SYS_futex, &self.word, FUTEX_WAIT_PRIVATE, ASLEEP, end ? &left : NULL);
	link = link_to(take(cond), &self);
	if (*link)
		*link = self.next;
	atomic_flag_clear(&c->is_busy);
	pthread_mutex_lock(mutex);
	return self.word == ASLEEP ? ETIMEDOUT : 0;
}

int pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
	return sleep_on(cond, mutex, NULL);
}

int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex, const struct timespec *end)
{
	return sleep_on(cond, mutex, end);
}

int pthread_cond_signal(pthread_cond_t *cond)
{
	struct condition *c = take(cond);
	struct waiter *waiter = c->first;

	if (waiter) {
		c->first = waiter->next;
		waiter->word = 0;
	}
	atomic_flag_clear(&c->is_busy);
	if (waiter)
		syscall(SYS_futex, &waiter->word, FUTEX_WAKE_PRIVATE, 1);
	return 0;
}

int pthread_cond_broadcast(pthread_cond_t *cond)
{
	struct condition *c = take(cond);
	size_t nr = 0;

	for (const struct waiter *waiter = c->first; waiter; waiter = waiter->next)
		nr++;
	atomic_flag_clear(&c->is_busy);
	while (nr--)
		pthread_cond_signal(cond);
	return 0;
}
