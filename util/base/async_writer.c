// SPDX-License-Identifier: GPL-2.0
#include "base/async_writer.h"
#include "base/msg.h"
#include "base/units.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct async_writer {
	write_function *deliver;
	void *context;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct write_job) queue; /* the first is on its way */
	size_t bytes, max_bytes;
	u64 nr_failed;
	int last_result, last_error;
	bool is_finishing;
};

static void drop(struct async_writer *c, struct write_job job, int result)
{
	c->nr_failed += result != 0;
	c->last_error = result ?: c->last_error;
	c->last_result = result;
	free(job.name);
	free(job.data);
}

static void *run(void *writer)
{
	struct async_writer *c = writer;

	pthread_mutex_lock(&c->lock);
	while (c->queue.nr || !c->is_finishing) {
		struct write_job job;
		int result;

		if (!c->queue.nr) {
			pthread_cond_wait(&c->changed, &c->lock);
			continue;
		}
		job = c->queue.at[0];
		pthread_mutex_unlock(&c->lock);
		result = c->deliver(&job, c->context);
		pthread_mutex_lock(&c->lock);
		memmove(c->queue.at, c->queue.at + 1, --c->queue.nr * sizeof(job));
		c->bytes -= job.size;
		drop(c, job, result);
		pthread_cond_broadcast(&c->changed);
	}
	pthread_mutex_unlock(&c->lock);
	return NULL;
}

int async_writer__start(write_function *deliver, void *context, size_t max_bytes,
			struct async_writer **out)
{
	struct async_writer *c = xzalloc(1, sizeof(*c));
	sigset_t all, before;

	*c = (struct async_writer){ deliver, context, .lock = PTHREAD_MUTEX_INITIALIZER,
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
static bool await_empty(struct async_writer *c, u64 patience_ns)
{
	const struct timespec limit = deadline_in(patience_ns);

	while (c->queue.nr &&
	       !pthread_cond_clockwait(&c->changed, &c->lock, CLOCK_MONOTONIC, &limit))
		;
	return !c->queue.nr;
}

int async_writer__send(struct async_writer *c, struct write_job job, u64 patience_ns)
{
	int result = -ENOBUFS;

	pthread_mutex_lock(&c->lock);
	if (c->queue.nr && c->bytes + job.size > c->max_bytes) {
		drop(c, job, result);
	} else {
		vec__push(&c->queue, job);
		c->bytes += job.size;
		pthread_cond_broadcast(&c->changed);
		result = c->queue.nr == 1 && await_empty(c, patience_ns) ? c->last_result : 0;
	}
	pthread_mutex_unlock(&c->lock);
	return result;
}

u64 async_writer__failures(struct async_writer *c, int *err)
{
	u64 nr;

	pthread_mutex_lock(&c->lock);
	nr = c->nr_failed;
	*err = c->last_error;
	pthread_mutex_unlock(&c->lock);
	return nr;
}

u64 async_writer__finish(struct async_writer *c, u64 patience_ns)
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

int write_job__write(const struct write_job *job, int fd)
{
	for (size_t done = 0; done < job->size;) {
		ssize_t nr = write(fd, job->data + done, job->size - done);

		if (nr < 0)
			return negative_errno(errno);
		done += nr;
	}
	return 0;
}
