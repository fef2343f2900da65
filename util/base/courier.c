// SPDX-License-Identifier: GPL-2.0
#include "base/courier.h"
#include "base/msg.h"
#include "base/units.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct courier {
	courier_deliver *deliver;
	void *context;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct parcel) queue; /* the first is on its way */
	size_t bytes, max_bytes;
	u64 nr_failed;
	int last_result, last_error;
	bool is_finishing;
};

static void drop(struct courier *c, struct parcel parcel, int result)
{
	c->nr_failed += result != 0;
	c->last_error = result ?: c->last_error;
	c->last_result = result;
	free(parcel.name);
	free(parcel.data);
}

static void *run(void *courier)
{
	struct courier *c = courier;

	pthread_mutex_lock(&c->lock);
	while (c->queue.nr || !c->is_finishing) {
		struct parcel parcel;
		int result;

		if (!c->queue.nr) {
			pthread_cond_wait(&c->changed, &c->lock);
			continue;
		}
		parcel = c->queue.at[0];
		pthread_mutex_unlock(&c->lock);
		result = c->deliver(&parcel, c->context);
		pthread_mutex_lock(&c->lock);
		memmove(c->queue.at, c->queue.at + 1, --c->queue.nr * sizeof(parcel));
		c->bytes -= parcel.size;
		drop(c, parcel, result);
		pthread_cond_broadcast(&c->changed);
	}
	pthread_mutex_unlock(&c->lock);
	return NULL;
}

int courier__start(courier_deliver *deliver, void *context, size_t max_bytes, struct courier **out)
{
	struct courier *c = xzalloc(1, sizeof(*c));
	sigset_t all, before;

	*c = (struct courier){ deliver, context, .lock = PTHREAD_MUTEX_INITIALIZER,
			       .changed = PTHREAD_COND_INITIALIZER, .max_bytes = max_bytes };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	errno = pthread_create(&c->thread, NULL, run, c);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	*out = errno ? NULL : c;
	if (*out)
		return 0;
	free(c);
	return fail_errno("cannot start a thread");
}

/* With the lock held. Returns whether the queue is empty. */
static bool await_empty(struct courier *c, u64 patience_ns)
{
	const struct timespec limit = deadline_in(patience_ns);

	while (c->queue.nr &&
	       !pthread_cond_clockwait(&c->changed, &c->lock, CLOCK_MONOTONIC, &limit))
		;
	return !c->queue.nr;
}

int courier__send(struct courier *c, struct parcel parcel, u64 patience_ns)
{
	int result = -ENOBUFS;

	pthread_mutex_lock(&c->lock);
	if (c->queue.nr && c->bytes + parcel.size > c->max_bytes) {
		drop(c, parcel, result);
	} else {
		vec__push(&c->queue, parcel);
		c->bytes += parcel.size;
		pthread_cond_broadcast(&c->changed);
		result = c->queue.nr == 1 && await_empty(c, patience_ns) ? c->last_result : 0;
	}
	pthread_mutex_unlock(&c->lock);
	return result;
}

u64 courier__failures(struct courier *c, int *err)
{
	u64 nr;

	pthread_mutex_lock(&c->lock);
	nr = c->nr_failed;
	*err = c->last_error;
	pthread_mutex_unlock(&c->lock);
	return nr;
}

u64 courier__finish(struct courier *c, u64 patience_ns)
{
	bool is_done;
	u64 nr;

	if (!c)
		return 0;
	pthread_mutex_lock(&c->lock);
	c->is_finishing = true;
	pthread_cond_broadcast(&c->changed);
	is_done = await_empty(c, patience_ns);
	nr = c->nr_failed + c->queue.nr;
	pthread_mutex_unlock(&c->lock);
	if (is_done) {
		pthread_join(c->thread, NULL);
		vec__free(&c->queue);
		free(c);
	}
	return nr;
}

int parcel__write(const struct parcel *parcel, int fd)
{
	for (size_t done = 0; done < parcel->size;) {
		ssize_t nr = write(fd, parcel->data + done, parcel->size - done);

		if (nr < 0)
			return negative_errno(errno);
		done += nr;
	}
	return 0;
}
