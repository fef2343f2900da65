// SPDX-License-Identifier: GPL-2.0
/*
 * Moves what the kernel has counted into a profile. This happens several times a second, so the
 * maps need room only for what is new in between.
 */
#include "source/bpf/counter.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "target/cgroup.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>

#define BATCH 1024
/* The flush runs with preemption off, so it takes the table a piece at a time. */
#define SETS_PER_FLUSH 512
#define QUIET_TIMEOUT_NS NSEC_PER_SEC

struct batch {
	struct contention_key keys[BATCH];
	struct contention_data values[BATCH];
};

static int map_fd(const struct counter *counter, const char *name)
{
	return bpf_object__find_map_fd_by_name(counter->object, name);
}

static int flush_slots(const struct counter *counter)
{
	const struct bpf_program *flush =
		bpf_object__find_program_by_name(counter->object, "flush");
	struct flush_args args = { .stop_time = counter->stop_time,
				   .ends_missing = counter->ends_missing };
	u64 sets = counter->cfg->set_mask + 1;

	for (; flush && args.first_set < sets; args.first_set += args.nr_sets) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &args, .ctx_size_in = sizeof(args));

		args.nr_sets = MIN(sets - args.first_set, SETS_PER_FLUSH);
		if (bpf_prog_test_run_opts(bpf_program__fd(flush), &run))
			return fail_errno("cannot collect the finished waits");
	}
	return 0;
}

/* Once each CPU has been seen idle, nothing writes to entries of the epoch before. */
static void wait_for_writers(const struct counter *counter)
{
	u64 deadline = now_ns() + QUIET_TIMEOUT_NS;

	__sync_synchronize();
	for (int cpu = 0; cpu < counter->nr_cpus; cpu++) {
		while (counter->cpus[cpu].busy && now_ns() < deadline)
			sched_yield();
	}
	__sync_synchronize();
}

struct known_stack {
	const struct stack *stack;
	bool has_caller;
};

static const struct stack *stack_of(struct counter *counter, u64 id, u64 count,
				    struct profile *into)
{
	struct known_stack *known = map__find(&counter->stacks, &id, sizeof(id));
	u64 words[MAX_STACK_WORDS + 1] = { id };
	size_t nr = 1;

	if (!known) {
		if (!(id & STACK_IS_ADDRESS)) {
			if (!id || bpf_map_lookup_elem(map_fd(counter, "stacks"), &id, words)) {
				into->lost.count[LOSS_NO_STACK] += count;
				return NULL;
			}
			for (nr = 0; nr < counter->cfg->stack_words && words[nr];)
				nr++;
			counter->stored_stacks++;
		}
		known = map__add(&counter->stacks, &id, sizeof(id), sizeof(*known));
		known->has_caller = counter->ops->name_stack(counter, words, nr, &known->stack);
	}
	if (!known->has_caller)
		into->lost.count[LOSS_NO_CALLER] += count;
	return known->stack;
}

/* A stack that we have named needs no room in the kernel; if it is seen again it is put back. */
static void make_room_for_stacks(struct counter *counter)
{
	const struct bpf_map *stacks = bpf_object__find_map_by_name(counter->object, "stacks");
	u64 id, *previous = NULL;
	u64_vec named = {};

	if (counter->stored_stacks < bpf_map__max_entries(stacks) / 4)
		return;
	for (; !bpf_map_get_next_key(bpf_map__fd(stacks), previous, &id); previous = &id) {
		if (map__find(&counter->stacks, &id, sizeof(id)))
			vec__push(&named, id);
	}
	vec__for_each(old, &named)
		bpf_map_delete_elem(bpf_map__fd(stacks), old);
	vec__free(&named);
	counter->stored_stacks = 0;
}

static void add_entry(struct counter *counter, const struct contention_key *key,
		      const struct contention_data *data, struct profile *into)
{
	struct row_key row_key = { .addr = key->lock, .pid = key->pid, .tid = key->tid };
	struct row *row;

	if (!data->count || !counter->ops->describe(counter, key, &row_key))
		return;
	if (counter->dims & DIM_CALLER)
		row_key.stack = stack_of(counter, key->stack, data->count, into);
	if (counter->dims & DIM_CGROUP)
		row_key.cgroup = cgroup__path(key->cgroup);
	row = profile__row(into, &row_key);
	if (counter->dims & DIM_THREAD)
		row__set_comm(row, intern_n(data->comm, COMM_LEN), data->comm_time);
	timing__add_bucket(&row->wait, data->count, data->total, data->min, data->max);
	row->wait.failed += key->outcome == OUTCOME_FAILED ? data->count : 0;
	row->wait.unfinished += key->outcome == OUTCOME_UNFINISHED ? data->count : 0;
	into->nr_waits += data->count;
}

/* Takes the entries of @epoch; after the stop, all. */
static int drain_statistics(struct counter *counter, u32 epoch, struct profile *into)
{
	struct batch *batch = xreallocarray(NULL, 1, sizeof(*batch));
	int fd = map_fd(counter, "lock_stat"), err = 0;
	u32 cursor, *from = NULL;
	bool last = false;

	for (; !err && !last; from = &cursor) {
		u32 nr = BATCH, taken = 0;

		if (bpf_map_lookup_batch(fd, from, &cursor, batch->keys, batch->values, &nr,
					 NULL)) {
			if (errno != ENOENT) {
				err = fail_errno("cannot read the statistics");
				break;
			}
			last = true;
		}
		for (u32 i = 0; i < nr; i++) {
			if (batch->keys[i].epoch != epoch && !counter->stop_time)
				continue;
			add_entry(counter, &batch->keys[i], &batch->values[i], into);
			batch->keys[taken++] = batch->keys[i];
		}
		if (taken && bpf_map_delete_batch(fd, batch->keys, &taken, NULL))
			err = fail_errno("cannot clear the statistics");
	}
	free(batch);
	return err;
}

void counter__report_loss(struct counter *counter, enum loss loss, u64 total, struct profile *into)
{
	if (total <= counter->reported.count[loss])
		return;
	into->lost.count[loss] += total - counter->reported.count[loss];
	counter->reported.count[loss] = total;
}

u64 counter__stale(const struct counter *counter)
{
	u64 total = 0;

	for (int cpu = 0; cpu < counter->nr_cpus; cpu++)
		total += counter->cpus[cpu].stale;
	return total;
}

int counter__read(struct counter *counter, struct profile *into)
{
	u32 epoch = *counter->epoch;
	int err = flush_slots(counter);

	if (err)
		return err;
	*counter->epoch = !epoch;
	wait_for_writers(counter);
	err = drain_statistics(counter, epoch, into);
	if (!counter->stop_time)
		make_room_for_stacks(counter);
	for (enum loss loss = 0; loss < NR_LOSSES; loss++) {
		u64 total = 0;

		for (int cpu = 0; cpu < counter->nr_cpus; cpu++)
			total += counter->cpus[cpu].lost[loss];
		counter__report_loss(counter, loss, total, into);
	}
	return err;
}
