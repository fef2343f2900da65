// SPDX-License-Identifier: GPL-2.0
/*
 * Moves what the kernel has counted into a profile. This happens several times a second, so the
 * maps need room only for what is new in between.
 */
#include "source/bpf/counter.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "target/cgroup.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#define BATCH 1024
/* The flush runs with preemption off, so it takes the table a piece at a time. */
#define SETS_PER_FLUSH 512
#define QUIET_TIMEOUT_NS NSEC_PER_SEC
#define SPIN_SETTLE_US 2000
/* Programs come and go for as long as we run. The stacks that were used least lately give way. */
#define MAX_NAMED_STACKS 32768

struct batch {
	char keys[BATCH * sizeof(struct contention_key)];
	struct contention_data values[BATCH];
};

static int flush_slots(const struct counter *counter, bool ends_missing)
{
	const struct bpf_program *flush = counter__program(counter, "flush");
	struct flush_args args = { .stop_time = counter->stop_time, .ends_missing = ends_missing };
	u64 sets = counter->cfg->set_mask + 1;

	/* Spins that are really going on will end, and so escape the doubt. */
	if (counter->stop_time && ends_missing)
		usleep(SPIN_SETTLE_US);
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

void counter__add_stack(struct counter *counter, u64 id, const u64 *words, size_t nr)
{
	struct named_stack *named = map__get(&counter->stacks, &id, sizeof(id), sizeof(*named));

	*named = counter->ops->name_stack(counter, words, nr);
}

static const struct named_stack *find_stack(struct counter *counter, u64 id)
{
	struct named_stack *named = map__find(&counter->stacks, &id, sizeof(id));
	u64 words[MAX_STACK_WORDS + 1] = { id };
	size_t nr = 1;

	if (named)
		map__move_to_end(&counter->stacks, named);
	if (named || !id)
		return named;
	if (!(id & STACK_IS_ADDRESS)) {
		if (bpf_map_lookup_elem(counter__map_fd(counter, "stacks"), &id, words))
			return NULL;
		for (nr = 0; nr < counter->cfg->stack_words && words[nr];)
			nr++;
		counter->stored_stacks++;
	}
	counter__add_stack(counter, id, words, nr);
	return map__find(&counter->stacks, &id, sizeof(id));
}

struct named_stack counter__stack(struct counter *counter, u64 id)
{
	const struct named_stack *named = find_stack(counter, id);

	return named ? *named : (struct named_stack){};
}

/* A stack that we have named needs no room in the kernel; if it is seen again it is put back. */
static void make_room_for_stacks(struct counter *counter)
{
	const struct bpf_map *stacks = counter__map(counter, "stacks");
	u64 id, *previous = NULL;
	u64_vec named = {};

	while (map__size(&counter->stacks) > MAX_NAMED_STACKS)
		map__remove(&counter->stacks, map__next(&counter->stacks, NULL));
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

bool counter__describe(struct counter *counter, const struct contention_key *key,
		       const struct task_name *task, struct row *row)
{
	struct named_stack stack = counter__stack(counter, key->stack),
			   release = counter__stack(counter, key->holder_stack);

	*row = (struct row){
		.key = { .stack = stack.stack,
			 .addr = key->lock,
			 .pid = key->pid,
			 .tid = key->tid,
			 .blame = key->blame,
			 .holder_tid = key->holder_tid,
			 .holder_stack = release.is_all_locking ? NULL : release.stack },
		.comm = counter->cfg->by_thread ? intern_n(task->comm, COMM_LEN) : NULL,
	};
	if (counter->capture & CAPTURE_CGROUP)
		row->key.cgroup = cgroup__path(key->cgroup);
	return counter->ops->describe(counter, key, &stack, row);
}

static const char *holder_comm(const struct contention_key *key, const struct contention_data *data)
{
	struct task_stat holder;

	if (*data->holder_comm)
		return intern_n(data->holder_comm, COMM_LEN);
	return proc__stat(key->holder_tid, &holder) ? intern(holder.comm) : NULL;
}

static struct longest longest_of(struct counter *counter, const struct contention_data *data,
				 const struct row_key *key)
{
	struct longest longest = {
		.comm = intern_n(data->task.comm, COMM_LEN),
		.pid = data->task.pid,
		.tid = data->task.tid,
		.addr = key->addr ?: data->lock,
		.lock = key->lock,
	};

	if (!longest.lock && counter->ops->name_lock)
		longest.lock = counter->ops->name_lock(counter, data->lock);
	return longest;
}

static void add_entry(struct counter *counter, const struct contention_key *key,
		      const struct contention_data *data, struct profile *into)
{
	bool is_hold = key->measure == MEASURE_HOLD;
	const struct named_stack *stack;
	struct timing *timing;
	struct row part;

	if (!data->count || !counter__describe(counter, key, &data->task, &part))
		return;
	if (!part.key.type) {
		into->lost.count[LOSS_NO_KIND] += data->count;
		return;
	}
	stack = find_stack(counter, key->stack);
	if ((counter->capture & CAPTURE_CALLER) && !is_hold && !(stack && stack->has_caller))
		into->lost.count[stack ? LOSS_NO_CALLER : LOSS_NO_STACK] += data->count;
	part.comm_time = data->time;
	if (part.key.blame == BLAME_HOLDER)
		part.holder_comm = holder_comm(key, data);
	if (counter->capture & CAPTURE_HOLDS)
		*(is_hold ? &part.longest_hold : &part.longest_wait) =
			longest_of(counter, data, &part.key);
	timing = is_hold ? &part.hold : &part.wait;
	timing__add_bucket(timing, data->count, data->total, data->min, data->max);
	timing->failed = key->outcome == OUTCOME_FAILED ? data->count : 0;
	timing->unfinished = key->outcome == OUTCOME_UNFINISHED ? data->count : 0;
	into->nr_waits += part.wait.count;
	row__merge(profile__row(into, &part.key), &part);
	row__release(&part);
}

static void add_open_holds(struct counter *counter, struct profile *into)
{
	int fd = counter__map_fd(counter, "holds");
	struct hold_key key, *previous = NULL;
	struct open_hold hold;

	for (; fd >= 0 && !bpf_map_get_next_key(fd, previous, &key); previous = &key) {
		u64 ns;

		if (bpf_map_lookup_elem(fd, &key, &hold) || hold.unsure || !hold.begin ||
		    hold.begin > counter->stop_time)
			continue;
		/* A thread that is gone holds nothing any more, and we cannot tell since when. */
		if (proc__is_gone(hold.timed.task.tid)) {
			into->lost.count[LOSS_HOLD]++;
			continue;
		}
		ns = counter->stop_time - hold.begin;
		hold.timed.key.outcome = OUTCOME_UNFINISHED;
		add_entry(counter, &hold.timed.key,
			  &(struct contention_data){ 1, ns, ns, ns, hold.begin, hold.timed.lock,
						     hold.timed.task, "" },
			  into);
	}
}

/* Takes the entries of @epoch; after the stop, all. */
static int drain_statistics(struct counter *counter, u32 epoch, struct profile *into)
{
	struct batch *batch = xreallocarray(NULL, 1, sizeof(*batch));
	int fd = counter__map_fd(counter, "lock_stat"), err = 0;
	size_t key_size = counter__key_size(counter);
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
			struct contention_key key = {};

			memcpy(&key, batch->keys + i * key_size, key_size);
			if (key.epoch != epoch && !counter->stop_time)
				continue;
			add_entry(counter, &key, &batch->values[i], into);
			memcpy(batch->keys + taken++ * key_size, &key, key_size);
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

u64 counter__sum_at(const struct counter *counter, size_t offset)
{
	u64 total = 0;

	for (int cpu = 0; cpu < counter->nr_cpus; cpu++)
		total += *(const volatile u64 *)((const volatile char *)&counter->cpus[cpu] +
						 offset);
	return total;
}

void counter__report_cost(struct counter *counter, u64 entry_ns, struct profile *into)
{
	u64 hits = counter__sum(counter, probe_hits), ns = counter__sum(counter, probe_ns);

	into->probe_hits += hits - counter->probe_hits;
	into->probe_ns += ns - counter->probe_ns + (hits - counter->probe_hits) * entry_ns;
	counter->probe_hits = hits;
	counter->probe_ns = ns;
}

static u64 ends_skipped(const struct counter *counter)
{
	return program__misses(counter->end_probe) + counter->test_skips -
	       counter->misses_before[1];
}

static void report_losses(struct counter *counter, struct profile *into)
{
	u64 unmatched = counter__sum(counter, unmatched);

	for (enum loss loss = 0; loss < NR_LOSSES; loss++)
		counter__report_loss(counter, loss,
				     counter__sum_at(counter, offsetof(struct cpu_state, lost) +
								      loss * sizeof(u64)),
				     into);
	/* A stale wait is one of the skipped ends, found. */
	counter__report_loss(counter, LOSS_SKIPPED,
			     program__misses(counter->begin_probe) - counter->misses_before[0] +
				     MAX(ends_skipped(counter), counter__sum(counter, stale)),
			     into);
	into->unmatched += unmatched - counter->unmatched;
	counter->unmatched = unmatched;
}

int counter__read(struct counter *counter, struct profile *into)
{
	u32 epoch = *counter->epoch;
	int err = flush_slots(counter, ends_skipped(counter) > counter__sum(counter, stale));

	if (err)
		return err;
	*counter->epoch = !epoch;
	wait_for_writers(counter);
	if (counter->ops->catch_up)
		counter->ops->catch_up(counter);
	err = drain_statistics(counter, epoch, into);
	if (!counter->stop_time)
		make_room_for_stacks(counter);
	else if (counter->cfg->times_holds)
		add_open_holds(counter, into);
	report_losses(counter, into);
	return err;
}
