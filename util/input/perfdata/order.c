// SPDX-License-Identifier: GPL-2.0
/*
 * Puts a recording's events in the order of time, without holding the whole file.
 *
 * perf empties the CPUs' buffers one after another, and then writes the end of a round. So the file
 * is made of sorted runs that overlap in time. A buffer may have been emptied just before an event
 * arrived, but the next round fetches that.
 *
 *   round 1    CPU 0: 1 4    CPU 1: 2 6
 *   round 2    CPU 0: 5 8    CPU 1: 7 9     at its end, all up to 6 has come
 *
 * At the end of a round, the runs are merged by a heap up to the newest time of the rounds before.
 * Events of equal time keep the file's order. A sample that comes too late all the same is still
 * delivered, and counted.
 */
#include "input/perfdata/order.h"

#include <string.h>

/* A file with no rounds must not fill the memory. */
#define MAX_QUEUED (2 * 1024 * 1024)

/* The queue is a few runs that are each in order: one for each buffer that perf emptied. */
struct run {
	size_t next, end;
};

static bool comes_first(const struct queued_event *at, struct run a, struct run b)
{
	if (at[a.next].time != at[b.next].time)
		return at[a.next].time < at[b.next].time;
	return a.next < b.next;
}

static void sift_down(const struct queued_event *at, struct run *heap, size_t nr, size_t i)
{
	struct run moved = heap[i];

	for (size_t child; (child = 2 * i + 1) < nr; i = child) {
		child += child + 1 < nr && comes_first(at, heap[child + 1], heap[child]);
		if (!comes_first(at, heap[child], moved))
			break;
		heap[i] = heap[child];
	}
	heap[i] = moved;
}

static int by_position(const void *a, const void *b)
{
	return CMP(((const struct run *)a)->next, ((const struct run *)b)->next);
}

/* Delivers the events up to @until, but at most @most of them. */
static int deliver(struct order *order, u64 until, size_t most)
{
	struct queued_event *at = order->queue.at;
	VEC(struct run) heap = {};
	size_t kept = 0;
	int err = 0;

	for (size_t i = 0; i < order->queue.nr; i++) {
		if (!i || at[i].time < at[i - 1].time)
			vec__push(&heap, (struct run){ i, i });
		heap.at[heap.nr - 1].end++;
	}
	for (size_t i = heap.nr / 2; i--;)
		sift_down(at, heap.at, heap.nr, i);
	for (; !err && heap.nr && most && at[heap.at->next].time <= until; most--) {
		const struct queued_event *event = &at[heap.at->next++];

		order->late += event->kind == QUEUED_SAMPLE && event->time < order->delivered_until;
		order->delivered_until = MAX(order->delivered_until, event->time);
		err = order->deliver(event, order->context);
		if (heap.at->next == heap.at->end)
			heap.at[0] = heap.at[--heap.nr];
		sift_down(at, heap.at, heap.nr, 0);
	}
	vec__sort(&heap, by_position);
	vec__for_each(run, &heap) {
		memmove(at + kept, at + run->next, (run->end - run->next) * sizeof(*at));
		kept += run->end - run->next;
	}
	order->queue.nr = kept;
	vec__free(&heap);
	return err;
}

int order__add(struct order *order, const struct queued_event *event)
{
	vec__push(&order->queue, *event);
	order->newest = MAX(order->newest, event->time);
	return order->queue.nr < MAX_QUEUED ? 0 : deliver(order, ~0ULL, MAX_QUEUED / 2);
}

int order__end_round(struct order *order)
{
	u64 until = order->newest_before_round;

	order->newest_before_round = order->newest;
	return deliver(order, until, ~0UL);
}

int order__flush(struct order *order)
{
	return deliver(order, ~0ULL, ~0UL);
}
