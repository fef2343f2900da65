// SPDX-License-Identifier: GPL-2.0
/* Names the stacks in the kernel's map, and keeps room there for new ones. */
#include "capture/bpf/lock_contention.h"

#include <bpf/bpf.h>

/* Past this, the stacks that were used least lately give way. */
#define MAX_NAMED_STACKS 32768

struct known_stack {
	struct task_entry process; /* that alone can ask for it, if there is one */
	struct named_stack named;
};

static struct known_stack *name(struct lock_contention *con, u64 id, const u64 *words, size_t nr)
{
	struct known_stack *known = map__get(&con->stacks.map, &id, sizeof(id), sizeof(*known));

	if ((id & (STACK_IS_ADDRESS | STACK_IS_USER)) == STACK_IS_USER)
		*known = (struct known_stack){ { .id = space_pid(words[0]) },
					       con->ops->name_user_stack(con, words, nr) };
	else
		known->named = con->ops->name_stack(con, words, nr);
	return known;
}

struct named_stack *lock_contention__add_stack(struct lock_contention *con, u64 id,
					       const u64 *words, size_t nr)
{
	return &name(con, id, words, nr)->named;
}

struct named_stack *lock_contention__add_named(struct lock_contention *con, u64 id, u32 pid,
					       const struct named_stack *named)
{
	struct known_stack *known = map__get(&con->stacks.map, &id, sizeof(id), sizeof(*known));

	*known = (struct known_stack){ { .id = pid }, *named };
	return &known->named;
}

/* If it is new, @top takes the place of its first word, unless that is 0. */
static const struct named_stack *find(struct lock_contention *con, u64 id, u64 top)
{
	struct known_stack *known = map__find(&con->stacks.map, &id, sizeof(id));
	u64 words[MAX_STACK_WORDS + 1];
	size_t nr = 1;

	if (known) {
		known->process.is_gone = false;
		map__move_to_end(&con->stacks.map, known);
		return &known->named;
	}
	if (!id || id == STACK_WAS_SHED)
		return NULL;
	words[0] = id;
	if (!(id & STACK_IS_ADDRESS)) {
		if (bpf_map_lookup_elem(lock_contention__map_fd(con, "stacks"), &id, words))
			return NULL;
		for (nr = 0; nr < con->cfg->stack_words && words[nr];)
			nr++;
		words[0] = top ?: words[0];
	}
	return &name(con, id, words, nr)->named;
}

const struct named_stack *lock_contention__find_stack(struct lock_contention *con, u64 id)
{
	return find(con, id, 0);
}

const struct named_stack *lock_contention__find_sample(struct lock_contention *con, u64 id, u64 ip)
{
	return find(con, id, ip);
}

struct named_stack lock_contention__stack(struct lock_contention *con, u64 id)
{
	const struct named_stack *named = lock_contention__find_stack(con, id);

	return named ? *named : (struct named_stack){};
}

static void forget_ended(struct lock_contention *con)
{
	/* A lock can outlive the process that initialised it, and that stack may be its name. */
	if ((con->capture & (CAPTURE_HOLDS | CAPTURE_INIT_STACK)) ||
	    !task_cache__is_due(&con->stacks))
		return;
	/* These may be offered again at any time. */
	vec__for_each(wait, &con->doubtful)
		lock_contention__find_stack(con, wait->record.timed.key.stack);
	task_cache__sweep(&con->stacks);
}

/*
 * A stack that we have named needs no room in the kernel; if it is seen again it is put back. All
 * are named first, since a wait that is still open, or was lost, may never ask for its own.
 */
void lock_contention__make_room_for_stacks(struct lock_contention *con)
{
	const struct bpf_map *stacks = lock_contention__map(con, "stacks");
	u64 id, *previous = NULL, demand = lock_contention__sum(con, stack_demand);
	u64_vec ids = {};

	forget_ended(con);
	task_cache__limit(&con->stacks, MAX_NAMED_STACKS);
	if (demand - con->cleared_demand <= bpf_map__max_entries(stacks) / 4)
		return;
	con->cleared_demand = demand;
	for (; !bpf_map_get_next_key(bpf_map__fd(stacks), previous, &id); previous = &id)
		vec__push(&ids, id);
	vec__for_each(old, &ids) {
		lock_contention__find_stack(con, *old);
		bpf_map_delete_elem(bpf_map__fd(stacks), old);
	}
	vec__free(&ids);
}
