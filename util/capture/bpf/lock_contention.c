// SPDX-License-Identifier: GPL-2.0
/*
 * From the evlist to the rows, in perf's five steps: prepare, start, stop, read and finish.
 *
 * Every live source goes this way, with a BPF object of its own. For kernel locks that is
 * bpf_skel/kernel/lock_contention.bpf.c, which keeps open waits in tstamp, adds those that have
 * ended to lock_stat, and keeps their callers in stacks.
 */
#include "capture/bpf/lock_contention.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/features.h"
#include "capture/bpf/skeleton.h"
#include "target/cgroup.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * For "contention -a", tstamp takes 6.3 MiB and stacks 1.4. lock_stat takes 5 MiB on two CPUs, and
 * 42 on 256. A source's rings take 3 MiB a CPU, and 48 MiB at most up to 256 CPUs.
 */
#define DEFAULT_SLOTS 32768
#define DEFAULT_STACKS 8192
#define DEFAULT_HOLDS 32768
/* The kernel hands each CPU 128 entries of such a map at a time. */
#define LEAST_HOLDS_PER_CPU 256
#define DEFAULT_STATS 32768
#define DEFAULT_STATS_PER_CPU 1024
/* A trace that rests is left on for long, and streams all but the storms. */
#define FEW_SLOTS 8192
#define FEW_STATS 8192

#define BATCH 1024
/* The flush runs with preemption off, so it takes the table a piece at a time. */
#define SETS_PER_FLUSH 512
#define QUIET_TIMEOUT_NS NSEC_PER_SEC
#define SPIN_SETTLE_US 2000

/* Prepare */

u64 lock_contention__room_for_threads(void)
{
	return 2 * proc__nr_threads();
}

static void choose_what_to_record(struct lock_contention *con, const struct trace_opts *opts)
{
	struct trace_config *cfg = con->cfg;
	u64 slots = MAX(opts->resting_period ? FEW_SLOTS : DEFAULT_SLOTS,
			lock_contention__room_for_threads());
	u32 sets = 1;

	while (sets * SET_WAYS < (opts->map_entries ?: slots))
		sets *= 2;
	con->capture = opts->capture;
	con->may_rest = opts->resting_period;
	con->lists_blocked = opts->purpose == FOR_STALLS;
	cfg->events = opts->on_event != NULL;
	cfg->by_thread = (opts->capture & CAPTURE_THREAD) || cfg->events;
	cfg->by_cgroup = !!(opts->capture & CAPTURE_CGROUP);
	cfg->by_holder =
		(opts->capture & CAPTURE_HOLDER) && (con->ops->is_release || con->ops->take_record);
	cfg->by_cause = !!(opts->capture & CAPTURE_CAUSES);
	cfg->times_holds = !!(opts->capture & CAPTURE_HOLDS);
	cfg->names_tasks = cfg->by_thread || cfg->by_holder || cfg->times_holds;
	cfg->max_stack = MAX(cfg->max_stack, trace_opts__depth(opts));
	cfg->is_metered = opts->max_overhead > 0;
	cfg->least_stack = opts->filter->functions.nr ? 0 : MAX(cfg->least_stack, 1);
	cfg->stack_words = MAX(cfg->stack_words, cfg->max_stack + INTERNAL_FRAMES);
	cfg->set_mask = sets - 1;
	cfg->ring_size = stream__ring_size(con->nr_cpus, con->may_rest);
}

/* These are constants to the verifier, which removes the code of those that are not set. */
static void set_filters(struct lock_contention *con, const struct evlist *evlist)
{
	struct trace_config *cfg = con->cfg;

	vec__for_each(cpu, &evlist->cpus)
		cfg->cpu_filter[*cpu / 64] |= BIT(*cpu % 64);
	vec__for_each(id, &evlist->cgroups)
		cfg->cgroup_filter[cfg->nr_cgroups++] = *id;
	cfg->has_cpu_filter = evlist->cpus.nr > 0;
	cfg->has_task_filter = evlist->pids.nr || evlist->tids.nr;
	cfg->pid_ns = evlist->pid_ns;
	bpf_program__set_autoload(lock_contention__program(con, "follow_fork"),
				  cfg->has_task_filter && !cfg->children_only);
}

static size_t key_size(const struct lock_contention *con)
{
	return con->cfg->long_key ? sizeof(struct contention_key) : SHORT_KEY_SIZE;
}

static size_t data_size(const struct lock_contention *con)
{
	return con->cfg->names_tasks ? sizeof(struct contention_data) : SHORT_DATA_SIZE;
}

/* @entries is that of -M, or 0. */
static int size_maps(const struct lock_contention *con, u64 entries)
{
	const struct trace_config *cfg = con->cfg;
	u64 cpus = con->nr_cpus;
	u64 holds = MAX(entries ?: DEFAULT_HOLDS, LEAST_HOLDS_PER_CPU * cpus);
	u64 stats = (con->may_rest ? FEW_STATS : DEFAULT_STATS) * (cfg->times_holds ? 4ULL : 1) +
		    DEFAULT_STATS_PER_CPU * cpus +
		    (cfg->by_thread ? lock_contention__room_for_threads() : 0);
	const struct {
		const char *name;
		bool is_used;
		u64 entries;
	} sizes[] = {
		{ "tstamp", true, cfg->set_mask + 1 },
		{ "lock_stat", con->ops->describe, entries ?: stats },
		{ "stacks", cfg->max_stack, entries ?: DEFAULT_STACKS },
		{ "objects", cfg->names_objects, MAX(MAX_OBJECTS, LEAST_HOLDS_PER_CPU * cpus) },
		{ "task_filter", cfg->has_task_filter, MAX_PIDS / 64 },
		{ "cpu_states", true, cpus },
		{ "holds", cfg->times_holds, holds },
		{ "stream_rings", cfg->by_holder, cpus * cfg->ring_size },
		{ "stream_cursors", cfg->by_holder, cpus },
		{ "lock_buckets", cfg->by_holder, LOCK_BUCKETS },
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(sizes); i++) {
		struct bpf_map *map = lock_contention__map(con, sizes[i].name);

		if (map)
			err = bpf_map__set_max_entries(map,
						       sizes[i].is_used ? sizes[i].entries : 1);
	}
	if (!err)
		err = bpf_map__set_key_size(lock_contention__map(con, "lock_stat"), key_size(con));
	if (!err)
		err = bpf_map__set_value_size(lock_contention__map(con, "lock_stat"),
					      data_size(con));
	if (!err)
		err = bpf_map__set_value_size(lock_contention__map(con, "stacks"),
					      cfg->stack_words * sizeof(u64));
	return err ? fail(-err, "cannot size the BPF maps: %s", strerror(-err)) : 0;
}

static int explain_load_failure(const struct lock_contention *con, int err)
{
	const char *job = con->ops->job;

	if (err == -ENOMEM || err == -E2BIG)
		return fail(-err,
			    "cannot %s: the kernel has no room for the BPF maps or programs.\n"
			    "Try a smaller -M or --max-stack.",
			    job);
	if (features__require(LOAD_FEATURES | con->ops->features, job))
		return -ENOTSUP;
	return fail(-err,
		    "cannot %s: the kernel refused the BPF programs: %s.\n-vv shows its reasons.",
		    job, strerror(-err));
}

static int begin_load(struct lock_contention *con)
{
	int err = 0;

	if (con->chain && lock_contention__program(con, "on_switch"))
		err = probe_chain__join(con->chain, con->object, con->cfg, con->ops->take_record);
	if (err)
		return explain_load_failure(con, err);
	skeleton__begin_load(&con->load, con->skeleton, con->cfg);
	return 0;
}

static int end_load(struct lock_contention *con)
{
	int err = skeleton__end_load(&con->load);

	if (err)
		return explain_load_failure(con, err);
	con->cpus = skeleton__mmap(lock_contention__map_fd(con, "cpu_states"),
				   con->nr_cpus * sizeof(struct cpu_state), PROT_READ);
	if (!con->cpus)
		return fail_errno("cannot map the BPF counters");
	if (!con->cfg->by_holder)
		return 0;
	return stream__open(&con->stream, lock_contention__map_fd(con, "stream_rings"),
			    lock_contention__map_fd(con, "stream_cursors"), con->cfg->ring_size,
			    con->nr_cpus);
}

static int fill_task_filter(const struct lock_contention *con, const u64_vec *ids, bool threads)
{
	int fd = lock_contention__map_fd(con, "task_filter");

	vec__for_each(id, ids) {
		struct task_bits bits;
		__u64 *word = threads ? &bits.threads : &bits.processes;
		u32 index = *id / 64;

		if (bpf_map_lookup_elem(fd, &index, &bits))
			return fail_errno("cannot add task %llu to the filter", *id);
		/* A needless write could undo that of a fork. */
		if (*word & BIT(*id % 64))
			continue;
		*word |= BIT(*id % 64);
		if (bpf_map_update_elem(fd, &index, &bits, BPF_ANY))
			return fail_errno("cannot add task %llu to the filter", *id);
	}
	return 0;
}

int lock_contention_prepare(struct lock_contention *con, const struct trace_opts *opts,
			    const struct evlist *evlist)
{
	int err = opts->capture & CAPTURE_CGROUP ? cgroup__require("--lock-cgroup") : 0;

	if (err)
		return err;
	con->budget = opts->budget;
	con->chain = opts->chain;
	con->nr_cpus = libbpf_num_possible_cpus();
	if (con->nr_cpus < 0)
		return fail(EIO, "cannot %s: /sys/devices/system/cpu/possible cannot be read",
			    con->ops->job);
	con->pids = evlist->with_children ? &evlist->pids : NULL;
	choose_what_to_record(con, opts);
	set_filters(con, evlist);
	return size_maps(con, opts->map_entries) ?: begin_load(con);
}

int lock_contention__await(struct lock_contention *con, const struct evlist *evlist)
{
	int err = end_load(con);

	err = err ?: fill_task_filter(con, &evlist->pids, false);
	err = err ?: fill_task_filter(con, &evlist->tids, true);
	return err ?: lock_contention__attach(con, "follow_fork");
}

/* Start and stop. The probes stay attached, so that attaching and detaching are not measured. */

void lock_contention_start(struct lock_contention *con, struct window *window)
{
	con->window = window;
	if (con->pids)
		fill_task_filter(con, con->pids, false);
	con->misses_before[0] = program__misses(con->begin_probe);
	con->misses_before[1] = program__misses(con->end_probe);
	if (con->cfg->is_metered)
		budget__add_meter(con->budget,
				  (struct meter){ con->cpus, con->shedding, con->trap_ns },
				  con->nr_cpus);
	*con->tracing = 1;
}

void lock_contention_stop(struct lock_contention *con)
{
	*con->tracing = 0;
	__sync_synchronize();
	con->stop_time = now_ns();
}

/* Read. This happens several times a second, so the maps need room only for what is new. */

/* Has the kernel count the waits that have ended in tstamp; after the stop, the open ones too. */
static int flush_tstamp(struct lock_contention *con)
{
	const struct bpf_program *flush = lock_contention__program(con, "flush");
	struct flush_args args = { .stop_time = con->stop_time,
				   .ends_missing = lock_contention__misses_ends(con) };
	u64 sets = con->cfg->set_mask + 1, most = SETS_PER_FLUSH;
	bool streams = con->stop_time && con->cfg->by_holder;

	/* Spins that are really going on will end, and so escape the doubt. */
	if (con->stop_time && args.ends_missing)
		usleep(SPIN_SETTLE_US);
	if (streams)
		most = MIN(most, con->cfg->ring_size / SET_WAYS / 4);
	for (; flush && args.first_set < sets; args.first_set += args.nr_sets) {
		if (streams)
			lock_contention__read_stream(con);
		args.nr_sets = MIN(sets - args.first_set, most);
		if (program__run_with(flush, -1, &args, sizeof(args)))
			return fail_errno("cannot collect the finished waits");
	}
	return 0;
}

/* Once each CPU has been seen outside the counting code, nothing writes to the epoch before. */
static u32 flip_epoch(const struct lock_contention *con)
{
	u64 deadline = now_ns() + QUIET_TIMEOUT_NS;
	u32 before = *con->epoch;

	*con->epoch = !before;
	__sync_synchronize();
	for (int cpu = 0; cpu < con->nr_cpus; cpu++) {
		while (con->cpus[cpu].busy && now_ns() < deadline)
			sched_yield();
	}
	__sync_synchronize();
	return before;
}

/* Takes the entries of @epoch away; after the stop, all. */
static int read_lock_stat(struct lock_contention *con, u32 epoch, struct profile *into)
{
	char *values = xreallocarray(NULL, BATCH, data_size(con));
	int fd = lock_contention__map_fd(con, "lock_stat"), err = 0;
	size_t size = key_size(con);
	char *keys = xreallocarray(NULL, BATCH, size);
	u32 cursor, *from = NULL;
	bool last = false;

	for (; !err && !last; from = &cursor) {
		u32 nr = BATCH, taken = 0;

		last = bpf_map_lookup_batch(fd, from, &cursor, keys, values, &nr, NULL);
		if (last && errno != ENOENT) {
			err = fail_errno("cannot read the statistics");
			break;
		}
		for (u32 i = 0; i < nr; i++) {
			struct contention_data data = {};
			struct contention_key key = {};

			memcpy(&key, keys + i * size, size);
			if (key.epoch != epoch && !con->stop_time)
				continue;
			memcpy(&data, values + i * data_size(con), data_size(con));
			lock_contention__add_entry(con, &key, &data, into);
			memcpy(keys + taken++ * size, &key, size);
		}
		if (taken && bpf_map_delete_batch(fd, keys, &taken, NULL))
			err = fail_errno("cannot clear the statistics");
		con->nr_taken += taken;
	}
	free(keys);
	free(values);
	return err;
}

int lock_contention_read(struct lock_contention *con, struct profile *into)
{
	int err = flush_tstamp(con);
	u32 epoch;

	if (err)
		return err;
	epoch = flip_epoch(con);
	if (con->ops->catch_up)
		con->ops->catch_up(con);
	/* To search an empty map takes as long as a full one. */
	if (lock_contention__sum(con, nr_entries) != con->nr_taken)
		err = read_lock_stat(con, epoch, into);
	lock_contention__read_stream(con);
	lock_contention__report_hidden(con, into);
	map__clear(&con->owners);
	if (!con->stop_time)
		lock_contention__make_room_for_stacks(con);
	else if (con->cfg->times_holds)
		lock_contention__add_open_holds(con, into);
	lock_contention__report_losses(con, into);
	return err;
}

static size_t sets_bytes(const struct lock_contention *con)
{
	return (con->cfg->set_mask + 1UL) * sizeof(struct wait_set);
}

const struct wait_set *lock_contention__map_sets(const struct lock_contention *con)
{
	return skeleton__mmap(lock_contention__map_fd(con, "tstamp"), sets_bytes(con), PROT_READ);
}

/* Finish */

void lock_contention_finish(struct lock_contention *con)
{
	skeleton__end_load(&con->load);
	if (con->chain)
		probe_chain__leave(con->chain, con->cfg);
	vec__for_each(link, &con->links)
		bpf_link__destroy(*link);
	vec__free(&con->links);
	stream__close(&con->stream);
	vec__free(&con->records);
	vec__free(&con->doubtful);
	if (con->window)
		budget__remove_meter(con->budget, con->cpus);
	if (con->sets)
		munmap((void *)con->sets, sets_bytes(con));
	if (con->cpus)
		munmap((void *)con->cpus, con->nr_cpus * sizeof(struct cpu_state));
	map__clear(&con->stacks.map);
	map__clear(&con->own_ids);
	map__clear(&con->second_words);
	object_names__release(&con->objects);
	map__clear(&con->owners);
}
