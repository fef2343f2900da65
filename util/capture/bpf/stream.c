// SPDX-License-Identifier: GPL-2.0
/*
 * Empties the rings on time, whatever the main thread is busy with.
 *
 * A ring holds a few milliseconds of a storm, and the main thread can spend seconds on a library's
 * symbols or on a slow output. So a thread that does nothing else moves the records to a queue.
 * When that is full it leaves them in the rings: records are dropped only in the kernel, which
 * counts them and marks their locks.
 */
#include "capture/bpf/stream.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/skeleton.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#define COLLECT_NS (10 * NSEC_PER_MSEC)
#define MAX_QUEUED 65536 /* records */
#define FEW_QUEUED 2048

#define MAX_RING_SIZE 16384
#define SMALL_RING_SIZE 4096
#define MIN_RING_SIZE 1024
#define ALL_RINGS 262144 /* records */

/* For a writer that has lost its CPU between its claim and its last store. */
#define PUBLISH_TIMEOUT_NS (100 * NSEC_PER_MSEC)

/* One for all streams: each time that a thread wakes costs a busy machine more than its work does.
 */
static struct {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct stream *) streams; /* it runs for as long as there are any */
	u64 period;		      /* 0 for the usual */
} collector = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

u32 stream__ring_size(int nr_cpus, bool is_small)
{
	u32 size = is_small ? SMALL_RING_SIZE : MAX_RING_SIZE;

	while (size > MIN_RING_SIZE && (u64)size * nr_cpus > ALL_RINGS)
		size /= 2;
	return size;
}

static bool await_record(const struct stream_record *record, u64 position)
{
	u64 deadline = 0;

	while (__atomic_load_n(&record->position, __ATOMIC_ACQUIRE) != position) {
		if (!deadline)
			deadline = now_ns() + PUBLISH_TIMEOUT_NS;
		else if (now_ns() > deadline)
			return false;
		sched_yield();
	}
	return true;
}

static void collect(struct stream *stream)
{
	for (int cpu = 0; cpu < stream->nr_cpus; cpu++) {
		const struct stream_record *ring = stream->rings + (size_t)cpu * stream->ring_size;
		struct stream_cursor *cursor = &stream->cursors[cpu];
		u64 head = __atomic_load_n(&cursor->head, __ATOMIC_ACQUIRE), tail = cursor->tail;

		for (; tail != head && await_record(&ring[tail % stream->ring_size], tail + 1);
		     tail++)
			vec__push(&stream->queue, ring[tail % stream->ring_size]);
		__atomic_store_n(&cursor->tail, tail, __ATOMIC_RELEASE);
	}
}

static void *run_collector(void *unused)
{
	proc__hasten_thread();
	pthread_mutex_lock(&collector.lock);
	while (collector.streams.nr) {
		const struct timespec next = deadline_in(collector.period ?: COLLECT_NS);

		vec__for_each(stream, &collector.streams) {
			if ((*stream)->queue.nr < MAX_QUEUED)
				collect(*stream);
			if ((*stream)->on_tick)
				(*stream)->on_tick(*stream);
		}
		pthread_cond_clockwait(&collector.changed, &collector.lock, CLOCK_MONOTONIC, &next);
	}
	pthread_mutex_unlock(&collector.lock);
	return unused;
}

static int join_collector(struct stream *stream)
{
	int err = 0;

	pthread_mutex_lock(&collector.lock);
	if (!collector.streams.nr)
		err = pthread_create(&collector.thread, NULL, run_collector, NULL);
	if (!err)
		vec__push(&collector.streams, stream);
	pthread_mutex_unlock(&collector.lock);
	return err ? fail(err, "cannot start the thread that reads the stream: %s", strerror(err)) :
		     0;
}

static void leave_collector(const struct stream *stream)
{
	bool was_last = false;

	pthread_mutex_lock(&collector.lock);
	for (size_t i = 0; i < collector.streams.nr; i++) {
		if (collector.streams.at[i] == stream) {
			collector.streams.at[i] = collector.streams.at[--collector.streams.nr];
			was_last = !collector.streams.nr;
		}
	}
	pthread_cond_signal(&collector.changed);
	pthread_mutex_unlock(&collector.lock);
	if (was_last) {
		pthread_join(collector.thread, NULL);
		vec__free(&collector.streams);
	}
}

void streams__set_period(u64 period)
{
	pthread_mutex_lock(&collector.lock);
	collector.period = period;
	pthread_cond_signal(&collector.changed);
	pthread_mutex_unlock(&collector.lock);
}

static size_t rings_bytes(const struct stream *stream)
{
	return (size_t)stream->nr_cpus * stream->ring_size * sizeof(*stream->rings);
}

int stream__open(struct stream *stream, int rings_fd, int cursors_fd, u32 ring_size, int nr_cpus)
{
	*stream = (struct stream){ .ring_size = ring_size, .nr_cpus = nr_cpus };
	stream->rings = skeleton__mmap(rings_fd, rings_bytes(stream), PROT_READ);
	stream->cursors = skeleton__mmap(cursors_fd, nr_cpus * sizeof(*stream->cursors),
					 PROT_READ | PROT_WRITE);
	if (!stream->rings || !stream->cursors)
		return fail_errno("cannot map the rings of the stream");
	return join_collector(stream);
}

void stream__take(struct stream *stream, record_vec *records)
{
	record_vec spare = *records;

	/* A burst is over, and its room would else be kept for good. */
	if (spare.cap > FEW_QUEUED && spare.nr < spare.cap / 16)
		vec__free(&spare);
	spare.nr = 0;
	pthread_mutex_lock(&collector.lock);
	collect(stream);
	*records = stream->queue;
	stream->queue = spare;
	pthread_mutex_unlock(&collector.lock);
}

void stream__close(struct stream *stream)
{
	leave_collector(stream);
	if (stream->rings)
		munmap((void *)stream->rings, rings_bytes(stream));
	if (stream->cursors)
		munmap(stream->cursors, stream->nr_cpus * sizeof(*stream->cursors));
	vec__free(&stream->queue);
}
