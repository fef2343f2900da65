// SPDX-License-Identifier: GPL-2.0
#include "capture/snapshot/older_queues.h"

/* Each wait is cut at each hand-over, so it is their product that costs. */
#define MAX_CUTS 100000

/* The waiters that the snapshot has found behind one holder. Mostly that is all of them. */
struct group {
	u64 lock;
	struct thread holder;
};

struct older_queue {
	VEC(struct group) groups;
	size_t nr_waiters, nr_hand_overs;
	bool is_of_database;
	u32 releaser;  /* at the last hand-over; if it was not seen, its heir */
	u64_vec heirs; /* whom that thread has woken */
	struct thread last_heir;
	u64 last_resumed;
};

struct older_queue *older_queues__join(struct older_queues *queues,
				       const struct thread_snapshot *waiter, struct thread holder,
				       u64 *lock)
{
	const u64 id = snapshot_wait__lock_id(waiter);
	struct older_queue *queue = map__get(&queues->by_lock, &id, sizeof(id), sizeof(*queue));

	queue->nr_waiters++;
	queue->is_of_database = source__is_database(waiter->wait.key.source);
	vec__for_each(group, &queue->groups) {
		if (group->holder.id == holder.id) {
			*lock = group->lock;
			return queue;
		}
	}
	*lock = window__lock_id(NR_SOURCES + 2, waiter->party.tid);
	vec__push(&queue->groups, (struct group){ *lock, holder });
	return queue;
}

static bool is_followed(const struct older_queue *queue)
{
	return queue->nr_hand_overs * queue->nr_waiters <= MAX_CUTS || queue->nr_hand_overs <= 1;
}

static bool may_have_kept_it(const struct older_queue *queue, u32 id)
{
	return !queue->releaser || id == queue->releaser || u64_vec__has(&queue->heirs, id);
}

static void add_facts(const struct hand_over *hand_over, const struct group *group,
		      struct window *window)
{
	const struct older_queue *queue = hand_over->queue;
	struct fact fact = { .stamp = { hand_over->woken, FACT_RELEASED },
			     .other = hand_over->from };
	u32 from = hand_over->from.id;

	if (!is_followed(queue) || (from && !may_have_kept_it(queue, from)))
		window__add_loss(window, group->lock, hand_over->woken - 1);
	if (!is_followed(queue))
		return;
	/* Whoever cancels a statement wakes its backend too. */
	if (queue->is_of_database && !queue->releaser && group->holder.id)
		fact.other = group->holder;
	if (!from)
		fact.other = queue->last_heir.id ? queue->last_heir : group->holder;
	window__add_fact(window, group->lock, &fact);
	fact.stamp.kind = FACT_WOKEN;
	fact.waiter = hand_over->to.id;
	window__add_fact(window, group->lock, &fact);
	fact.stamp = (struct stamp){ hand_over->resumed, FACT_RESUMED };
	fact.other = hand_over->to;
	window__add_fact(window, group->lock, &fact);
}

static int compare_times(const void *left, const void *right)
{
	const struct hand_over *a = left, *b = right;

	return CMP(a->woken, b->woken);
}

void hand_overs__report(hand_over_vec *hand_overs, struct window *window)
{
	vec__sort(hand_overs, compare_times);
	vec__for_each(hand_over, hand_overs) {
		struct older_queue *queue = hand_over->queue;

		if (!is_followed(queue))
			continue;
		queue->nr_hand_overs++;
		vec__for_each(group, &queue->groups)
			add_facts(hand_over, group, window);
		if (hand_over->from.id != queue->releaser)
			queue->heirs.nr = 0;
		vec__push(&queue->heirs, hand_over->to.id);
		queue->releaser = hand_over->from.id ?: hand_over->to.id;
		queue->last_heir = hand_over->to;
		queue->last_resumed = MAX(queue->last_resumed, hand_over->resumed);
	}
}

bool older_queue__has_moved(const struct older_queue *queue)
{
	return queue->nr_hand_overs && is_followed(queue);
}

void older_queue__see_holder(struct older_queue *queue, struct window *window, struct thread holder)
{
	if (!older_queue__has_moved(queue) || !may_have_kept_it(queue, holder.id))
		return;
	vec__for_each(group, &queue->groups)
		window__add_holder(window, group->lock, queue->last_resumed + 1, holder);
}

void older_queues__release(struct older_queues *queues)
{
	struct older_queue *queue;

	map__for_each(queue, &queues->by_lock) {
		vec__free(&queue->groups);
		vec__free(&queue->heirs);
	}
	map__clear(&queues->by_lock);
}
